#include "entries/nvtx/payloads.h"

#include <algorithm>
#include <cmath>

#include "core/number.h"
#include "core/warnings.h"
#include "entries/nvtx/handles.h"
#include "entries/nvtx/schemas.h"

namespace collector::from_nvtx {
namespace {

using nvtx::Entry;

constexpr size_t kMostRecords = 256, kMostFields = 4096;

// Returns an integer of 1, 2, 4 or 8 bytes, widened as its type demands.
uint64_t integer_at(const char* place, const Element& type) {
  uint64_t bits = 0;
  std::memcpy(&bits, place, type.size);
  const unsigned unused = 64 - 8 * type.size;
  return type.kind == Element::kSigned ? static_cast<int64_t>(bits << unused) >> unused : bits;
}

double real_at(const char* place, const Element& type) {
  if (type.kind == Element::kReal) {
    if (type.size == sizeof(float)) return load<float>(place);
    return type.size == sizeof(double) ? load<double>(place) : load<long double>(place);
  }
  const uint32_t bits = load<uint16_t>(place), as_float = bits << 16;
  if (type.kind == Element::kBrainReal) return load<float>(&as_float);
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                      : exponent     ? std::ldexp(1024 + fraction, exponent - 25)
                                     : std::ldexp(fraction, -24);
  return bits >> 15 ? -size : size;
}

Value numbers(const std::string& key, std::string_view data, const Element& type) {
  const bool is_signed = type.kind == Element::kSigned;
  Value value{key,
              is_signed           ? ITT_TYPE_S64
              : type.is_integer() ? ITT_TYPE_U64
                                  : ITT_TYPE_DOUBLE,
              {}};
  // One more than the limit is kept, so that whoever cuts the array also warns.
  for (size_t at = 0; at < data.size() && value.bytes.size() <= packed::kMaxData; at += type.size) {
    const double real = type.is_integer() ? 0 : real_at(&data[at], type);
    const uint64_t bits = type.is_integer() ? integer_at(&data[at], type) : load<uint64_t>(&real);
    value.bytes.append(reinterpret_cast<const char*>(&bits), sizeof bits);
  }
  return value;
}

// Returns the value's name, or the names of its flags, or else its number.
Value enumerated(const std::string& key, const char* place, Element type, const Domain* domain) {
  if (type.awaited_enum) {
    const std::optional<Element> late = find_type(domain, type.awaited_enum);
    if (!late || late->kind != type.kind || late->size != type.size)
      return Value::of(key, ITT_TYPE_U64, integer_at(place, type));
    type = *late;
  }
  const uint64_t number = integer_at(place, type), mask = ~uint64_t{0} >> (64 - 8 * type.size);
  uint64_t unnamed = number;
  std::string flags;
  for (const auto& [name, value, is_flag] : type.layout->enumerators) {
    if ((value & mask) == number) return {key, packed::kText, name};
    if (!is_flag || !value || (number & value) != value) continue;
    flags.append(flags.empty() ? "" : "|").append(name);
    unnamed &= ~value;
  }
  if (flags.empty() || unnamed) return Value::of(key, ITT_TYPE_U64, number);
  return {key, packed::kText, flags};
}

std::string joined(const std::string& outer, const std::string& inner) {
  return outer.empty() || inner.empty() ? outer + inner : outer + "." + inner;
}

class Reader {
 public:
  Reader(Description& event, const Domain* domain, const nvtx::Record* records, size_t count,
         const char* unnamed)
      : event_(event), domain_(domain), records_(records), count_(count), unnamed_(unnamed) {}

  void read_record(size_t index) {
    const nvtx::Record& record = records_[index];
    if (record.type == nvtx::kReferenced || !record.size) return;
    const std::optional<Element> type = find_type(domain_, record.type);
    // The id 0 is what the client got for a schema that was refused, and that had its warning.
    if (!type && record.type) complain("its schema is not registered");
    if (!type) return;
    const bool is_text = type->kind == Element::kText;
    if (!record.data || (record.size == SIZE_MAX && !is_text))
      return complain("it has no data or no size");
    const char* data = static_cast<const char*>(record.data);
    // Several plain payloads would otherwise share one key.
    const std::string key = index ? unnamed_ + ("." + std::to_string(index)) : "";
    if (is_text)
      return add({key, packed::kText, to_utf8(data, type->size, record.size / type->size)});
    if (record.size < type->size) return complain("it is shorter than its schema");
    if (type->kind == Element::kStruct)
      return read_struct(*type->layout, {data, record.size}, "", key);
    const size_t count = record.size / type->size;
    read_elements(key, {data, count * type->size}, *type, count > 1, nullptr);
  }

 private:
  // The key of a field without a name is `fallback`.
  void read_struct(const Layout& layout, std::string_view data, const std::string& outer,
                   const std::string& fallback) {
    // The elements of each field so far, since a later one may take its length from them.
    std::vector<std::string_view> earlier;
    size_t next = 0;
    for (const Field& field : layout.fields) {
      if (!spend()) return;
      const size_t start = field.offset ? field.offset : aligned(next, field.alignment);
      const size_t least = field.is_indirect() ? sizeof(void*) : 0;
      if (start + least > data.size()) return complain("it is shorter than its schema");
      std::string key = joined(outer, field.name);
      if (field.name.empty()) {
        key = layout.fields.size() == 1
                  ? fallback
                  : joined(fallback.empty() ? unnamed_ : fallback, std::to_string(earlier.size()));
      }
      const std::optional<std::string_view> room =
          field.is_indirect() ? follow(field, data, start) : data.substr(start);
      const bool is_shown = !(field.flags & Entry::kHidden) || field.flags & Entry::kIsName;
      next = start + least;
      earlier.emplace_back();
      if (!room) {
        const uint64_t address = load<uint64_t>(&data[start]);
        if (is_shown && field.element.kind != Element::kText)
          add(Value::of(key, ITT_TYPE_U64, address));
        continue;
      }
      const size_t count = count_of(field, *room, layout, earlier);
      if (count > room->size() / field.element.size)
        return complain("it is shorter than its schema");
      earlier.back() = room->substr(0, count * field.element.size);
      if (!field.is_indirect()) next = start + earlier.back().size();
      if (!field.is_indirect() && field.array() == Entry::kZeroEndedArray)
        next += field.element.size;
      if (is_shown) read_elements(key, earlier.back(), field.element, field.array(), &field);
    }
  }

  // Returns the memory that an indirect field may use, or nothing if we must not read there.
  std::optional<std::string_view> follow(const Field& field, std::string_view data, size_t start) {
    uintptr_t address = load<uintptr_t>(&data[start]);
    if (!(field.flags & Entry::kPointer)) {
      const size_t origin = field.flags & Entry::kOffsetFromHere ? start + sizeof address : 0;
      address += reinterpret_cast<uintptr_t>(data.data()) + origin;
    }
    const char* place = reinterpret_cast<const char*>(address);
    for (const nvtx::Record* record = records_; record != records_ + count_; ++record) {
      const size_t into = address - reinterpret_cast<uintptr_t>(record->data);
      if (record->data && record->size != SIZE_MAX && into < record->size)
        return std::string_view(place, record->size - into);
    }
    const bool may_follow = field.flags & Entry::kDeepCopy || field.element.kind == Element::kText;
    if (!address || !(field.flags & Entry::kPointer) || !may_follow) return {};
    return std::string_view(place, packed::kMaxData);
  }

  // The result may be more than fits into `room`.
  size_t count_of(const Field& field, std::string_view room, const Layout& layout,
                  const std::vector<std::string_view>& earlier) const {
    const size_t size = field.element.size;
    switch (field.array()) {
      case Entry::kFixedArray:
        return field.length;
      case Entry::kLengthInEntry:
        return product(earlier[field.length], layout.fields[field.length].element);
      case Entry::kLengthInRecord:
        return length_in_record(field.length);
      case Entry::kZeroEndedArray:
        for (size_t count = 0; (count + 1) * size <= room.size(); ++count)
          if (room.substr(count * size, size).find_first_not_of('\0') == room.npos) return count;
        return SIZE_MAX;
      default:
        return 1;
    }
  }

  size_t length_in_record(size_t index) const {
    if (index >= count_ || !records_[index].data) return SIZE_MAX;
    const nvtx::Record& record = records_[index];
    std::optional<Element> type = find_type(domain_, record.type);
    if (type && type->kind == Element::kStruct) type = type->layout->fields[0].element;
    if (!type || !type->is_integer() || record.size > packed::kMaxData) return SIZE_MAX;
    return product({static_cast<const char*>(record.data), record.size}, *type);
  }

  // An array with several dimensions has a length for each.
  static size_t product(std::string_view lengths, const Element& type) {
    size_t count = !lengths.empty();
    for (size_t at = 0; at + type.size <= lengths.size(); at += type.size) {
      const uint64_t length = integer_at(&lengths[at], type);
      if (type.kind == Element::kSigned && length >> 63) return 0;
      if (__builtin_mul_overflow(count, length, &count)) return SIZE_MAX;
    }
    return count;
  }

  void read_elements(const std::string& key, std::string_view data, const Element& type,
                     bool is_array, const Field* field) {
    if (type.is_number()) return add(numbers(key, data, type), field);
    if (type.kind == Element::kText)
      return add({key, packed::kText, to_utf8(data.data(), type.size, data.size() / type.size)},
                 field);
    if (type.kind == Element::kBytes)
      return add({key, packed::kBytes, std::string(data.substr(0, packed::kMaxData + 1))});
    for (size_t at = 0; at < data.size() && spend(); at += type.size) {
      const std::string own =
          is_array ? joined(key.empty() ? unnamed_ : key, std::to_string(at / type.size)) : key;
      const char* place = &data[at];
      if (type.kind == Element::kStruct) read_struct(*type.layout, {place, type.size}, own, own);
      if (type.kind == Element::kEnum) add(enumerated(own, place, type, domain_));
      if (type.kind == Element::kCategory && load<uint32_t>(place))
        add(category_value(domain_, load<uint32_t>(place)));
      if (type.kind == Element::kStringHandle)
        add({own, packed::kText, text_of(nvtx::kRegisteredMessage, {load<uintptr_t>(place)})},
            field);
    }
  }

  void add(Value value, const Field* field = nullptr) {
    if (field && field->flags & Entry::kIsName && value.type == packed::kText) {
      event_.name = std::move(value.bytes);
      return;
    }
    if (value.key.empty()) value.key = unnamed_;
    value.field = field;
    event_.values.push_back(std::move(value));
  }

  // Arrays of structs can multiply a small payload into any number of fields.
  bool spend() {
    if (fields_ == kMostFields) complain("its event has more than 4,096 fields");
    return fields_++ < kMostFields;
  }

  void complain(const char* problem) const {
    warn("an NVTX payload of the domain " + std::string(domain_->text) +
         " is wholly or partly missing, because " + problem);
  }

  Description& event_;
  const Domain* const domain_;
  const nvtx::Record* const records_;
  const size_t count_;
  const char* const unnamed_;
  size_t fields_ = 0;
};

}  // namespace

void read_payloads(Description& event, const Domain* domain, const nvtx::Record* records,
                   size_t count, const char* unnamed) {
  if (count > kMostRecords || (count && !records))
    return warn("the payloads of an NVTX event were left out, because they were NULL or over 256");
  Reader reader(event, domain, records, count, unnamed);
  for (size_t index = 0; index < count; ++index) reader.read_record(index);
}

Value category_value(const Domain* domain, uint32_t category) {
  const Name* name = category_name(domain, category);
  if (!name) return Value::of("category", ITT_TYPE_U32, category);
  return {"category", packed::kText, std::string(name->text)};
}

}  // namespace collector::from_nvtx
