#include "jit/runtimes/java/methods.h"

#include "jit/runtimes/java/metadata.h"
#include "jit/runtimes/java/method_names.h"

namespace prof::java {

ManagedFrames::Place Method::place_at(int64_t bytecode_index) const {
  const auto after =
      std::ranges::upper_bound(lines, std::max<int64_t>(bytecode_index, 0), {}, [](auto& line) { return line.first; });
  return {function, after == lines.begin() ? 0 : std::prev(after)->second};
}

// The table follows the bytecodes. A byte holds two small steps, of the index and of the line.
void Methods::read_lines(Method& method) {
  constexpr uint8_t kLongSteps = 0xff;
  constexpr size_t kMostLines = 1 << 16;
  CompressedStream stream(memory_, layout_, method.bytecodes.end.value);
  uint32_t index = 0;
  uint32_t line = 0;
  for (uint8_t next = stream.byte(); next != 0; next = stream.byte()) {
    index += next == kLongSteps ? static_cast<uint32_t>(stream.signed_number()) : next >> 3U;
    line += next == kLongSteps ? static_cast<uint32_t>(stream.signed_number()) : next & 7U;
    if (index >= method.bytecodes.size() || line > UINT16_MAX || method.lines.size() == kMostLines) {
      method.lines.clear();
      return;
    }
    method.lines.emplace_back(index, line);
  }
  std::ranges::stable_sort(method.lines, {}, [](auto& each) { return each.first; });
}

std::optional<Method> Methods::read(uint64_t address) {
  constexpr uint64_t kNative = 0x100;
  constexpr uint64_t kHasLines = 1;
  const auto& fields = layout_.method;
  const uint64_t part = address % sizeof(uint64_t) == 0 ? fields.constant_part.read(memory_, address) : 0;
  const uint64_t pool = fields.pool.read(memory_, part);
  const uint64_t holder = layout_.pool.holder.read(memory_, pool);
  const std::string holders_name = symbol_text(memory_, layout_, layout_.pool.class_name.read(memory_, holder));
  if (holders_name.empty()) return std::nullopt;
  std::string name = long_name(holders_name, pool_text(memory_, layout_, pool, fields.name.read(memory_, part)),
                               pool_text(memory_, layout_, pool, fields.signature.read(memory_, part)));
  if (name.empty()) return std::nullopt;

  const uint64_t file =
      layout_.pool.source_file.read(memory_, pool) | layout_.pool.holders_source_file.read(memory_, holder);
  const ProcessAddress code{part + fields.constant_part_size};
  Method method{
      names_.function(kRuntime, std::move(name), source_path(holders_name, pool_text(memory_, layout_, pool, file))),
      (fields.access_flags.read(memory_, address) & kNative) != 0,
      {code, code + fields.code_size.read(memory_, part)}};
  if ((fields.flags.read(memory_, part) & kHasLines) != 0) read_lines(method);
  return method;
}

bool Methods::notices_unloading() {
  const Nanoseconds before = unloading_seen();
  safepoints_.notice_change();
  const bool has_changed = unloaded_.notice_change();
  if (has_changed) {
    if (unloading_seen() - before < kFrequent || before == 0) frequent_unloading_seen_ = unloading_seen();
    memory_.catch_up(unloading_seen());
  }
  watched_ = memory_.epoch();
  return has_changed;
}

Methods::Identity Methods::identity_at(uint64_t address) {
  const auto& fields = layout_.method;
  const uint64_t part = fields.constant_part.read(memory_, address);
  return {part, layout_.pool.holder.read(memory_, fields.pool.read(memory_, part)), fields.name.read(memory_, part),
          fields.code_size.read(memory_, part)};
}

// To find the same method again does not prove that no other has been there meanwhile. That takes classes that are
// loaded over and over, and so it is feared only while unloadings follow close on one another.
void Methods::update(Known& known, Method method) {
  if (known.method != method) {
    cost_ += sizeof(Known) + method.lines.size() * sizeof(method.lines[0]);
    known.since = known.checked == 0 ? unloading_seen() : now();
    known.method = std::move(method);
  }
  known.since = std::max(known.since, frequent_unloading_seen_);
}

const Method* Methods::at(uint64_t address, Nanoseconds time) { return find(address, time, false); }

const Method* Methods::find(uint64_t address, Nanoseconds time, bool is_for_now) {
  constexpr size_t kMostCost = 32 << 20;
  if (watched_ != memory_.epoch()) notices_unloading();
  const auto believed = [&](const Known& known) -> const Method* {
    if (memory_.is_gone() && !known.is_permanent && (has_ended_in_flux(time) || known.sampled < unloading_seen()))
      return nullptr;
    return known.method.function != 0 && (is_for_now || time >= known.since) ? &known.method : nullptr;
  };
  auto found = known_.find(address);
  // A method may have been freed between a sample and the read for it, and still have looked whole.
  const Nanoseconds last_freeing = std::max(unloading_seen(), safepoints_.change_seen());
  if (found != known_.end() &&
      (found->second.checked == memory_.epoch() || (!safepoints_.is_empty() && found->second.sampled > last_freeing))) {
    return believed(found->second);
  }
  const Identity identity = identity_at(address);
  if (found == known_.end() || !found->second.is_permanent || found->second.identity != identity) {
    std::optional<Method> method = read(address);
    const bool stays = method && heap_.is_loaded_for_good(identity.holder);
    if (method && notices_unloading()) return nullptr;
    if (memory_.is_gone()) return found == known_.end() ? nullptr : believed(found->second);
    if (!method && found == known_.end()) return nullptr;
    if (cost_ > kMostCost) {
      known_.clear();
      cost_ = 0;
    }
    found = known_.try_emplace(address, Known{}).first;
    update(found->second, std::move(method).value_or(Method{}));
    found->second.identity = identity;
    found->second.is_permanent = stays;
  }
  found->second.checked = memory_.epoch();
  if (!is_for_now) found->second.sampled = time;
  return believed(found->second);
}

}  // namespace prof::java
