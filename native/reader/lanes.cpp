#include "timeline.h"

namespace reader {

uint32_t Lanes::place(const Slice& slice) {
  // Every nesting lane is tried in turn, so there must be few. Slices that fit in none of them go
  // into flat lanes, which hold one slice at a time.
  constexpr size_t kNestingLanes = 16;
  Band& band = bands_[slice.band];
  if (slice.nests) {
    for (auto& [number, last_start, ends] : band.nesting) {
      if (slice.start < last_start) continue;
      last_start = slice.start;
      while (!ends.empty() && ends.back() <= slice.start) ends.pop_back();
      if (!ends.empty() && ends.back() < slice.end) continue;
      ends.push_back(slice.end);
      return number;
    }
    if (band.nesting.size() < kNestingLanes) {
      band.nesting.push_back({band.count, slice.start, {slice.end}});
      return band.count++;
    }
  }
  uint32_t number;
  if (!band.flat.empty() && band.flat.top().first <= slice.start) {
    number = band.flat.top().second;
    band.flat.pop();
  } else {
    number = band.count++;
  }
  band.flat.emplace(slice.end, number);
  return number;
}

}  // namespace reader
