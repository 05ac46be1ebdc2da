// Fields and strings of the objects in a JVM's heap.
#pragma once

#include "jit/runtimes/java/layout.h"

namespace prof::java {

/// The static field that points to one of java.lang's classes.
Field well_known_class(const VmStructs& structs, std::string_view name);

class JavaHeap {
 public:
  /// `layout` and `memory` must outlive it.
  JavaHeap(const VmStructs& structs, const Layout& layout, RemoteMemory& memory);

  /// Of an instance field that the class itself declares; 0 if there is none.
  uint64_t offset_of(uint64_t klass, std::string_view name);
  /// The object that a reference of full width stands for.
  uint64_t object_of(uint64_t reference) const;
  /// The object that the field at `address` refers to.
  uint64_t reference_at(uint64_t address);
  /// In UTF-8. Empty if it does not look like a short string.
  std::optional<std::string> text_of(uint64_t string);
  /// Whether a class is known never to be unloaded: it is not hidden, and its loader is one of the JVM's own.
  bool is_loaded_for_good(uint64_t klass);
  /// ZGC and Shenandoah mend a reference to an object that they have moved only when it is next used.
  bool has_stale_references() const { return is_z_ || is_shenandoah_; }

 private:
  struct Declared {
    uint64_t name = 0;  ///< In the class's constant pool.
    uint64_t offset = 0;
    bool is_static = false;
  };

  std::vector<Declared> fields_of(uint64_t klass);
  void read_flags(const VmStructs& structs);

  const Layout& layout_;
  RemoteMemory& memory_;
  Field pool_, field_array_, field_count_, field_stream_, narrow_base_, narrow_shift_, string_class_;
  Field loader_data_, loader_, is_hidden_, loader_class_;
  bool is_narrow_ = false;
  bool is_z_ = false;
  bool has_generational_z_ = false;
  bool is_shenandoah_ = false;
  uint64_t header_size_ = 0;  ///< Of every object; 0 until String's fields have been read.
  uint64_t value_offset_ = 0;
  uint64_t coder_offset_ = 0;
  std::optional<uint64_t> loader_name_offset_;
  std::vector<uint64_t> own_loaders_;  ///< The JVM's structures for them.
};

}  // namespace prof::java
