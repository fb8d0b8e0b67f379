// Matches each begin with its end, and fills a batch with whole tasks and with all other records.
// Every source passes it records in the order of their calls.
//
// A span is a task that belongs to the process and not to a thread, such as a frame or a task on a
// track. A repeated begin is a copy that a ring writes so that an open task's begin is not lost.
//
// The methods that follow the flow of work, which docs/format.md describes, are in flow_links.cpp.
#pragma once

#include <map>
#include <optional>

#include "flow_lanes.h"
#include "key_table.h"
#include "open_tasks.h"

namespace reader {

// The `began` by which other records refer to the task of this begin.
inline uint64_t identity(const Record& begin) {
  return begin.fields.began ? begin.fields.began : static_cast<uint64_t>(begin.time);
}

inline bool is_definition(const Record& record) {
  return record.kind < static_cast<uint32_t>(packed::Kind::kThreadName);
}

inline bool is_span(const Record& record) {
  return record.is(packed::Kind::kSpanBegin) || record.is(packed::Kind::kSpanEnd);
}

inline bool is_begin(const Record& record) {
  return record.is(packed::Kind::kTaskBegin) || record.is(packed::Kind::kSpanBegin);
}

class Matcher {
 public:
  explicit Matcher(const ScanOptions& options)
      : options_(options), windows_(options.windows, options.window_count) {}

  void add(const Record& record, std::string_view data) {
    if (record.fields.flags & packed::kGuest) return add_guest(record, data);
    logs() ? log_and_match(record, data) : match(record, data);
  }
  // Reports a gap in a stream. Its open tasks become unfinished, since their ends may be in the
  // gap. They last until `time`, which by default is that of the stream's last begin or end.
  void lose(uint32_t stream, std::optional<int64_t> time = {});
  void lose_all();
  // Makes the tasks that are still open at the end last until `time`, at least.
  void extend_to(int64_t time) { extended_to_ = std::max(extended_to_, time); }
  // Notes that the process made a call at this time, which the matcher does not get.
  void note_call(int64_t time) { last_call_ = std::max(last_call_, time); }
  // Adds the tasks that are still open to the batch, marked as unfinished.
  void finish();
  // The same, and the samples that have not ended too, but they all stay open.
  void show_open();
  void start_batch();
  // The `began` of the innermost task that the record's thread has open, or 0.
  uint64_t innermost(const Record& record) { return thread(record).innermost(); }
  void plan_flows(SortedTasks outliving, SortedTasks continued) {
    flow_lanes_.emplace(outliving, continued, windows_);
  }
  const KeyTable& sites() const { return sites_; }

  BatchBuffer batch;
  ScanStatus status;
  Life life;

 private:
  using Iterator = OpenTasks::Iterator;
  struct NumberedSite {
    Site site{0, 0, UINT32_MAX, 0};
    uint32_t number = 0;
  };

  // Rare work is kept out of line, so that the code which runs for every task stays short.
  OpenTasks& thread(const Record& record) {
    if (!current_thread_ || record.stream != current_stream_) switch_thread(record);
    return *current_thread_;
  }
  void match(const Record& record, std::string_view data);
  [[gnu::noinline]] void add_guest(Record record, std::string_view data);
  [[gnu::noinline]] void switch_thread(const Record& record);
  OpenTasks& home_of_span(const Record& record);
  TaskLink find_span(uint64_t began);
  TaskLink find_nested(OpenTasks& stack, uint64_t began);
  void attach_and_pass(Record record, std::string_view data);
  void begin_span(const Record& record, std::string_view data);
  void begin(OpenTasks& open, const Record& record, std::string_view data);
  void describe(OpenTasks& open, Iterator task, const Record& record);
  void end(OpenTasks& open, const Record& record);
  bool end_ghost(OpenTasks& open, uint64_t began);
  Iterator recover(OpenTasks& open, const Record& end);
  void close(OpenTasks& open, Iterator task, int64_t end, bool visible);
  void emit(OpenTask& task, int64_t end);
  void emit_piece(const OpenTask& task, int64_t end, const Window* window, size_t position);
  void abandon(OpenTasks& open, int64_t time);
  int64_t settle_last_alive();
  void pass(const Record& record, std::string_view data);
  void append(std::vector<Record>& rows, const Record& record, std::string_view data);
  uint32_t site_of(const Record& record);
  [[gnu::noinline]] NumberedSite number_site(Site site);
  uint32_t path_number(uint32_t parent, uint32_t site);
  int64_t shifted(int64_t time) const { return bounded(time) + options_.offset; }

  // In call_log.cpp. They are used only with Depth::kCalls.
  bool logs() const { return options_.depth == Depth::kCalls; }
  [[gnu::noinline]] void log_and_match(Record record, std::string_view data);
  void log(const Record& record, std::string_view data);
  void log_time(uint32_t kind, uint32_t stream, int64_t time);
  // Notes that the latest call belongs to the task of this number.
  void attribute_call(uint32_t task) {
    if (logs()) batch.calls.back().order = task;
  }
  [[gnu::noinline]] void number_task(Iterator task, const Record& record);
  void log_leaving(Iterator task);
  void log_alias(uint32_t alias, uint32_t task);
  uint32_t number_of_outer(Iterator task);

  // In samples.cpp.
  void take_pulse(const Record& pulse);
  void take_sample(const Record& record);
  void close_sample(const Record& sample, int64_t time);
  void close_samples(int64_t time);

  // In flow_links.cpp.
  bool hold_back(const Record& record, std::string_view data);
  void release_held();
  TaskLink find_within(const Record& record);
  void join_flow(Iterator task, const Record& record);
  bool continue_task(const Record& span);
  Iterator insert_span(uint64_t began);
  void leave_flow(OpenTask& task, int64_t end);
  void uncover(const TaskLink& link, int64_t end);

  const ScanOptions options_;
  const Windows windows_;
  OpenTasks::List spare_;
  std::unordered_map<uint32_t, OpenTasks> threads_;
  std::unordered_map<uint64_t, uint32_t> streams_;  // The latest stream of each thread id.
  std::unordered_map<uint64_t, OpenTasks> tracks_;
  // The spans that are on no track, and so do not nest.
  OpenTasks free_spans_{spare_, false};
  // Stand-ins for spans whose begin a ring has overwritten, and which children have referred to.
  OpenTasks awaited_spans_{spare_, false};
  std::vector<OpenTask::Attachment> held_begins_;
  // The list that holds each open span, by its `began`.
  std::unordered_map<uint64_t, OpenTasks*> span_homes_;
  std::map<uint32_t, Record> samples_;  // Each thread's latest, by its id.
  struct {
    uint32_t stream = 0;
    int64_t last = 0;
    uint64_t period = 0, watchers = 0;
    int64_t lost_until = 0;  // No sample may start before this.
  } sampling_;
  OpenTasks* current_thread_ = nullptr;
  uint32_t current_stream_ = 0;
  int64_t last_call_ = 0, extended_to_ = 0;
  uint32_t task_count_ = 0;      // Only for Depth::kCalls.
  uint32_t first_attached_ = 0;  // Of the latest piece of a task.
  bool finishing_ = false;
  std::optional<FlowLanes> flow_lanes_;  // Only for a timeline.
  KeyTable sites_{sizeof(Site)};
  // A small cache in front of `sites_`, which saves hashing for most tasks.
  NumberedSite recent_sites_[1024];
  std::unordered_map<uint64_t, uint32_t> paths_;
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> groups_;
};

// A file, a folder or a live stream.
class Source {
 public:
  virtual ~Source() = default;
  // Feeds the matcher until its batch is full. Returns false once nothing is left.
  virtual bool fill() = 0;
  // For a source that reads no file itself. `bytes` must stay in memory until `fill` returns false.
  virtual void feed(std::string_view) {}
  virtual void finish(Matcher& matcher) { matcher.finish(); }
};

}  // namespace reader
