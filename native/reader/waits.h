// Pairs the steps of sync objects into periods of waiting and of holding, for
// pyittbind/trace/_kinds/sync.py. What a step means depends on those before it, so NumPy cannot do
// this for a whole array.
#pragma once

#include <cstdint>
#include <map>
#include <unordered_set>
#include <vector>

namespace reader {

// pyittbind/trace/_read/layouts.py declares the same two layouts.
struct Step {
  int64_t time;
  uint64_t address;
  uint32_t tid, action;
  uint32_t object;  // Python's number for what the object is called at this step.
  uint32_t window;  // Which of the selected stretches of time it lies in.
  uint32_t is_barrier, is_named;
};
static_assert(sizeof(Step) == 40);

struct Period {
  int64_t start, end;
  uint32_t tid, object;
  uint64_t is_hold, address;
};
static_assert(sizeof(Period) == 40);

class Waits {
 public:
  void add(const Step& step);
  // Adds each wait and hold that has not ended to `periods`, with the end kNeverEnds.
  void finish();

  std::vector<Period> periods;

 private:
  // The steps that acquired one object, by tid.
  using Holds = std::map<uint32_t, std::vector<Step>>;

  void add_period(const Step& first, int64_t end, bool is_hold);
  bool end_wait(const Step& step);
  void acquire(const Step& step, bool waited);
  void release(const Step& step);

  std::map<std::pair<uint64_t, uint32_t>, Step> waiting_;  // By address and tid.
  std::map<uint64_t, Holds> holds_;                        // By address.
  // The addresses that a thread released without having acquired them.
  std::unordered_set<uint64_t> signals_;
  uint32_t window_ = 0;
};

}  // namespace reader
