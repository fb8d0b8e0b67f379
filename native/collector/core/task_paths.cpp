#include "core/task_paths.h"

#include <algorithm>

#include "base/lock.h"
#include "core/registry.h"

namespace collector {
namespace {

// Deeper tasks count towards their ancestor at this depth.
constexpr size_t kMaxPathDepth = 256;

}  // namespace

Event TaskPath::definition() const {
  auto [domain, name, address] = step;
  Event event(Kind::kPath, domain, name);
  event.fields.index = index;
  event.fields.value = parent ? parent->index : 0;
  event.fields.address = address;
  return event;
}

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
  static uint64_t count = 1;
  for (size_t depth = 0; depth < std::min(stack.size(), kMaxPathDepth); ++depth) {
    const Task& task = stack[depth];
    TaskPath::Step step{task.domain, lasting(task.name), task.address};
    TaskPath& child = path->children[step];
    if (!child.parent) child.index = ++count, child.parent = path, child.step = step;
    path = &child;
  }
  return *path;
}

const TaskPath& root_task_path() { return immortal<TaskPath>(); }

}  // namespace collector
