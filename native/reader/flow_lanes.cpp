#include "flow_lanes.h"

namespace reader {
namespace {

// A server's main task is the parent of every request, and that many arrows would be unreadable.
constexpr uint32_t kArrowsPerParent = 32;
constexpr int64_t kTaken = INT64_MAX;

TaskLink parent_of(OpenTasks::Iterator task) {
  // A stand-in for a span that a ring has overwritten has no `began`, and is not drawn.
  if (task->parent.is_set() && task->parent.task()->row.began) return task->parent;
  const OpenTasks& home = *task->home;
  return home.nests && task != home.tasks.begin() ? TaskLink(std::prev(task)) : TaskLink();
}

}  // namespace

void FlowLanes::place(OpenTasks::Iterator task, const Record& begin) {
  Task& row = task->row;
  task->arrows = 0;
  const bool nested = begin.is(packed::Kind::kTaskBegin);
  if (begin.fields.at || row.track || !(nested || begin.fields.type == packed::kOverlapped)) return;

  const TaskLink link = parent_of(task);
  OpenTask* parent = link.is_set() ? &*link.task() : nullptr;
  const bool parent_has_lane = parent && parent->row.flags & kOnFlowLane;
  if (nested && !parent_has_lane && !continued_.has(row)) {
    // It stays on its thread's lane if nothing lies above it there, or else its parent does.
    if (task == task->home->tasks.begin()) {
      if (parent) join(*parent, *task);
      row.depth = 0;
      return;
    }
    if (parent == &*std::prev(task) && !outliving_.has(row)) return;
  }

  if (parent_has_lane && parent->free_from <= row.start && !outliving_.has(row)) {
    parent->free_from = kTaken;
    task->drawn_under = link;
    row.track = parent->row.track;
  } else {
    if (parent) join(*parent, *task);
    task->drawn_under = {};
    row.track = take_lane(row.start);
    row.depth = 0;
  }
  task->free_from = row.start;
  row.flags |= kOnFlowLane;
  ++open_counts_[row.track];
}

// Takes the lowest free lane. Only a begin that a ring repeats can start before a lane was freed.
uint32_t FlowLanes::take_lane(int64_t start) {
  for (auto [lane, since] : free_since_) {
    if (since > start) continue;
    free_since_.erase(lane);
    return lane;
  }
  open_counts_.push_back(0);
  return static_cast<uint32_t>(open_counts_.size() - 1);
}

void FlowLanes::release(OpenTask& task, int64_t end) {
  // The earlier scan can have missed this if the file has grown since.
  if (task.drawn_under.is_set() && !task.drawn_under.is_open()) return withdraw(task, end);
  task.row.flags &= ~uint32_t{kIrregular};
  // An unfinished task is drawn without an end, so its place never becomes free.
  if (!(task.row.flags & kUnfinished)) vacate(task, end);
}

void FlowLanes::withdraw(OpenTask& task, int64_t now) {
  if (!(task.row.flags & kOnFlowLane)) return;
  vacate(task, now);
  task.row.flags = (task.row.flags & ~uint32_t{kOnFlowLane}) | kIrregular;
  task.row.track = 0;
}

void FlowLanes::vacate(OpenTask& task, int64_t end) {
  if (task.drawn_under.is_open()) task.drawn_under.task()->free_from = end;
  if (!--open_counts_[task.row.track]) free_since_[task.row.track] = end;
}

void FlowLanes::join(OpenTask& parent, OpenTask& child) {
  Record relation;
  relation.become(packed::Kind::kRelation);
  if (parent.arrows < kArrowsPerParent && windows_.hold(child.row.start)) {
    ++parent.arrows;
    relation.fields.value = ++last_arrow_;
    relation.fields.flags = kToChild;
    parent.attach(relation, {});
  }
  relation.fields.flags = kFromParent;
  relation.fields.index = parent.row.site;
  child.attach(relation, {});
}

}  // namespace reader
