#include "jit/runtimes/java/java_heap.h"

#include <elf.h>
#include <fmt/format.h>

#include <bit>

#include "core/base/text.h"
#include "jit/runtimes/java/metadata.h"

namespace prof::java {
namespace {

constexpr uint64_t kMostFields = 256;
constexpr uint64_t kStatic = 8;
/// The JVM's own arrays begin with their length.
constexpr uint64_t kArrayData = 4;

}  // namespace

Field well_known_class(const VmStructs& structs, std::string_view name) {
  return structs.field({fmt::format("vmClasses::_klasses[static_cast<int>(vmClassID::{}_klass_knum)]", name),
                        fmt::format("SystemDictionary::_well_known_klasses[SystemDictionary::{}_klass_knum]", name)});
}

JavaHeap::JavaHeap(const VmStructs& structs, const Layout& layout, RemoteMemory& memory)
    : layout_(layout),
      memory_(memory),
      pool_(structs.field({"InstanceKlass::_constants"})),
      field_array_(structs.field({"InstanceKlass::_fields"})),
      field_count_(structs.field({"InstanceKlass::_java_fields_count"})),
      field_stream_(structs.field({"InstanceKlass::_fieldinfo_stream"})),
      narrow_base_(
          structs.field({"CompressedOops::_base", "CompressedOops::_narrow_oop._base", "Universe::_narrow_oop._base"})),
      narrow_shift_(structs.field(
          {"CompressedOops::_shift", "CompressedOops::_narrow_oop._shift", "Universe::_narrow_oop._shift"})),
      string_class_(well_known_class(structs, "String")),
      loader_data_(structs.field({"Klass::_class_loader_data", "InstanceKlass::_class_loader_data"})),
      loader_(structs.field({"ClassLoaderData::_class_loader"})),
      is_hidden_(structs.field({"ClassLoaderData::_has_class_mirror_holder", "ClassLoaderData::_is_unsafe_anonymous",
                                "ClassLoaderData::_is_anonymous"})),
      loader_class_(well_known_class(structs, "ClassLoader")) {
  read_flags(structs);
}

void JavaHeap::read_flags(const VmStructs& structs) {
  constexpr uint64_t kMostFlags = 8192;
  constexpr size_t kLongestWanted = 20;
  constexpr int kFirstWithOnlyGenerationalZ = 24;
  const uint64_t first = structs.field({"JVMFlag::flags", "Flag::flags"}).read(memory_);
  const uint64_t count = std::min(structs.field({"JVMFlag::numFlags", "Flag::numFlags"}).read(memory_), kMostFlags);
  const uint64_t size = structs.size_of("JVMFlag") + structs.size_of("Flag");
  const Field name = structs.field({"JVMFlag::_name", "Flag::_name"});
  const Field value = structs.field({"JVMFlag::_addr", "Flag::_addr"});
  has_generational_z_ = layout_.version >= kFirstWithOnlyGenerationalZ;
  const std::map<std::string, bool*> wanted = {{"UseCompressedOops", &is_narrow_},
                                               {"UseZGC", &is_z_},
                                               {"ZGenerational", &has_generational_z_},
                                               {"UseShenandoahGC", &is_shenandoah_}};
  for (uint64_t index = 0; index < count; ++index) {
    const uint64_t flag = first + index * size;
    const auto found = wanted.find(memory_.c_string(name.read(memory_, flag), kLongestWanted).value_or(""));
    if (found != wanted.end()) *found->second = memory_.get<uint8_t>(value.read(memory_, flag)) == 1;
  }
}

std::vector<JavaHeap::Declared> JavaHeap::fields_of(uint64_t klass) {
  std::vector<Declared> fields;
  // Up to Java 20: access flags, name, signature, initial value, and an offset above two bits of tags.
  using Packed = std::array<uint16_t, 6>;
  const uint64_t array = field_array_.read(memory_, klass) + kArrayData;
  while (fields.size() < std::min(field_count_.read(memory_, klass), kMostFields)) {
    const Packed field = memory_.get<Packed>(array + fields.size() * sizeof(Packed)).value_or(Packed{});
    fields.push_back({field[1], (uint64_t{field[5]} << 16 | field[4]) >> 2, (field[0] & kStatic) != 0});
  }
  if (!field_stream_) return fields;

  constexpr uint32_t kFlagsWithAValue = 0b10101;  // Initialised, generic and contended.
  CompressedStream stream(memory_, layout_, field_stream_.read(memory_, klass) + kArrayData);
  const uint64_t count = std::min<uint64_t>(stream.number(), kMostFields);
  stream.number();  // Of the fields that the JVM has added, which come last.
  while (fields.size() < count && stream.ok()) {
    const uint64_t name = stream.number();
    stream.number();  // The signature.
    const uint64_t offset = stream.number();
    fields.push_back({name, offset, (stream.number() & kStatic) != 0});
    for (int left = std::popcount(stream.number() & kFlagsWithAValue); left > 0; --left) stream.number();
  }
  return fields;
}

uint64_t JavaHeap::offset_of(uint64_t klass, std::string_view name) {
  for (const Declared& field : fields_of(klass)) {
    if (!field.is_static && pool_text(memory_, layout_, pool_.read(memory_, klass), field.name) == name)
      return field.offset;
  }
  return 0;
}

// Generational ZGC keeps colours in the lowest bits. On x86-64 the address begins just above the one of four that is
// set.
uint64_t JavaHeap::object_of(uint64_t reference) const {
  constexpr int kFirstOfFour = 12;
  if (!is_z_ || !has_generational_z_) return reference;
  const auto four = static_cast<uint32_t>(reference >> kFirstOfFour & 15);
  if (layout_.elf_machine != EM_X86_64) return reference >> 16;
  return four == 0 ? 0 : reference >> (kFirstOfFour + 1 + std::countr_zero(four));
}

uint64_t JavaHeap::reference_at(uint64_t address) {
  if (!is_narrow_) return object_of(memory_.word(address));
  const uint64_t narrow = memory_.get<uint32_t>(address).value_or(0);
  return narrow == 0 ? 0 : narrow_base_.read(memory_) + (narrow << narrow_shift_.read(memory_) % 32);
}

bool JavaHeap::is_loaded_for_good(uint64_t klass) {
  constexpr size_t kOwnLoaders = 3;
  const uint64_t data = loader_data_.read(memory_, klass);
  if (own_loaders_.empty()) {
    if (const uint64_t boot = loader_data_.read(memory_, string_class_.read(memory_))) own_loaders_.push_back(boot);
  }
  if (std::ranges::count(own_loaders_, data) > 0) return true;
  if (!loader_name_offset_) loader_name_offset_ = offset_of(loader_class_.read(memory_), "name");  // Java 8 has none.
  if (own_loaders_.empty() || own_loaders_.size() == kOwnLoaders || loader_name_offset_ == 0 || !is_hidden_ ||
      is_hidden_.read(memory_, data) != 0) {
    return false;
  }
  const uint64_t loader = object_of(memory_.word(loader_.read(memory_, data)));
  const std::optional<std::string> name = text_of(reference_at(loader + *loader_name_offset_));
  if (name != "app" && name != "platform") return false;
  own_loaders_.push_back(data);
  return true;
}

std::optional<std::string> JavaHeap::text_of(uint64_t string) {
  constexpr uint32_t kLongest = 2048;
  constexpr int kFirstWithPackedArrays = 23;
  if (header_size_ == 0) {
    const uint64_t klass = string_class_.read(memory_);
    for (const Declared& field : fields_of(klass)) {
      if (!field.is_static && (header_size_ == 0 || field.offset < header_size_)) header_size_ = field.offset;
    }
    value_offset_ = offset_of(klass, "value");
    coder_offset_ = offset_of(klass, "coder");
  }
  // Java 8 has an array of chars, and later ones have bytes, which hold Latin-1 or UTF-16.
  const uint8_t coder = coder_offset_ == 0 ? 1 : memory_.get<uint8_t>(string + coder_offset_).value_or(2);
  const uint64_t array = reference_at(string + value_offset_);
  const uint32_t length = memory_.get<uint32_t>(array + header_size_).value_or(0);
  const uint64_t data = header_size_ + sizeof length;
  if (value_offset_ == 0 || coder > 1 || length == 0 || length > kLongest) return std::nullopt;
  const auto bytes = memory_.bytes(array + (layout_.version < kFirstWithPackedArrays ? (data + 7) / 8 * 8 : data),
                                   coder_offset_ == 0 ? 2 * length : length);
  if (!bytes) return std::nullopt;
  return coder == 0 ? from_latin1(*bytes) : from_utf16(*bytes);
}

}  // namespace prof::java
