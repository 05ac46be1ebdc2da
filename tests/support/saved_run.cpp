#include "tests/support/saved_run.h"

#include "core/machine/architecture.h"
#include "core/process/command.h"
#include "core/source/perf/perf_source.h"

namespace prof::test {
namespace {

class Saver final : public EventSource::Sink {
 public:
  explicit Saver(SavedRun& run) : run_(run) {}

  void take(Event&& event) override {
    if (const auto* map = std::get_if<MapEvent>(&event.what)) run_.space.add(map->mapping);
    const Snapshot* sample = snapshot_of(event);
    if (sample == nullptr || sample->stack.empty()) return;
    const Registers registers = sampled_registers(host_architecture(), sample->registers);
    const ProcessAddress top{registers.get(host_architecture().stack_pointer).value_or(0)};
    run_.samples.push_back({registers, top, {sample->stack.begin(), sample->stack.end()}});
  }

 private:
  SavedRun& run_;
};

}  // namespace

SavedRun::SavedRun(const std::vector<std::string>& command) {
  Command child({command});
  Warnings warnings;
  PerfSource source({.register_mask = host_architecture().sampled_register_mask,
                     .stack_pointer_word = host_architecture().sampled_stack_pointer()},
                    modules, warnings);
  source.follow_from_exec(child.pid());
  child.release();
  Saver saver(*this);
  while (!child.status()) {
    source.wait(10 * kMillisecond);
    source.drain(saver);
  }
  source.finish(saver);
  if (child.status() != 0) throw std::runtime_error(command.front() + " failed");
}

}  // namespace prof::test
