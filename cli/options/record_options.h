// The options of `prof record`, `prof heap` and `prof top`.
#pragma once

#include "cli/options/output_options.h"
#include "core/deliver/destinations.h"
#include "core/record/plan.h"
#include "formats/report/reports.h"

namespace prof {

struct RecordOptions {
  Plan plan;
  DeliveryPlan delivery;
  ReportShape live_shape;

  // Each gives false if it has printed the help instead, and throws Error.
  bool parse_for_record(Arguments arguments);
  bool parse_for_heap(Arguments arguments);
  bool parse_for_top(Arguments arguments);

 private:
  void declare_target(CommandLine& line);
  void declare_scope(CommandLine& line);
  void declare_periods(CommandLine& line);
  void declare_long_recording(CommandLine& line);
  void declare_shipping(CommandLine& line);
  void declare_rate(CommandLine& line, bool is_for_heap);
  void declare_event(CommandLine& line);
  void declare_summary(CommandLine& line);
  bool parse_with_the_rest(CommandLine& line, Arguments arguments);
  void check() const;
};

}  // namespace prof
