// The two steps of a timeline export that are taken once for every task.
#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <string>
#include <unordered_map>
#include <vector>

namespace reader {

inline constexpr int64_t kNeverEnds = INT64_MAX;

// pyittbind/trace/_layouts.py declares the same layout.
struct Slice {
  int64_t start, end;
  uint64_t id1, id2, parent1, parent2;
  uint32_t row, lane;
  uint32_t name, category;
  uint32_t depth, flags;
  uint32_t nests;  // Whether it may lie inside another slice of its lane.
  uint32_t extra;  // Which of the extras is its own; 0 for none.
};
static_assert(sizeof(Slice) == 80);

// Spreads the slices of each row over lanes, so that no two in a lane overlap without nesting.
class Lanes {
 public:
  // Slices must come by start, the longest first. Any that do not still get a valid lane.
  uint32_t place(const Slice& slice);

 private:
  struct NestingLane {
    uint32_t number;
    int64_t last_start;
    std::vector<int64_t> ends;
  };
  struct Row {
    using FreeAt = std::pair<int64_t, uint32_t>;
    std::vector<NestingLane> nesting;
    std::priority_queue<FreeAt, std::vector<FreeAt>, std::greater<>> flat;
    uint32_t count = 0;
  };

  std::unordered_map<uint32_t, Row> rows_;
};

// Appends Perfetto's packets for a slice on the track numbered `slice.lane`. `extra` holds more
// fields of its TrackEvent. One with no name is a single event, whose type is among those fields.
void encode_slice(const Slice& slice, std::string_view extra, std::string& out);

}  // namespace reader
