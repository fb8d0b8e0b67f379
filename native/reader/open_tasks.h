// The tasks that have begun and not ended, on one thread or track.
#pragma once

#include <list>
#include <map>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "rows.h"

namespace reader {

// Measures how much of a task's time its children cover, which gives the task's self time. The
// children may overlap, and may be added in any order.
class Cover {
 public:
  void clear();
  // Only the time that is after `from`, the parent's start, and inside a window counts.
  void add(int64_t start, int64_t end, int64_t from, const Windows& windows);
  // For a child that may outlive its parent, these two take the place of `add`.
  void enter(int64_t start);
  void leave(int64_t end, int64_t from, const Windows& windows);
  // Call this once the parent's end, `to`, is known, and before `total`.
  void finish(int64_t from, int64_t to, const Windows& windows);
  int64_t total(const Window* window) const;

 private:
  void settle(int64_t from, int64_t to, const Windows& windows);

  std::vector<std::pair<int64_t, int64_t>> recent_;
  // The time that has been added up, for each window that has any, in the order of time.
  std::vector<std::pair<const Window*, int64_t>> settled_;
  int64_t settled_until_ = INT64_MIN;
  // How many children have entered and not left, and since when there has always been one.
  size_t entered_ = 0;
  int64_t entered_since_ = 0;
};

struct OpenTask;
class OpenTasks;

// Refers to a task, which may end at any time. The nodes of tasks are reused but never freed.
class TaskLink {
 public:
  using Iterator = std::list<OpenTask>::iterator;

  TaskLink() = default;
  explicit TaskLink(Iterator task);

  bool is_set() const { return generation_ != 0; }
  bool is_open() const;
  // Only while it `is_open`.
  Iterator task() const { return task_; }

 private:
  Iterator task_;
  uint64_t generation_ = 0;
};

struct OpenTask {
  struct Attachment {
    Record record;
    std::string data;
  };

  Task row;
  Cover children;
  std::vector<Attachment> attachments;
  bool indexed;
  uint64_t key;  // What its end gives as `began`. A continued task has that of its span.
  OpenTasks* home;
  uint64_t generation = 1;  // Grows each time that a task in this node ends.

  // These are set only with the flag kInFlow. `parent` is set if the stack does not give the
  // parent. `host` is the task whose thread this span began on, such as one that runs an event
  // loop.
  TaskLink parent, host;

  // With Depth::kCalls: the number that its children knew it by before its begin was found.
  uint32_t stand_in = 0;

  // These belong to FlowLanes.
  TaskLink drawn_under;
  int64_t free_from;  // From when on the place directly under this task is free.
  uint32_t arrows;

  void attach(const Record& record, std::string_view data);
};

inline TaskLink::TaskLink(Iterator task) : task_(task), generation_(task->generation) {}
inline bool TaskLink::is_open() const { return is_set() && task_->generation == generation_; }

class OpenTasks {
 public:
  using List = std::list<OpenTask>;
  using Iterator = List::iterator;

  // The list's nodes are taken from `spare` and returned to it, so a task needs no allocation.
  OpenTasks(List& spare, bool nesting) : nests(nesting), spare_(spare) {}

  Iterator insert(Iterator before);
  void erase(Iterator task);
  // Moves a task here from another list, and gives it a new key.
  void adopt(Iterator task, uint64_t key);
  Iterator find(uint64_t key);
  // The `began` of the innermost task or ghost, or 0.
  uint64_t innermost() const;

  const bool nests;
  List tasks;  // Outermost first.
  // A ghost is what a continued task leaves on its thread's stack: it only waits for an end record.
  struct Ghost {
    uint64_t span;  // The `began` of the span.
    uint32_t path;  // That of the task.
  };
  std::map<uint64_t, Ghost> ghosts;  // By the task's `began`.
  // The outermost tasks that have ended. If an end without a begin arrives, they were its children.
  Cover outermost;
  size_t excess = 0;  // How many begins were ignored for being deeper than the limit.
  int64_t last = 0;   // The time of the latest call.
  uint32_t root = 0;  // With Depth::kCalls: the number that the outermost tasks lie under.

 private:
  List& spare_;
  std::unordered_map<uint64_t, Iterator> index_;
};

}  // namespace reader
