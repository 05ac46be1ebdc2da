// Reads protobuf messages that may be corrupt.
#pragma once

#include <protozero/pbf_reader.hpp>

#include "core/base/error.h"

namespace prof::pprof {

[[noreturn]] inline void reject(const std::string& cause) {
  throw Error(cause, "give a file that `prof record` wrote, or copy it again");
}

/// A message whose fields are checked to have the wire type that they are read as.
template <class Field>
class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  bool next() {
    if (std::exchange(is_unread_, true)) reader_.skip();
    return reader_.next();
  }
  Field field() const { return static_cast<Field>(reader_.tag()); }

  uint64_t number() {
    expect(protozero::pbf_wire_type::varint);
    return reader_.get_uint64();
  }

  std::string_view bytes() {
    expect(protozero::pbf_wire_type::length_delimited);
    const protozero::data_view view = reader_.get_view();
    return {view.data(), view.size()};
  }

  /// A repeated number may come packed or one at a time.
  template <class Take>
  void numbers(Take take) {
    if (reader_.wire_type() == protozero::pbf_wire_type::varint) return take(number());
    const std::string_view packed = bytes();
    const char* end = packed.data() + packed.size();
    for (const char* next = packed.data(); next != end;) take(protozero::decode_varint(&next, end));
  }

 private:
  void expect(protozero::pbf_wire_type type) {
    if (reader_.wire_type() != type) reject("it is not a pprof profile");
    is_unread_ = false;
  }

  protozero::pbf_reader reader_;
  bool is_unread_ = false;
};

}  // namespace prof::pprof
