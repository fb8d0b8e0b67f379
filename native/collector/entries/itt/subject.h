// Finds the open task or span that metadata or a relation is about.
#pragma once

#include <optional>

#include "core/thread.h"

namespace collector {

class Subject {
 public:
  enum Reach { kOwnDomain, kAnyDomain };

  // Finds the task or span with this id. With a null id it finds the thread's innermost task of
  // this domain or, if there is none and `reach` allows it, of any domain.
  Subject(const Thread& thread, const Domain* domain, Id id, Reach reach = kAnyDomain);
  Subject() = default;

  explicit operator bool() const { return task_ || span_; }

  // Sends the event as belonging to that task, or to no task if none was found.
  void send(Thread& thread, Event& event) const;

 private:
  const Task* task_ = nullptr;
  std::optional<Span> span_;
};

}  // namespace collector
