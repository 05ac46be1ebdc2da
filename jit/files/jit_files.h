// Finds and tails the jitdump and the perf map of one process image.
#pragma once

#include <list>
#include <optional>

#include "core/base/warnings.h"
#include "core/binary/module_table.h"
#include "jit/files/jitdump_parser.h"
#include "jit/files/perf_map_parser.h"
#include "jit/files/tailed_file.h"
#include "jit/process_view.h"

namespace prof {

/// Whether a mapping of `path` is a runtime's way of pointing to its jitdump.
bool is_jitdump_marker(std::string_view path);

class JitFiles {
 public:
  /// A file last written before `born` is an earlier process's. The references must outlive this.
  JitFiles(ProcessView view, Nanoseconds born, CodeMap& map, UnwindRecords& unwinding, const CycleClock& cycles,
           Warnings& warnings)
      : view_(std::move(view)),
        born_(born),
        last_poll_(born),
        map_(map),
        unwinding_(unwinding),
        cycles_(cycles),
        warnings_(warnings) {}

  const ProcessView& view() const { return view_; }
  std::string map_name() const;
  bool has_map() const { return map_file_.has_value(); }
  std::vector<std::string> dump_paths() const;

  void follow_marker(const MappedFile& marker);
  /// Looks for files that have not been found yet, and reads what is new.
  void poll();
  void follow(const CodeMap::Moves& moves);
  /// Reads a last time. With `is_needed`, it warns of whatever was wrong.
  void finish(bool is_needed);

 private:
  struct Dump {
    TailedFile file;
    std::optional<JitdumpParser> parser;
  };

  Descriptor open_by_convention(const Descriptor& folder, const std::string& name, const std::string& shown);
  void add_dump(Descriptor file, std::string path);
  void start_parsing(Dump& dump);
  void poll_map();

  ProcessView view_;
  Nanoseconds born_;
  Nanoseconds last_poll_;
  CodeMap& map_;
  UnwindRecords& unwinding_;
  const CycleClock& cycles_;
  Warnings& warnings_;
  std::optional<TailedFile> map_file_;
  PerfMapParser map_parser_;
  std::list<Dump> dumps_;
  std::map<std::string, std::string> refusals_;  ///< Why each file was not opened, at the latest look.
};

}  // namespace prof
