// The part of the matcher that lists its calls for a pack, and says which tasks they belong to.
// pyittbind/trace/_export/pack_selection.py uses that to leave out what a selection does not need.
#include "matcher.h"

namespace reader {

void Matcher::log_and_match(Record record, std::string_view data) {
  record.order = is_begin(record) ? ++task_count_ : 0;
  log(record, data);
  match(record, data);
}

void Matcher::log(const Record& record, std::string_view data) {
  Record& call = batch.calls.emplace_back(record);
  call.data = batch.data.size();
  call.fields.length = data.size();
  batch.data += data;
}

void Matcher::log_time(uint32_t kind, uint32_t stream, int64_t time) {
  Record call;
  call.kind = kind, call.stream = stream, call.time = call.shown = time;
  if (logs()) log(call, {});
}

void Matcher::number_task(Iterator task, const Record& record) {
  const uint32_t number = task->row.path = is_begin(record) ? record.order : ++task_count_;
  if (task->home->nests) batch.kinships.push_back({number, number_of_outer(task), false});
  for (const TaskLink& link : {task->parent, task->host}) {
    if (!link.is_open()) continue;
    uint32_t& other = link.task()->row.path;
    if (!other) other = ++task_count_;  // It stands in for a span whose begin is missing.
    batch.kinships.push_back({number, other, false});
  }
}

// A task is about to leave its stack. If it is not the innermost, the next one moves up.
void Matcher::log_leaving(Iterator task) {
  const Iterator inner = std::next(task);
  if (!logs() || inner == task->home->tasks.end()) return;
  batch.kinships.push_back({inner->row.path, number_of_outer(task), false});
}

void Matcher::log_alias(uint32_t alias, uint32_t task) {
  if (logs() && alias) batch.kinships.push_back({alias, task, true});
}

uint32_t Matcher::number_of_outer(Iterator task) {
  OpenTasks& stack = *task->home;
  if (task != stack.tasks.begin()) return std::prev(task)->row.path;
  return stack.root ? stack.root : stack.root = ++task_count_;
}

}  // namespace reader
