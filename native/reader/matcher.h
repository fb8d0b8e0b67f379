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

class Matcher {
 public:
  explicit Matcher(const ScanOptions& options) : options_(options) {}

  void add(const Record& record, std::string_view data);
  // Reports a gap in a stream. Its open tasks become unfinished, since their ends may be in the
  // gap.
  void lose(uint32_t stream);
  // Makes the tasks that are still open at the end last until `time`, at least.
  void extend_to(int64_t time) { last_call_ = std::max(last_call_, time); }
  // Adds the tasks that are still open to the batch, marked as unfinished.
  void finish();
  void start_batch();
  // The `began` of the innermost task that the record's thread has open, or 0.
  uint64_t innermost(const Record& record) { return thread(record).innermost(); }
  void plan_flows(SortedTasks outliving, SortedTasks continued) {
    flow_lanes_.emplace(outliving, continued, options_.from);
  }

  BatchBuffer batch;
  ScanStatus status;

 private:
  using Iterator = OpenTasks::Iterator;
  struct SiteHash {
    size_t operator()(const Site& site) const noexcept {
      return site.name * 0x9e3779b97f4a7c15 + site.domain * 31 + site.kind;
    }
  };

  // Rare work is kept out of line, so that the code which runs for every task stays short.
  OpenTasks& thread(const Record& record) {
    if (!current_thread_ || record.stream != current_stream_) switch_thread(record);
    return *current_thread_;
  }
  [[gnu::noinline]] void switch_thread(const Record& record);
  OpenTasks& home_of_span(const Record& record);
  TaskLink find_span(uint64_t began);
  TaskLink find_nested(OpenTasks& stack, uint64_t began);
  void attach_and_pass(Record record, std::string_view data);
  void begin_span(const Record& record, std::string_view data);
  void begin(OpenTasks& open, const Record& record, std::string_view data);
  void describe(OpenTasks& open, Iterator task, const Record& record);
  void end(OpenTasks& open, const Record& record);
  Iterator recover(OpenTasks& open, const Record& end);
  void close(OpenTasks& open, Iterator task, int64_t end, bool visible);
  void emit(OpenTask& task, int64_t end);
  void abandon(OpenTasks& open, int64_t time);
  void pass(const Record& record, std::string_view data);
  void append(std::vector<Record>& rows, const Record& record, std::string_view data);
  uint32_t site_of(const Record& record);
  [[gnu::noinline]] const std::pair<const Site, uint32_t>& number_site(Site site);
  uint32_t path_number(uint32_t parent, uint32_t site);
  int64_t shifted(int64_t time) const { return bounded(time) + options_.offset; }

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
  OpenTasks* current_thread_ = nullptr;
  uint32_t current_stream_ = 0;
  int64_t last_call_ = 0;
  bool finishing_ = false;
  std::optional<FlowLanes> flow_lanes_;  // Only for a timeline.
  std::unordered_map<Site, uint32_t, SiteHash> sites_;
  // A small cache in front of `sites_`, which saves hashing for most tasks.
  const decltype(sites_)::value_type* recent_sites_[1024] = {};
  std::unordered_map<uint64_t, uint32_t> paths_;
  std::map<std::pair<uint64_t, uint64_t>, uint32_t> groups_;
};

// A file, a folder or a live stream.
class Source {
 public:
  virtual ~Source() = default;
  // Feeds the matcher until its batch is full. Returns false once nothing is left.
  virtual bool fill() = 0;
};

}  // namespace reader
