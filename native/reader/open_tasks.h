// The tasks that have begun and not ended, on one thread or track.
#pragma once

#include <list>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "rows.h"

namespace reader {

// The time that a task's children take. They may overlap, and may come in any order.
class Cover {
 public:
  void clear();
  // `from` and `to` bound the parent, as far as is known yet.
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

  // Nodes come from `spare` and go back there, so that a task costs no allocation.
  OpenTasks(List& spare, bool nesting) : nests(nesting), spare_(spare) {}

  Iterator insert(Iterator before);
  void erase(Iterator task);
  Iterator find(uint64_t began);

  const bool nests;
  List tasks;         // Outermost first.
  Cover outermost;    // The children of a task whose begin may turn out to be lost.
  size_t excess = 0;  // Begins ignored at the depth limit.
  int64_t last = 0;   // The time of the latest call.

 private:
  List& spare_;
  std::unordered_map<uint64_t, Iterator> index_;
};

}  // namespace reader
