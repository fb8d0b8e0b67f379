#include "entries/itt/subject.h"

#include <algorithm>

#include "base/lock.h"
#include "core/spans.h"

namespace collector {

Subject::Subject(const Thread& thread, const Domain* domain, Id id, Reach reach) {
  if (thread.track && (span_ = find_span(track_key(domain, thread.track), id))) return;
  const std::vector<Task>& stack = thread.stack;
  auto task = std::find_if(stack.rbegin(), stack.rend(), [&](const Task& open) {
    return open.domain == domain && (!id || open.id == id);
  });
  if (task != stack.rend()) {
    task_ = &*task;
  } else if (id) {
    for (packed::SpanType type : {packed::kOverlapped, packed::kRegion, packed::kFrame})
      if ((span_ = find_span(span_key(type, domain, id)))) return;
  } else if (reach == kAnyDomain && !stack.empty()) {
    task_ = &stack.back();
  }
}

void Subject::send(Thread& thread, Event& event) const {
  OutputSet to = thread.outputs_for(event.domain);
  if (*this) {
    event.span = span_ ? &*span_ : nullptr;
    event.task = span_ ? event.span : task_;
    event.fields.began = event.task->began;
    event.fields.flags |= span_ ? packed::kOnSpan : packed::kOnTask;
    // The event goes to the outputs that have its task's begin, even during a pause.
    to = thread.outputs_with_begin(*event.task) & event.domain->outputs;
  }
  if (!to) return;
  if (span_) {
    // Another thread may have begun the span a moment ago, and this event's time must be later than
    // that.
    Lock lock;
    event.time = thread.clock.ordered_now();
  } else {
    event.time = thread.clock.now();
  }
  thread.send(event, to);
}

}  // namespace collector
