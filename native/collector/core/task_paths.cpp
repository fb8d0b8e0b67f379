#include "core/task_paths.h"

#include <algorithm>

#include "base/lock.h"
#include "core/registry.h"

namespace collector {
namespace {

// Deeper tasks count towards their ancestor at this depth.
constexpr size_t kMaxPathDepth = 256;

void define(TaskPath& path, uint64_t parent, const Task& task) {
  static uint64_t count;
  Event definition(Kind::kPath, task.domain, task.name);
  definition.fields.index = path.index = ++count;
  definition.fields.value = parent;
  definition.fields.address = task.address;
  add_definition(definition);
}

}  // namespace

void TaskPath::add(uint64_t size) {
  ++live_blocks;
  live_bytes += size;
  Blocks& blocks = by_size[size];
  blocks.peak = std::max(blocks.peak, ++blocks.live);
}

void TaskPath::remove(uint64_t size) {
  --live_blocks;
  live_bytes -= size;
  --by_size[size].live;
}

TaskPath& task_path(const std::vector<Task>& stack) {
  TaskPath* path = &immortal<TaskPath>();
  if (!path->index) define(*path, 0, Task());
  for (size_t depth = 0; depth < std::min(stack.size(), kMaxPathDepth); ++depth) {
    const Task& task = stack[depth];
    TaskPath& child = path->children[{task.domain, task.name, task.address}];
    if (!child.index) define(child, path->index, task);
    path = &child;
  }
  return *path;
}

const TaskPath& root_task_path() { return immortal<TaskPath>(); }

}  // namespace collector
