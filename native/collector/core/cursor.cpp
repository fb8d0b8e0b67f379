#include "core/cursor.h"

#include <cstring>

namespace collector {
namespace {

// A long record stores only the fields that are not zero. `mask` says which those are.
struct StoredFields {
  explicit StoredFields(const Event& event) {
    std::memcpy(values, &event.fields, sizeof values);
    values[offsetof(packed::Fields, length) / sizeof values[0]] = event.data.size();
    for (unsigned field = 0; field < packed::kFieldCount; ++field) {
      uint64_t value = values[field];
      values[count] = value;
      count += value != 0;
      mask |= uint32_t{value != 0} << field;
    }
    words = (packed::kLongHeaderSize + count * sizeof values[0] + event.data.size() + 3) / 4;
  }

  uint64_t values[packed::kFieldCount];
  uint32_t mask = 0;
  size_t count = 0;
  size_t words;
};

}  // namespace

size_t record_size(const Event& event) { return StoredFields(event).words * 4; }

bool Cursor::put(const Event& event) {
  const packed::Fields& f = event.fields;
  if (event.kind == Kind::kTaskBegin && event.data.empty() &&
      !(f.at | f.address | f.id1 | f.id2 | f.other1 | f.other2 | f.flags | f.within) &&
      put_short_begin(event.time, f.domain, f.name))
    return true;
  if (event.innermost && !f.at && put_short_end(event.time)) return true;
  return put_long(event);
}

bool Cursor::put_long(const Event& event) {
  StoredFields stored(event);
  if (static_cast<size_t>(end_ - next_) < stored.words) return false;
  next_[1] = stored.mask;
  std::memcpy(next_ + 2, &event.time, sizeof event.time);
  char* fields = reinterpret_cast<char*>(next_) + packed::kLongHeaderSize;
  size_t fields_size = stored.count * sizeof stored.values[0];
  std::memcpy(fields, stored.values, fields_size);
  event.data.copy(fields + fields_size, event.data.size());
  uint32_t kind = static_cast<uint32_t>(event.kind);
  publish((stored.words << packed::kKindBits | kind) << packed::kTagBits | packed::kLong,
          stored.words, event.time);
  return true;
}

}  // namespace collector
