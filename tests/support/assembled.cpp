#include "tests/support/assembled.h"

#include <fmt/format.h>

#include "core/base/text.h"

namespace prof::test {
namespace {

constexpr ProcessRange kCode{{0x401000}, {0x402000}};
constexpr std::string_view kMacros = R"(
  .macro function name
  .type \name, @function; \name:
  .endm
  .macro end name
  .size \name, . - \name
  .endm
  .globl _start
)";

}  // namespace

void Assembled::assemble(const std::string& code, bool keep_symbols) {
  box_.write("code.s", fmt::format("{}{}{}\n", kMacros, callers_, code));
  const std::string listing =
      box_.must(fmt::format("{0}as code.s -o code.o; {0}ld -Ttext={1:#x} code.o -o app; {0}nm app; {0}strip {2} app",
                            tools_, kCode.start.value, keep_symbols ? "-w -N 'in_*' -N 'here*'" : ""))
          .out;
  for (std::string_view rest = listing; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    const uint64_t address = parse_integer<uint64_t>(take_word(line), 16).value_or(0);
    take_word(line);
    labels_[std::string(take_word(line))] = address;
  }
  module_.elf = ElfFile::open(box_.path("app"));
  space_.add({kCode, &module_});
}

void Assembled::make_anonymous() { space_.add({kCode}); }

std::string Assembled::walk_from(const Registers& registers, const std::vector<uint64_t>& stack) {
  const auto live_memory = [&](ProcessAddress address, std::span<uint8_t> out) {
    std::ranges::fill(out, 0);
    std::ranges::copy(slice(file().bytes_at({address.value}), 0, out.size()), out.begin());
    return kCode.contains(address) ? out.size() : 0;
  };
  const Bytes bytes(reinterpret_cast<const uint8_t*>(stack.data()), std::min(8 * stack.size(), snapshot_limit));
  unwinder_.walk({.space = space_, .memory = live_memory}, registers,
                 StackMemory({kTop}, bytes, bytes.size() == snapshot_limit), result);
  std::string text;
  for (const Frame& frame : std::span(result.frames).subspan(1)) {
    const auto found = std::ranges::find_if(labels_.rbegin(), labels_.rend(), [&](auto& entry) {
      return entry.second == frame.pc.value && entry.first.starts_with("in_");
    });
    text += (found == labels_.rend() ? "?" : found->first.substr(3)) + " ";
  }
  return text + std::string(name_of(result.end));
}

}  // namespace prof::test
