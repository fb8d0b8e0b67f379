#include "timeline.h"

namespace reader {

uint32_t Lanes::place(const Slice& slice) {
  // Each is tried in turn, so their number must be small.
  constexpr size_t kNestingLanes = 16;
  Row& row = rows_[slice.row];
  if (slice.nests) {
    for (auto& [number, last_start, ends] : row.nesting) {
      if (slice.start < last_start) continue;
      last_start = slice.start;
      while (!ends.empty() && ends.back() <= slice.start) ends.pop_back();
      if (!ends.empty() && ends.back() < slice.end) continue;
      ends.push_back(slice.end);
      return number;
    }
    if (row.nesting.size() < kNestingLanes) {
      row.nesting.push_back({row.count, slice.start, {slice.end}});
      return row.count++;
    }
  }
  uint32_t number;
  if (!row.flat.empty() && row.flat.top().first <= slice.start) {
    number = row.flat.top().second;
    row.flat.pop();
  } else {
    number = row.count++;
  }
  row.flat.emplace(slice.end, number);
  return number;
}

}  // namespace reader
