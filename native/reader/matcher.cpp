#include "matcher.h"

namespace reader {

using packed::Kind;

void Matcher::match(const Record& record, std::string_view data) {
  const packed::Fields& fields = record.fields;
  ++batch.records_read;
  if (fields.within || !held_begins_.empty()) {
    status.has_flows = 1;
    if (hold_back(record, data)) return;
  }
  if (fields.flags & packed::kTruncated) ++status.truncated;
  if (record.kind < static_cast<uint32_t>(Kind::kTaskBegin)) {
    return append(batch.records, record, data);
  }
  last_call_ = std::max(last_call_, record.time);
  if (is_span(record) && fields.type > packed::kEvent) return;
  if (options_.depth == Depth::kSkim &&
      (record.kind <= static_cast<uint32_t>(Kind::kTaskEnd) ||
       (record.is(Kind::kMetadata) && fields.flags & packed::kOnTask))) {
    const int64_t time =
        status.ring_start ? std::max(record.shown, status.ring_start) : record.shown;
    status.first = std::min(status.first, shifted(time));
    status.last = std::max(status.last, shifted(time));
    return;
  }

  switch (static_cast<Kind>(record.kind)) {
    case Kind::kTaskBegin:
      return begin(thread(record), record, data);
    case Kind::kTaskEnd:
      return end(thread(record), record);
    case Kind::kSpanBegin:
      return begin_span(record, data);
    case Kind::kSpanEnd:
      if (auto home = span_homes_.extract(fields.began)) return end(*home.mapped(), record);
      return end(home_of_span(record), record);
    case Kind::kSample:
      return take_sample(record);
    case Kind::kPulse:
      return take_pulse(record);
    case Kind::kGroup:
      groups_[{fields.id1, fields.id2}] = fields.name;
      break;
    case Kind::kMetadata:
    case Kind::kRelation:
      return attach_and_pass(record, data);
    default:
      break;
  }
  pass(record, data);
}

// Moves a record into the stream of the thread that it belongs to. If that thread has recorded
// nothing yet, the guest keeps to its own stream until its open tasks have ended.
void Matcher::add_guest(Record record, std::string_view data) {
  record.tid = static_cast<uint32_t>(record.fields.within_tid);
  auto host = streams_.find(record.tid);
  auto own = threads_.find(record.stream);
  if (host != streams_.end() && (own == threads_.end() || own->second.tasks.empty())) {
    record.stream = host->second;
  }
  logs() ? log_and_match(record, data) : match(record, data);
}

void Matcher::switch_thread(const Record& record) {
  auto [entry, added] = threads_.try_emplace(record.stream, spare_, true);
  if (added && !(record.fields.flags & packed::kGuest)) streams_[record.tid] = record.stream;
  current_thread_ = &entry->second;
  current_stream_ = record.stream;
}

OpenTasks& Matcher::home_of_span(const Record& record) {
  if (record.fields.type != packed::kTrackTask) return free_spans_;
  return tracks_.try_emplace(record.fields.track, spare_, true).first->second;
}

TaskLink Matcher::find_span(uint64_t began) {
  auto home = span_homes_.find(began);
  if (home == span_homes_.end()) return {};
  Iterator task = home->second->find(began);
  return task == home->second->tasks.end() ? TaskLink() : TaskLink(task);
}

TaskLink Matcher::find_nested(OpenTasks& stack, uint64_t began) {
  if (Iterator task = stack.find(began); task != stack.tasks.end()) return TaskLink(task);
  auto ghost = stack.ghosts.find(began);
  return ghost == stack.ghosts.end() ? TaskLink() : find_span(ghost->second.span);
}

void Matcher::attach_and_pass(Record record, std::string_view data) {
  packed::Fields& fields = record.fields;
  TaskLink owner;
  if (fields.flags & packed::kOnTask) {
    owner = find_nested(thread(record), fields.began);
  } else if (fields.flags & packed::kOnSpan) {
    owner = find_span(fields.began);
  }
  if (owner.is_set()) {
    fields.began = owner.task()->row.began;  // The two differ for a continued task.
    owner.task()->attach(record, data);
    attribute_call(owner.task()->row.path);
  }
  pass(record, data);
}

void Matcher::begin_span(const Record& record, std::string_view data) {
  OpenTasks& home = home_of_span(record);
  if (!span_homes_.try_emplace(identity(record), &home).second) return;
  if (!(record.fields.flags & packed::kContinues && continue_task(record))) {
    begin(home, record, data);
  }
}

void Matcher::begin(OpenTasks& open, const Record& record, std::string_view data) {
  open.last = record.time;
  const bool repeated = record.fields.flags & packed::kCarried;
  // A ring repeats a thread's begins from the outermost inwards. So a repeated begin that is not
  // newer than the innermost open task belongs to a task that we have already.
  if (repeated && !is_span(record) && identity(record) <= open.innermost()) return;
  if (open.nests && open.tasks.size() >= packed::kMaxDepth) {
    ++open.excess, ++status.too_deep;
    return;
  }
  Iterator task = open.nests ? open.insert(open.tasks.end()) : insert_span(identity(record));
  describe(open, task, record);
  if (repeated || record.time < status.ring_start) task->row.flags |= kBeganBefore;
  if (!data.empty()) task->attach(record, data);
  if (flow_lanes_) flow_lanes_->place(task, record);
}

void Matcher::describe(OpenTasks& open, Iterator task, const Record& record) {
  const packed::Fields& fields = record.fields;
  const uint32_t stand_in = std::exchange(task->stand_in, 0);
  Task& row = task->row = Task{};
  row.start = shifted(record.shown);
  if (status.ring_start && !fields.at && record.shown <= status.ring_start) {
    row.start = shifted(status.ring_start);
    row.flags |= kClipped;
  }
  if (fields.at || is_span(record)) row.flags |= kIrregular;
  if (fields.flags & kHidden) row.flags |= kHiddenTask;
  if (fields.flags & packed::kGuest) row.flags |= kGuestTask;
  row.began = task->key = identity(record);
  row.id1 = fields.id1, row.id2 = fields.id2;
  row.parent1 = fields.other1, row.parent2 = fields.other2;
  row.tid = record.tid;
  row.track = static_cast<uint32_t>(fields.track);
  row.site = site_of(record);

  const Task* parent = open.nests && task != open.tasks.begin() ? &std::prev(task)->row : nullptr;
  if (fields.within) {
    join_flow(task, record);
    if (task->parent.is_set() && task->parent.task()->home != &awaited_spans_) {
      parent = &task->parent.task()->row;
    }
  }
  if (parent) {
    row.outer = static_cast<uint32_t>(parent->began);
    row.flags |= parent->flags & kInFlow;
    row.depth =
        row.flags & kInFlow ? parent->depth + 1 : static_cast<uint32_t>(open.tasks.size() - 1);
  }
  if (options_.depth == Depth::kCallTree) {
    row.path = path_number(parent ? parent->path : 0, row.site);
  } else if (logs()) {
    number_task(task, record);
    log_alias(stand_in, row.path);
  }
  if (row.parent1 || row.parent2) {
    auto group = groups_.find({row.parent1, row.parent2});
    if (group != groups_.end()) row.group = group->second;
  }
}

void Matcher::end(OpenTasks& open, const Record& record) {
  open.last = record.time;
  const packed::Fields& fields = record.fields;
  Iterator task = open.tasks.end();
  if (fields.began) {
    if (end_ghost(open, fields.began)) return;
    task = open.find(fields.began);
  } else if (!(fields.flags & kBeginLost) && !is_span(record)) {
    if (open.excess) return void(--open.excess);
    if (!open.ghosts.empty() && end_ghost(open, open.innermost())) return;
    // A short end was written before the thread had guests.
    while (task != open.tasks.begin() && std::prev(task)->row.flags & kGuestTask) --task;
    task = task == open.tasks.begin() ? open.tasks.end() : std::prev(task);
  }
  if (task == open.tasks.end()) {
    if (!is_span(record) && !(fields.flags & kBeginLost)) return;
    task = recover(open, record);
  }
  attribute_call(task->row.path);
  if (fields.flags & packed::kWithdrawn) task->row.flags |= kHiddenTask;
  if (fields.at) {
    // An end at a time of the caller's choice may lie anywhere, so also after the parent's.
    task->row.flags |= kIrregular | (task->row.flags & kInFlow ? uint32_t{kOutlivesParent} : 0);
    if (flow_lanes_) flow_lanes_->withdraw(*task, shifted(record.time));
  }
  const bool visible = record.time >= status.ring_start;
  // A thread estimates its own times, so they can be a little off against one that the caller read.
  constexpr int64_t kEstimateErrorNs = 1000;
  const bool is_estimated = !fields.at || task->row.start == shifted(task->row.began);
  const int64_t earliest_end = task->row.start - (is_estimated ? kEstimateErrorNs : 0);
  if (visible && shifted(record.shown) < earliest_end) ++status.backwards;
  close(open, task, shifted(record.shown), visible);
}

bool Matcher::end_ghost(OpenTasks& open, uint64_t began) {
  auto ghost = open.ghosts.extract(began);
  if (ghost) attribute_call(ghost.mapped().path);
  return !ghost.empty();
}

// Makes up the begin of a task from its end. The task becomes the outermost, since its begin was
// lost before any of the other open tasks began.
Matcher::Iterator Matcher::recover(OpenTasks& open, const Record& end) {
  Record begin = end;
  begin.fields.at = end.fields.start;
  begin.shown = static_cast<int64_t>(end.fields.start ? end.fields.start : end.fields.began);
  Iterator task = open.nests ? open.insert(open.tasks.begin()) : insert_span(identity(begin));
  if (open.nests) task->stand_in = std::exchange(open.root, 0);
  describe(open, task, begin);
  task->row.flags |= kBeganBefore | kIrregular;
  if (open.nests) std::swap(task->children, open.outermost);
  return task;
}

void Matcher::close(OpenTasks& open, Iterator task, int64_t end, bool visible) {
  const int64_t start = task->row.start;
  end = std::max(start, end);
  if (open.nests) {
    if (Iterator inner = std::next(task); inner != open.tasks.end()) {
      // Each domain has its own nesting, so an inner task of another domain can outlive this one.
      task->children.add(inner->row.start, end, start, windows_);
      if (!(inner->row.flags & kOnFlowLane)) task->row.flags |= kIrregular;
      if (!inner->parent.is_set()) inner->row.flags |= kOutlivesParent;
      log_leaving(task);
    }
    if (task == open.tasks.begin()) {
      open.outermost.add(start, end, INT64_MIN, windows_);
    } else {
      OpenTask& outer = *std::prev(task);
      outer.children.add(start, end, outer.row.start, windows_);
    }
  }
  if (task->row.flags & kInFlow) leave_flow(*task, end);
  if (task->row.flags & kOnFlowLane) flow_lanes_->release(*task, end);
  if (visible) emit(*task, end);
  // The tasks that are open when the trace ends all last equally long, so none outlives another.
  task->generation += !finishing_;
  open.erase(task);
}

// Adds a piece of the task to the batch for each window that it overlaps.
void Matcher::emit(OpenTask& task, int64_t end) {
  const int64_t start = task.row.start;
  const Window* const first = windows_.after(start);
  for (const Window* window = first;
       window != windows_.end() && (end > window->from || start >= window->from); ++window) {
    if (window == first) task.children.finish(start, end, windows_);
    emit_piece(task, std::min(end, window->to), window, static_cast<size_t>(window - first));
  }
}

void Matcher::emit_piece(const OpenTask& task, int64_t end, const Window* window, size_t position) {
  const uint32_t order = batch.next_order();
  // The pieces after the first share their attachments, of which there may be one for each window.
  if (position < 2) first_attached_ = static_cast<uint32_t>(batch.attached.size());
  for (const auto& [record, data] : task.attachments) {
    if (position >= 2) break;
    // A viewer would join the pieces to each other if they all had the task's arrows.
    if (position && record.fields.flags & kToChild) continue;
    append(batch.attached, record, data);
    if (position && record.fields.flags & kFromParent) batch.attached.back().fields.value = 0;
  }
  Task& row = batch.tasks.emplace_back(task.row);
  if (row.start <= window->from) {
    row.flags |= row.start < window->from ? kClipped | kBeganBefore : kClipped;
    row.start = window->from;
  }
  row.duration = end - row.start;
  row.self = std::max<int64_t>(0, row.duration - task.children.total(window));
  row.order = order;
  row.first_attached = first_attached_;
  row.attached = static_cast<uint32_t>(batch.attached.size()) - first_attached_;
  status.first = std::min(status.first, row.start);
  status.last = std::max(status.last, end);
  if (row.flags & kHiddenTask && !logs()) batch.tasks.pop_back();
}

void Matcher::abandon(OpenTasks& open, int64_t time) {
  while (!open.tasks.empty()) {
    Iterator task = std::prev(open.tasks.end());
    task->row.flags |= kUnfinished;
    close(open, task, shifted(time), time >= status.ring_start);
  }
  open.excess = 0;
  open.ghosts.clear();
}

void Matcher::lose(uint32_t stream, std::optional<int64_t> time) {
  release_held();
  auto open = threads_.find(stream);
  if (!time) time = open == threads_.end() ? last_call_ : open->second.last;
  log_time(kLostKind, stream, *time);
  if (stream == sampling_.stream) close_samples(sampling_.last);
  if (open != threads_.end()) abandon(open->second, *time);
}

void Matcher::lose_all() {
  release_held();
  for (auto& [stream, open] : threads_) lose(stream);
  close_samples(sampling_.last);
}

// Returns the time at which the process was last known alive, and puts it into `status`.
int64_t Matcher::settle_last_alive() {
  // Where records are missing, so may be the ends of the tasks that seem open.
  const bool is_whole = !status.damaged && !status.overtaken && !status.error_number;
  // A sampler's pulses are on the process's own clock, and so are better than a guess.
  const bool has_better = life.evidence == Evidence::kWallClock && !samples_.empty();
  const int64_t time =
      std::max({last_call_, extended_to_, is_whole && !has_better ? life.until : 0});
  status.last_record = shifted(last_call_), status.last_alive = shifted(time);
  return time;
}

void Matcher::finish() {
  release_held();
  finishing_ = true;
  const int64_t end = settle_last_alive();
  log_time(kLastTimeKind, 0, end);
  if (logs()) batch.calls.back().fields.count = static_cast<uint64_t>(last_call_);
  for (auto& [stream, open] : threads_) abandon(open, end);
  for (auto& [track, open] : tracks_) abandon(open, end);
  abandon(free_spans_, end);
  span_homes_.clear();
  close_samples(end);
}

void Matcher::show_open() {
  release_held();
  const int64_t end = settle_last_alive();
  auto show = [&](const OpenTasks& open) {
    for (const OpenTask& task : open.tasks) {
      const Window* window = windows_.after(task.row.start);
      if (window == windows_.end() || task.row.flags & kHiddenTask) continue;
      emit_piece(task, std::max(task.row.start, shifted(end)), window, 0);
      batch.tasks.back().flags |= kUnfinished;
    }
  };
  for (const auto& [stream, open] : threads_) show(open);
  for (const auto& [track, open] : tracks_) show(open);
  show(free_spans_);
  for (const auto& [tid, sample] : samples_) close_sample(sample, end);
}

void Matcher::start_batch() {
  batch.clear();
  // Forget idle threads once there are many, since a live stream may see any number come and go.
  if (threads_.size() < 4096) return;
  current_thread_ = nullptr;
  for (auto thread = threads_.begin(); thread != threads_.end();) {
    const bool idle = thread->second.tasks.empty() && thread->second.ghosts.empty();
    thread = idle ? threads_.erase(thread) : std::next(thread);
  }
  for (auto stream = streams_.begin(); stream != streams_.end();) {
    stream = threads_.count(stream->second) ? std::next(stream) : streams_.erase(stream);
  }
}

// Adds a record that is not a begin or an end to the batch, if it lies in a window.
void Matcher::pass(const Record& record, std::string_view data) {
  const int64_t time = shifted(record.shown);
  const bool hidden = record.fields.flags & kHidden;
  if (record.time >= status.ring_start && windows_.hold(time) && !hidden) {
    const bool is_argument =
        record.is(Kind::kMetadata) && record.fields.flags & (packed::kOnTask | packed::kOnSpan);
    if (!is_argument || options_.depth >= Depth::kEvents) append(batch.records, record, data);
    status.first = std::min(status.first, time);
    status.last = std::max(status.last, time);
  } else if (record.is(Kind::kSync) && (record.fields.type <= packed::kRename || hidden)) {
    append(batch.records, record, data);
    batch.records.back().fields.flags |= kOutsideWindow;
  }
}

void Matcher::append(std::vector<Record>& rows, const Record& record, std::string_view data) {
  const uint32_t order = batch.next_order();
  Record& row = rows.emplace_back(record);
  row.shown = shifted(record.shown);
  row.order = order;
  row.data = batch.data.size();
  row.fields.length = data.size();
  batch.data += data;
}

uint32_t Matcher::site_of(const Record& record) {
  const packed::Fields& fields = record.fields;
  Site site{fields.name, fields.domain, is_span(record) ? static_cast<uint32_t>(fields.type) : 0,
            kByHandle};
  if (fields.flags & kBeginLost && !fields.name) {
    site.naming = kNameLost;
  } else if (!fields.name && fields.address) {
    site.name = fields.address, site.naming = kByAddress;
  }
  auto& recent = recent_sites_[(site.name ^ site.name >> 8) % std::size(recent_sites_)];
  if (!(recent.site == site)) recent = number_site(site);
  return recent.number;
}

Matcher::NumberedSite Matcher::number_site(Site site) {
  const size_t count = sites_.size();
  const uint32_t number = sites_.add(bytes_of(site));
  if (number == count) batch.sites.push_back(site);
  return {site, number};
}

uint32_t Matcher::path_number(uint32_t parent, uint32_t site) {
  auto [entry, added] =
      paths_.try_emplace(uint64_t{parent} << 32 | site, static_cast<uint32_t>(paths_.size() + 1));
  if (added) batch.paths.push_back({parent, site});
  return entry->second;
}

}  // namespace reader
