// Reads the numbers that clients pass by address.
#pragma once

#include <cstring>

#include "itt_abi.h"
#include "packed_format.h"

namespace collector {

using packed::number_size;

template <class T>
T load(const void* source) {
  T value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

// A number of any of ITT's types, held without loss.
struct Number {
  static Number read(uint64_t type, const void* source);

  bool is_real = false;
  __int128_t integer = 0;
  double real = 0;
};

inline Number Number::read(uint64_t type, const void* source) {
  switch (type) {
    case ITT_TYPE_U64:
      return {false, load<uint64_t>(source)};
    case ITT_TYPE_S64:
      return {false, load<int64_t>(source)};
    case ITT_TYPE_U32:
      return {false, load<uint32_t>(source)};
    case ITT_TYPE_S32:
      return {false, load<int32_t>(source)};
    case ITT_TYPE_U16:
      return {false, load<uint16_t>(source)};
    case ITT_TYPE_S16:
      return {false, load<int16_t>(source)};
    case ITT_TYPE_FLOAT:
      return {true, 0, load<float>(source)};
    default:
      return {true, 0, load<double>(source)};
  }
}

}  // namespace collector
