// Gives each concurrent flow of work a lane of the timeline, on which every task lies directly
// under its parent. Tasks that only nest on their thread get none, and stay on the thread's own
// lane.
//
// A task gets its lane when it begins, because its children are written out before it ends. Two
// facts about its future decide that lane, so an earlier scan must have found them: whether it
// outlives its parent, and whether it leaves its thread's stack to be continued.
#pragma once

#include "open_tasks.h"

namespace reader {

// The `began` of some tasks, in rising order.
struct SortedTasks {
  const uint64_t* began;
  uint64_t count;

  bool has(const Task& task) const { return std::binary_search(began, began + count, task.began); }
};

class FlowLanes {
 public:
  FlowLanes(SortedTasks outliving, SortedTasks continued, const Windows& windows)
      : outliving_(outliving), continued_(continued), windows_(windows) {}

  // Is called for every task that begins. If the task gets a lane, its `depth` becomes that on the
  // lane.
  void place(OpenTasks::Iterator task, const Record& begin);
  // Is called when a task that has a lane ends.
  void release(OpenTask& task, int64_t end);
  // Takes a task off its lane, if it has one, and leaves it to be fitted in by its times alone.
  void withdraw(OpenTask& task, int64_t now);

 private:
  uint32_t take_lane(int64_t start);
  void vacate(OpenTask& task, int64_t end);
  void join(OpenTask& parent, OpenTask& child);

  const SortedTasks outliving_, continued_;
  const Windows& windows_;
  std::vector<uint32_t> open_counts_ = {0};  // By lane. Lanes are numbered from 1.
  std::map<uint32_t, int64_t> free_since_;   // By lane.
  uint64_t last_arrow_ = 0;
};

}  // namespace reader
