// The tree of the `memstat` feature, which counts what was allocated inside each chain of nested
// tasks. The caller must hold the Lock.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "core/event.h"

namespace collector {

struct TaskPath {
  struct Blocks {
    uint64_t live = 0, peak = 0;
  };
  // A step down the tree is a task's domain, and its name or the address of its function.
  using Step = std::tuple<const Domain*, const Name*, uint64_t>;

  void add(uint64_t size);
  void remove(uint64_t size);

  // This needs no Lock, since the first three members never change.
  Event definition() const;

  uint64_t index = 1;
  const TaskPath* parent = nullptr;
  Step step;
  uint64_t live_blocks = 0, live_bytes = 0;
  std::map<uint64_t, Blocks> by_size;
  std::map<Step, TaskPath> children;
};

// Returns the node for a thread's open tasks. The root stands for "outside any task".
TaskPath& task_path(const std::vector<Task>& stack);
const TaskPath& root_task_path();

}  // namespace collector
