// The tasks that have begun and not ended, on one thread or track.
#pragma once

#include <list>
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
  // Only the time between `from` and `to` counts. They are the parent's bounds as known so far.
  void add(int64_t start, int64_t end, int64_t from, int64_t to);
  int64_t total(int64_t from, int64_t to);

 private:
  std::vector<std::pair<int64_t, int64_t>> recent_;
  int64_t settled_ = 0, settled_until_ = INT64_MIN;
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

  void attach(const Record& record, std::string_view data);
};

class OpenTasks {
 public:
  using List = std::list<OpenTask>;
  using Iterator = List::iterator;

  // The list's nodes are taken from `spare` and returned to it, so a task needs no allocation.
  OpenTasks(List& spare, bool nesting) : nests(nesting), spare_(spare) {}

  Iterator insert(Iterator before);
  void erase(Iterator task);
  Iterator find(uint64_t began);

  const bool nests;
  List tasks;  // Outermost first.
  // The outermost tasks that have ended. If an end without a begin arrives, they were its children.
  Cover outermost;
  size_t excess = 0;  // How many begins were ignored for being deeper than the limit.
  int64_t last = 0;   // The time of the latest call.

 private:
  List& spare_;
  std::unordered_map<uint64_t, Iterator> index_;
};

}  // namespace reader
