// Reads the value of an argument, for every encoder. It gives the same numbers and texts as
// pyittbind/trace/_read/values.py.
#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "itt_abi.h"
#include "packed_format.h"
#include "timeline.h"

namespace reader {

class Value {
 public:
  Value(const Argument& argument, const char* data)
      : bytes_(data + argument.data, argument.length),
        type_(argument.type & ~kList),
        always_list_(argument.type & kList) {}

  bool is(ArgumentType type) const { return type_ == static_cast<uint32_t>(type); }
  bool is_arrow() const { return type_ >= static_cast<uint32_t>(ArgumentType::kArrowSource); }
  uint64_t arrow_number() const { return load<uint64_t>(0); }

  bool has_numbers() const { return packed::number_size(type_); }
  bool is_single() const { return !always_list_ && count() == 1; }
  size_t count() const { return bytes_.size() / packed::number_size(type_); }
  // Calls `use` with one of its numbers, as an int64_t, a uint64_t or a double.
  template <typename Use>
  void with_number(size_t index, Use use) const {
    switch (type_) {
      case ITT_TYPE_U64:
        return use(load<uint64_t>(index));
      case ITT_TYPE_S64:
        return use(load<int64_t>(index));
      case ITT_TYPE_U32:
        return use(int64_t{load<uint32_t>(index)});
      case ITT_TYPE_S32:
        return use(int64_t{load<int32_t>(index)});
      case ITT_TYPE_U16:
        return use(int64_t{load<uint16_t>(index)});
      case ITT_TYPE_S16:
        return use(int64_t{load<int16_t>(index)});
      case ITT_TYPE_FLOAT:
        return use(double{load<float>(index)});
      default:
        return use(load<double>(index));
    }
  }

  // Returns any other value as valid UTF-8, which may lie in `scratch`.
  std::string_view text(std::string& scratch) const;

 private:
  static constexpr uint32_t kList = static_cast<uint32_t>(ArgumentType::kList);

  template <typename Number>
  Number load(size_t index) const {
    Number number;
    std::memcpy(&number, bytes_.data() + index * sizeof number, sizeof number);
    return number;
  }

  std::string_view bytes_;
  uint32_t type_;
  bool always_list_;
};

inline constexpr char kHexDigits[] = "0123456789abcdef";

}  // namespace reader
