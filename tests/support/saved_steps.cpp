#include "tests/support/saved_steps.h"

#include <filesystem>
#include <ranges>
#include <set>

#include "tests/support/step_oracle.h"

namespace prof::test {
namespace {

template <class Container>
void append_word(Container& out, uint64_t word) {
  for (int shift = 0; shift < 64; shift += 8) out.push_back(static_cast<typename Container::value_type>(word >> shift));
}

}  // namespace

SavedSteps SavedSteps::of(const std::string& program) {
  const Architecture& cpu = host_architecture();
  const std::string path = std::filesystem::canonical(program);
  SavedSteps saved;
  std::set<ProcessAddress> seen;
  step_through(program, [&](const Moment& moment) {
    const ProcessAddress pc{moment.step.after.get(cpu.program_counter).value_or(0)};
    const Mapping* mapping = moment.space.find(pc);
    if (mapping == nullptr || mapping->module == nullptr || mapping->module->path != path || !seen.insert(pc).second)
      return;
    saved.code = mapping->range;
    saved.bias = mapping->bias;
    Sample& sample = saved.samples.emplace_back();
    for (const Register reg : cpu.sampled_registers)
      append_word(sample.registers, moment.step.after.get(reg).value_or(0));
    uint64_t end = moment.stack.range().start.value;
    for (const ShadowFrame& caller : std::views::reverse(moment.callers)) {
      end = caller.sp;
      if (!mapping->range.contains({caller.pc})) break;
      append_word(sample.callers, caller.pc);
    }
    const Bytes stack = slice(moment.stack.snapshot(), 0, end - moment.stack.range().start.value);
    sample.stack.assign(stack.begin(), stack.end());
  });
  return saved;
}

std::string SavedSteps::stored() const {
  std::string out;
  for (const uint64_t word : {code.start.value, code.end.value, bias}) append_word(out, word);
  for (const Sample& sample : samples) {
    for (const std::vector<uint8_t>* part : {&sample.registers, &sample.stack, &sample.callers}) {
      append_word(out, part->size());
      out += as_text(*part);
    }
  }
  return out;
}

SavedSteps SavedSteps::parse(Bytes stored) {
  ByteReader reader(stored);
  SavedSteps saved{{{reader.u64()}, {reader.u64()}}, reader.u64()};
  while (reader.remaining() > 0) {
    Sample& sample = saved.samples.emplace_back();
    for (std::vector<uint8_t>* part : {&sample.registers, &sample.stack, &sample.callers}) {
      const Bytes bytes = reader.take(reader.u64());
      part->assign(bytes.begin(), bytes.end());
    }
  }
  return saved;
}

}  // namespace prof::test
