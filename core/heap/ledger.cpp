#include "core/heap/ledger.h"

#include <bit>
#include <cmath>

#include "core/base/mapped_region.h"
#include "core/heap/wire.h"

namespace prof {
namespace {

void add(Ledger::Amount& sum, Ledger::Amount more) { sum = {sum.objects + more.objects, sum.bytes + more.bytes}; }

int64_t whole_pages(int64_t size) {
  const auto page = static_cast<int64_t>(page_size());
  return (size + page - 1) / page * page;
}

}  // namespace

template <class AnyHoldings, class Take>
void Ledger::for_each_held(AnyHoldings& holdings, Take take) {
  for (auto& [address, held] : holdings.blocks) take(held);
  for (auto& [address, held] : holdings.mappings) take(held);
}

Ledger::Amount Ledger::amount_of(const Held& held) const {
  const double objects = held.is_exact ? 1
                                       : static_cast<double>(wire::kCertain) /
                                             static_cast<double>(wire::chance_of(static_cast<uint64_t>(held.size),
                                                                                 static_cast<uint64_t>(interval_)));
  return {objects, objects * static_cast<double>(held.size)};
}

double Ledger::variance_of(const Held& held) const {
  const Amount amount = amount_of(held);
  return amount.bytes * amount.bytes * (1 - 1 / amount.objects);
}

void Ledger::join_steps() {
  for (Site& site : sites_) {
    for (const Step& step : std::exchange(site.steps, {})) {
      if (site.steps.empty() || site.steps.back().number != step.number / 2) site.steps.push_back({step.number / 2});
      site.steps.back().change += step.change;
      site.steps.back().left_at_exit += step.left_at_exit;
    }
  }
}

void Ledger::note_level(Nanoseconds time) {
  constexpr size_t kMostLevels = 256;
  const auto index = [&] { return static_cast<size_t>(std::max<Nanoseconds>(time - start_, 0) / step_); };
  for (; index() >= kMostLevels; step_ *= 2) {
    levels_.resize(kMostLevels, last_level_);
    for (size_t half = 0; half < kMostLevels / 2; ++half)
      levels_[half] = std::max(levels_[2 * half], levels_[2 * half + 1]);
    levels_.resize(kMostLevels / 2);
    join_steps();
  }
  levels_.resize(std::max(levels_.size(), index() + 1), last_level_);
  levels_.back() = std::max(levels_.back(), live_bytes_);
  last_level_ = live_bytes_;
}

void Ledger::change_live(const Held& held, int sign, Nanoseconds time) {
  Site& site = sites_[held.site];
  if (std::exchange(site.peak, peak_.number) != peak_.number) site.totals.bytes_at_peak = site.live_bytes;
  const double bytes = sign * amount_of(held).bytes;
  site.live_bytes += bytes;
  live_bytes_ += bytes;
  live_variance_ += sign * variance_of(held);
  // Half a byte, so that rounding does not make a new peak of an equal one.
  if (live_bytes_ > peak_.bytes + 0.5) peak_ = {peak_.number + 1, live_bytes_, live_variance_, time - start_};
  note_level(time);
  if (site.steps.empty() || site.steps.back().number != levels_.size() - 1) site.steps.push_back({levels_.size() - 1});
  site.steps.back().change += bytes;
}

void Ledger::allocate(int32_t pid, const Block& block, uint32_t site, Nanoseconds time) {
  if (site >= sites_.size()) sites_.resize(site + 1);
  const Held held{block.is_mapping ? whole_pages(block.size) : block.size, time, site, block.is_mapping};
  Holdings& holdings = processes_[pid];
  if (block.is_mapping) {
    unmap(holdings, block, time);
    holdings.mappings[block.address.value] = held;
  } else if (const auto [place, is_new] = holdings.blocks.try_emplace(block.address.value, held); !is_new) {
    change_live(std::exchange(place->second, held), -1, time);  // Its release is lost, or is still to come.
  }
  add(sites_[site].totals.allocated, amount_of(held));
  const auto bits = static_cast<uint8_t>(std::bit_width(static_cast<uint64_t>(std::max<int64_t>(held.size, 1) - 1)));
  add(sizes_[bits], amount_of(held));
  auto& sizes = sites_[site].sizes;
  const auto known = std::ranges::find_if(sizes, [&](const auto& size) { return size.first == bits; });
  add((known != sizes.end() ? *known : sizes.emplace_back(bits, Amount{})).second, amount_of(held));
  allocated_variance_ += variance_of(held);
  change_live(held, 1, time);
}

bool Ledger::unmap(Holdings& holdings, const Block& block, Nanoseconds time) {
  const uint64_t start = block.address.value;
  const uint64_t end = start + static_cast<uint64_t>(whole_pages(block.size));
  auto next = holdings.mappings.upper_bound(start);
  if (next != holdings.mappings.begin()) --next;
  bool has_found = false;
  while (next != holdings.mappings.end() && next->first < end) {
    const auto [from, held] = *next++;
    const uint64_t to = from + static_cast<uint64_t>(held.size);
    if (to <= start || held.time > time) continue;
    has_found = true;
    holdings.mappings.erase(from);
    const auto piece = [whole = held](uint64_t size) {
      return Held{static_cast<int64_t>(size), whole.time, whole.site, true};
    };
    change_live(piece(std::min(to, end) - std::max(from, start)), -1, time);
    if (from < start) holdings.mappings[from] = piece(start - from);
    if (end < to) holdings.mappings[end] = piece(to - end);
  }
  return has_found;
}

void Ledger::release(const ReleaseEvent& release, Nanoseconds time) {
  const auto process = processes_.find(release.pid);
  if (process == processes_.end()) return;
  Holdings& holdings = process->second;
  if (release.block.is_mapping) {
    holdings.has_just_unmapped = unmap(holdings, release.block, time);
    return;
  }
  // realloc reports afterwards, with the time from before. By then the address may be another block's.
  const auto place = holdings.blocks.find(release.block.address.value);
  if (place == holdings.blocks.end() || place->second.time > time) return;
  if (release.is_temporary) sites_[place->second.site].totals.temporary_objects += amount_of(place->second).objects;
  change_live(place->second, -1, time);
  holdings.blocks.erase(place);
}

bool Ledger::has_just_unmapped(int32_t pid) const {
  const auto process = processes_.find(pid);
  return process != processes_.end() && process->second.has_just_unmapped;
}

void Ledger::end_process(int32_t pid, Nanoseconds time, bool leaves_blocks) {
  const auto process = processes_.extract(pid);
  if (!process) return;
  for_each_held(process.mapped(), [&](const Held& held) {
    change_live(held, -1, time);
    if (!leaves_blocks) return;
    if (held.time <= doubted_until_) {
      doubted_at_exit_ += amount_of(held).bytes;
    } else {
      add(sites_[held.site].left_at_exit, amount_of(held));
      sites_[held.site].steps.back().left_at_exit += amount_of(held).bytes;
      exit_variance_ += variance_of(held);
    }
  });
}

Ledger Ledger::carried_over(Nanoseconds time, absl::FunctionRef<uint32_t(uint32_t)> renumber) && {
  Ledger next(interval_, time);
  next.doubted_until_ = doubted_until_;
  next.processes_ = std::move(processes_);
  for (auto& [pid, holdings] : next.processes_) {
    for_each_held(holdings, [&](Held& held) {
      held.site = renumber(held.site);
      if (held.site >= next.sites_.size()) next.sites_.resize(held.site + 1);
      next.change_live(held, 1, time);
    });
  }
  return next;
}

std::vector<Ledger::Totals> Ledger::totals(bool counts_exited) const {
  std::vector<Totals> totals;
  for (const Site& site : sites_) {
    totals.push_back(site.totals);
    if (site.peak != peak_.number) totals.back().bytes_at_peak = site.live_bytes;
    if (counts_exited) totals.back().live = site.left_at_exit;
  }
  for (const auto& [pid, holdings] : processes_) {
    for_each_held(holdings, [&](const Held& held) {
      if (held.time > doubted_until_) add(totals[held.site].live, amount_of(held));
    });
  }
  return totals;
}

std::vector<HeapPoint> Ledger::points_of(uint32_t site) const {
  std::vector<HeapPoint> points;
  if (site >= sites_.size()) return points;
  const auto add_point = [&](HeapPoint::Kind kind, size_t bin, int64_t amount) {
    if (amount != 0) points.push_back({kind, static_cast<uint8_t>(bin), amount});
  };
  double level = 0;
  for (const Step& step : sites_[site].steps) {
    const int64_t before = rounded(level);
    add_point(HeapPoint::Kind::kLive, step.number, rounded(level += step.change) - before);
    add_point(HeapPoint::Kind::kLeft, step.number, rounded(step.left_at_exit));
  }
  for (const auto& [bits, amount] : sites_[site].sizes) {
    add_point(HeapPoint::Kind::kObjects, bits, rounded(amount.objects));
    add_point(HeapPoint::Kind::kBytes, bits, rounded(amount.bytes));
  }
  return points;
}

void Ledger::describe(HeapFacts& facts, bool counts_exited) const {
  const auto error = [](double variance) { return rounded(std::sqrt(std::max(variance, 0.0))); };
  double doubted = counts_exited ? doubted_at_exit_ : 0;
  for (const auto& [pid, holdings] : processes_) {
    for_each_held(holdings,
                  [&](const Held& held) { doubted += held.time <= doubted_until_ ? amount_of(held).bytes : 0; });
  }
  facts.interval = interval_;
  facts.allocated_error = error(allocated_variance_);
  facts.peak_error = error(peak_.variance);
  facts.live_error = error(live_variance_ + (counts_exited ? exit_variance_ : 0));
  facts.peak_time = peak_.time;
  facts.doubted_bytes = rounded(doubted);
  for (size_t bits = 0; bits < sizes_.size(); ++bits) {
    if (sizes_[bits].objects > 0)
      facts.sizes.push_back({int64_t{1} << bits, rounded(sizes_[bits].objects), rounded(sizes_[bits].bytes)});
  }
  facts.timeline_step = step_;
  for (const double level : levels_) facts.timeline.push_back(rounded(level));
}

}  // namespace prof
