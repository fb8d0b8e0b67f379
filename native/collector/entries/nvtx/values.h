// What an NVTX event says, copied out of the caller's memory.
#pragma once

#include <string>
#include <vector>

#include "packed_format.h"

namespace collector::from_nvtx {

struct Field;

struct Value {
  template <class Number>
  static Value of(std::string key, uint64_t type, Number number) {
    return {std::move(key), type, {reinterpret_cast<const char*>(&number), sizeof number}};
  }

  std::string key;
  // One of ITT's number types, or a packed::DataType.
  uint64_t type;
  std::string bytes;
  // The entry of a schema that it came from, if any.
  const Field* field = nullptr;
};

struct Description {
  std::string name;
  std::vector<Value> values;
};

}  // namespace collector::from_nvtx
