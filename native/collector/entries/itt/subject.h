// Finds the open task or span that metadata or a relation is about.
#pragma once

#include <optional>

#include "core/thread.h"

namespace collector {

// Returns the thread's innermost task that has this domain, and this id if one is given.
inline const Task* find_task(const Thread& thread, const Domain* domain, Id id) {
  for (auto open = thread.stack.rbegin(); open != thread.stack.rend(); ++open)
    if (open->domain == domain && (!id || open->id == id)) return &*open;
  return nullptr;
}

class Subject {
 public:
  enum Reach { kOwnDomain, kAnyDomain };

  // Finds the task or span with this id. With a null id it finds the thread's innermost task of
  // this domain or, if there is none and `reach` allows it, of any domain.
  Subject(Thread& thread, const Domain* domain, Id id, Reach reach = kAnyDomain);
  Subject() = default;

  explicit operator bool() const { return task_ || span_; }

  // Sends the event as belonging to that task, or to no task if none was found.
  void send(Thread& thread, Event& event) const;

 private:
  const Task* task_ = nullptr;
  std::optional<Span> span_;
  // The time for an event about the span. Another thread may end the span at any moment after it.
  uint64_t span_time_ = 0;
};

}  // namespace collector
