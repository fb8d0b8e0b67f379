// Finds the open task that metadata or a relation speaks of.
#pragma once

#include <optional>

#include "core/thread.h"

namespace collector {

class Subject {
 public:
  enum Reach { kOwnDomain, kAnyDomain };

  // With a null id, the thread's innermost task: of this domain, or else within `reach`.
  Subject(const Thread& thread, const Domain* domain, Id id, Reach reach = kAnyDomain);
  Subject() = default;

  explicit operator bool() const { return task_ || span_; }

  // Sends the event as being about the task, or about none if none was found.
  void send(Thread& thread, Event& event) const;

 private:
  const Task* task_ = nullptr;
  std::optional<Span> span_;
};

}  // namespace collector
