// Finds the definitions that a stream of the packed format must get before an event. So a stream
// defines only what it uses, and a ring overwrites the definitions together with the events.
#pragma once

#include <set>
#include <unordered_set>
#include <vector>

#include "core/event.h"

namespace collector {

// A set of small numbers, with a bit for each.
class NumberSet {
 public:
  bool has(uint64_t number) const {
    return number / 64 < size_ && words_[number / 64] >> number % 64 & 1;
  }
  // Returns whether the number is new.
  bool add(uint64_t number);
  void clear();

 private:
  size_t size_ = 0;
  std::vector<uint64_t> words_;
  // The words that are not zero. A process may have millions of names, and a chunk only a few.
  std::vector<size_t> used_;
};

// What one stream has defined so far.
class Definitions {
 public:
  // `name` may be null. The answer for a passing name is always false.
  bool has(const Domain* domain, const Name* name) const {
    return domains_.has(domain->index) && (!name || names_.has(name->index));
  }

  // A quick test, which may return false although nothing is missing.
  bool suffice_for(const Event& event) const;

  // Appends to `records` the definitions that the event still needs, and then the event. From now
  // on they count as defined.
  void append(const Event& event, std::vector<Event>& records);

  void forget();

 private:
  void append_name(const Name* name, uint64_t time, std::vector<Event>& records);
  void append_module(uint64_t address, uint64_t time, std::vector<Event>& records);
  void append_path(const TaskPath* path, uint64_t time, std::vector<Event>& records);
  void append_stack(const std::vector<StackFrame>& frames, uint64_t time,
                    std::vector<Event>& records);

  NumberSet domains_, names_, tracks_, paths_;
  std::set<uint64_t> modules_;
  std::unordered_set<uint64_t> stacks_;
  // The indexes of recent passing names. One that has dropped out is simply defined again.
  uint64_t passing_names_[32] = {};
};

}  // namespace collector
