#include "entries/itt/subject.h"

#include "core/spans.h"

namespace collector {

Subject::Subject(Thread& thread, const Domain* domain, Id id, Reach reach) {
  if (thread.track && (span_ = find_span(thread, track_key(domain, thread.track), id, span_time_)))
    return;
  if ((task_ = find_task(thread, domain, id))) return;
  if (id) {
    span_ = find_span(thread, id_key(domain, id), id, span_time_);
  } else if (reach == kAnyDomain && !thread.stack.empty()) {
    task_ = &thread.stack.back();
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
  event.time = span_ ? span_time_ : thread.clock.now();
  thread.send(event, to);
}

}  // namespace collector
