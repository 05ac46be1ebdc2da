#include "formats/pprof/times.h"

#include <algorithm>
#include <array>
#include <map>
#include <protozero/pbf_builder.hpp>

#include "formats/pprof/message.h"
#include "formats/pprof/schema.h"

namespace prof::pprof {
namespace {

constexpr int kStateBits = 3;
constexpr uint64_t kLargestAmount = uint64_t{1} << 61;

}  // namespace

// Each column holds little but repeats, which gzip takes out.
std::string write_times(const SampleLog& log, size_t sample_count) {
  std::map<TimesField, std::string> columns;
  const auto column = [&](TimesField field) {
    return [&bytes = columns[field]](uint64_t number) { protozero::add_varint_to_buffer(&bytes, number); };
  };
  const auto add_time = column(TimesField::kTime);
  const auto add_row = column(TimesField::kRow);
  const auto add_kind = column(TimesField::kKind);
  const auto add_weight = column(TimesField::kWeight);
  SampleLog::Entry before;
  uint32_t unseen = 0;
  for (const SampleLog::Entry& entry : log.entries()) {
    add_time(protozero::encode_zigzag64(entry.time / kMicrosecond - before.time / kMicrosecond));
    add_row(entry.row == unseen ? 0 : entry.row + 1);
    add_kind(uint64_t{entry.count} << kStateBits | static_cast<uint64_t>(entry.state));
    add_weight(protozero::encode_zigzag64(entry.weight - before.weight));
    unseen = std::max(unseen, entry.row + 1);
    before = entry;
  }
  std::string bytes;
  protozero::pbf_builder<TimesField> out(bytes);
  out.add_uint64(TimesField::kSampleCount, sample_count);
  out.add_int64(TimesField::kStep, log.step());
  for (const auto& [field, numbers] : columns) out.add_bytes(field, numbers);
  return bytes;
}

std::optional<uint32_t> read_times(std::string_view bytes, uint32_t first_row, size_t sample_count, SampleLog& log) {
  std::map<TimesField, std::string_view> columns;
  uint64_t rows = 0;
  for (Message<TimesField> in(bytes); in.next();) {
    const TimesField field = in.field();
    if (field == TimesField::kSampleCount) rows = in.number();
    if (field == TimesField::kStep) log.allow_step(static_cast<int64_t>(std::min(in.number(), kLargestAmount)));
    if (field >= TimesField::kTime && field <= TimesField::kWeight) columns[field] = in.bytes();
  }
  const auto next = [](std::string_view& column) {
    const char* rest = column.data();
    const uint64_t number = protozero::decode_varint(&rest, column.data() + column.size());
    column.remove_prefix(static_cast<size_t>(rest - column.data()));
    return number;
  };
  const auto next_change = [&](std::string_view& column) {
    return static_cast<uint64_t>(protozero::decode_zigzag64(next(column)));
  };
  const auto require = [](bool holds) {
    if (!holds) reject("it is corrupt: its times cannot be read");
  };
  if (rows > sample_count - first_row) return std::nullopt;
  std::array rest{columns[TimesField::kTime], columns[TimesField::kRow], columns[TimesField::kKind],
                  columns[TimesField::kWeight]};
  for (uint64_t time = 0, weight = 0, unseen = 0; !rest[0].empty();) {
    time += next_change(rest[0]);
    const uint64_t given = next(rest[1]);
    const uint64_t row = given == 0 ? unseen : given - 1;
    const uint64_t kind = next(rest[2]);
    const auto state = static_cast<ThreadState>(kind % (1 << kStateBits));
    weight += next_change(rest[3]);
    require(time < kLargestAmount / kMicrosecond && row < rows && state <= ThreadState::kUnknown &&
            weight <= INT64_MAX);
    unseen = std::max(unseen, row + 1);
    log.add(static_cast<int64_t>(time) * kMicrosecond, first_row + static_cast<uint32_t>(row),
            static_cast<int64_t>(kind >> kStateBits), static_cast<int64_t>(weight), state);
  }
  return first_row + static_cast<uint32_t>(rows);
}

}  // namespace prof::pprof
