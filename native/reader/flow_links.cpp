// The part of the matcher that ties a task to its parent in the flow of work, where the thread's
// stack does not show that parent.
#include "matcher.h"

namespace reader {

using packed::Kind;

namespace {

TaskLink cover(OpenTasks::Iterator outer, const OpenTask& inner) {
  outer->children.enter(inner.row.start);
  return TaskLink(outer);
}

// Keeps what the stack says about two neighbours, before one of them leaves it.
void tie(OpenTasks::Iterator outer, OpenTask& inner) {
  TaskLink& link = inner.parent.is_set() ? inner.host : inner.parent;
  if (!link.is_set()) link = cover(outer, inner);
}

}  // namespace

// A ring repeats a thread's tasks and the spans separately, so a child may come before its parent.
// Such begins are held back until the last of them, and then taken in their original order.
bool Matcher::hold_back(const Record& record, std::string_view data) {
  if (is_definition(record)) return false;
  const bool is_begin = record.is(Kind::kTaskBegin) ||
                        (record.is(Kind::kSpanBegin) && record.fields.type <= packed::kEvent);
  const bool holds =
      is_begin && record.fields.flags & packed::kCarried && options_.depth != Depth::kSkim;
  if (!holds || held_begins_.size() == packed::kMaxDepth) release_held();
  if (holds) held_begins_.push_back({record, std::string(data)});
  return holds;
}

void Matcher::release_held() {
  if (held_begins_.empty()) return;
  std::stable_sort(held_begins_.begin(), held_begins_.end(), [](auto& one, auto& other) {
    return identity(one.record) < identity(other.record);
  });
  for (const auto& [record, data] : held_begins_) {
    last_call_ = std::max(last_call_, record.time);
    is_span(record) ? begin_span(record, data) : begin(thread(record), record, data);
  }
  held_begins_.clear();
}

TaskLink Matcher::find_within(const Record& record) {
  const packed::Fields& fields = record.fields;
  if (!fields.within_tid) return find_span(fields.within);
  auto stream = streams_.find(fields.within_tid);
  if (stream == streams_.end()) return {};
  return find_nested(threads_.at(stream->second), fields.within);
}

void Matcher::join_flow(Iterator task, const Record& record) {
  const packed::Fields& fields = record.fields;
  task->row.flags |= kInFlow;
  TaskLink parent = find_within(record);
  if (parent.is_set() && parent.task() != task) {
    task->parent = cover(parent.task(), *task);
  } else if (!fields.within_tid && fields.within <= static_cast<uint64_t>(status.ring_start)) {
    // The parent may yet turn up, as a repeated begin or as an end. Its self time needs this child.
    Iterator awaited = awaited_spans_.find(fields.within);
    if (awaited == awaited_spans_.tasks.end()) {
      awaited = awaited_spans_.insert(awaited);
      awaited->key = fields.within;
      awaited->row = Task{};
      awaited->row.start = shifted(status.ring_start);
    }
    task->parent = cover(awaited, *task);
  }
  // A span's time is not the self time of the task that runs its event loop either, even if the
  // tasks between them have ended. A repeated begin does not say which thread that was.
  if (task->home == &free_spans_ && !(fields.flags & packed::kCarried)) {
    OpenTasks::List& stack = thread(record).tasks;
    if (!stack.empty()) task->host = cover(std::prev(stack.end()), *task);
  }
}

// Moves the nested task `span.within` from its thread's stack to the spans. Returns false if that
// task is missing, and the span must stand for itself.
bool Matcher::continue_task(const Record& span) {
  const TaskLink found = span.fields.within_tid ? find_within(span) : TaskLink();
  if (!found.is_set() || !found.task()->home->nests || span.fields.type != packed::kOverlapped) {
    return false;
  }
  const Iterator task = found.task();
  OpenTasks& stack = *task->home;
  if (task != stack.tasks.begin()) tie(std::prev(task), *task);
  Iterator inner = std::next(task);
  if (inner != stack.tasks.end()) tie(task, *inner);
  for (; inner != stack.tasks.end() && !(inner->row.flags & kInFlow); ++inner) {
    inner->row.flags |= kInFlow;
  }
  stack.ghosts[task->key] = identity(span);
  free_spans_.adopt(task, identity(span));

  // It keeps its path in the call tree, since children that have ended are there already.
  Task& row = task->row;
  row.site = site_of(span);
  row.flags |= kInFlow | kContinued | kIrregular;
  if (!row.id1 && !row.id2) row.id1 = span.fields.id1, row.id2 = span.fields.id2;
  return true;
}

Matcher::Iterator Matcher::insert_span(uint64_t began) {
  Iterator awaited = awaited_spans_.find(began);
  if (awaited == awaited_spans_.tasks.end()) return free_spans_.insert(free_spans_.tasks.end());
  free_spans_.adopt(awaited, began);
  return awaited;
}

void Matcher::leave_flow(OpenTask& task, int64_t end) {
  // A task that was open at a gap in its stream is drawn without an end.
  const bool never_ends = task.row.flags & kUnfinished && !finishing_;
  if (task.parent.is_set() && (!task.parent.is_open() || never_ends)) {
    task.row.flags |= kOutlivesParent;
  }
  uncover(std::exchange(task.parent, {}), end);
  uncover(std::exchange(task.host, {}), end);
}

void Matcher::uncover(const TaskLink& link, int64_t end) {
  if (!link.is_open() || finishing_) return;
  const Iterator outer = link.task();
  const int64_t from = std::max(outer->row.start, options_.from);
  // A cover cannot take time from before what it has added up, so tell it of the child on the
  // stack, which may stay open for any number of these.
  if (outer->home->nests && std::next(outer) != outer->home->tasks.end()) {
    const Task& inner = std::next(outer)->row;
    if (!(inner.flags & kIrregular)) outer->children.add(inner.start, end, from, options_.to);
  }
  outer->children.leave(end, from, options_.to);
}

}  // namespace reader
