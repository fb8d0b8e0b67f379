// The two steps of a timeline export that run for every task, and would be too slow in Python.
// pyittbind/trace/_export/canvas.py explains the words slice, lane and band.
#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <string>
#include <unordered_map>
#include <vector>

namespace reader {

inline constexpr int64_t kNeverEnds = INT64_MAX;

// pyittbind/trace/_read/layouts.py declares the same layout.
struct Slice {
  int64_t start, end;
  uint64_t id1, id2, parent1, parent2;
  uint32_t band, lane;
  uint32_t name, category;
  uint32_t depth, flags;
  uint32_t nests;  // Whether it may lie inside another slice of its lane.
  uint32_t extra;  // The number of its encoded arguments and arrows, or 0 for none.
};
static_assert(sizeof(Slice) == 80);

// Spreads the slices of each band over lanes, so that no two in a lane overlap without nesting.
class Lanes {
 public:
  // Returns the lane. To use few lanes, pass slices in order of start, and the longest first if
  // they start together. Any other order still gives a valid layout.
  uint32_t place(const Slice& slice);

 private:
  struct NestingLane {
    uint32_t number;
    int64_t last_start;
    std::vector<int64_t> ends;
  };
  struct Band {
    using FreeAt = std::pair<int64_t, uint32_t>;
    std::vector<NestingLane> nesting;
    std::priority_queue<FreeAt, std::vector<FreeAt>, std::greater<>> flat;
    uint32_t count = 0;
  };

  std::unordered_map<uint32_t, Band> bands_;
};

// Appends Perfetto's packets for a slice on the track numbered `slice.lane`. `extra` holds more
// fields of its TrackEvent. A slice with no name stands for an instant or a counter's sample, and
// gets a single packet, whose type must be among those fields.
void encode_slice(const Slice& slice, std::string_view extra, std::string& out);

}  // namespace reader
