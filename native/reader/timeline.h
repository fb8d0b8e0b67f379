// What a timeline export hands to native code. pyittbind/trace/_export/canvas.py explains the words
// slice, lane and band, and pyittbind/trace/_read/layouts.py declares the same layouts.
#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <unordered_map>
#include <vector>

namespace reader {

inline constexpr int64_t kNeverEnds = INT64_MAX;

// A sample is one value of a graph. That value is its first argument.
//
// A stack is a part of a thread's flame graph. Its first argument lists the labels of its frames,
// outermost first, and its second is the time between two of the points that stand for it.
enum class Shape : uint32_t { kBar, kInstant, kSample, kStack };

struct Slice {
  int64_t start, end;
  uint32_t band, lane;
  uint32_t name, category;  // The numbers of labels.
  uint32_t depth, flags;
  uint32_t nests;  // Whether it may lie inside another slice of its lane.
  uint32_t shape;
  uint32_t first_argument, arguments;
};
static_assert(sizeof(Slice) == 56);

// These follow the values of packed::DataType and kTextOrBytes, which an argument may have too.
enum class ArgumentType : uint32_t {
  kTrue = 12,  // It has no data.
  kId,         // The two halves of an id.
  // One end of an arrow. It has no key, and its data is the arrow's number in 8 bytes.
  kArrowSource,
  kArrowTarget,
  kArrowWithoutWidth,  // Either end, if one of the two has no duration.
  // Is added to a number type to make a list even of a single number.
  kList = 32,
};

struct Argument {
  uint64_t data, length;  // Where its value lies in the data that comes with it.
  uint32_t key;           // The number of a label.
  uint32_t type;
};
static_assert(sizeof(Argument) == 24);

enum class TrackKind : uint32_t { kProcess, kThread, kGroup, kLane, kCounter, kBytes };

// A lane, or a process or group that holds lanes. Tracks are numbered from 1. A process may have
// another as its parent, and viewers are asked to list processes in the order of their numbers.
struct Track {
  uint32_t kind, parent, name;
  uint32_t pid, tid;  // Only a thread has a tid.
};

enum class Encoding : uint32_t {
  kPerfetto,
  kChrome,
  kArguments,  // A line for each slice, with its arguments as a JSON object.
};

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

}  // namespace reader
