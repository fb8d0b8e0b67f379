#include "core/event.h"

namespace collector {
namespace {

Event event_about_task(Kind kind, const Task& task) {
  Event event(kind, task.domain, task.name);
  event.time = task.began;
  event.fields.at = task.at;
  event.fields.address = task.address;
  event.set_id(task.id);
  event.task = &task;
  return event;
}

void set_within(Event& event, const Task& task) {
  event.fields.within = task.within.began;
  event.fields.within_tid = task.within.tid;
}

}  // namespace

Event definition_of(const Name& name) {
  Event event(Kind::kName);
  event.fields.index = name.index;
  event.data = name.text;
  event.fields.name = name.file ? name.file->index : 0;
  event.fields.value = name.line;
  event.fields.type = name.is_library;
  return event;
}

Event definition_of(const Domain& domain) {
  Event event(Kind::kDomain);
  event.fields.index = domain.index;
  event.data = domain.text;
  event.domain = &domain;
  return event;
}

Event definition_of(const Track& track) {
  Event event(Kind::kTrack, nullptr, track.name);
  event.fields.index = track.index;
  event.fields.value = track.group ? track.group->index : 0;
  event.track = &track;
  return event;
}

Event begin_event(const Task& task) {
  Event event = event_about_task(Kind::kTaskBegin, task);
  set_within(event, task);
  return event;
}

Event begin_event(const Span& span) {
  Event event = event_about(Kind::kSpanBegin, span);
  set_within(event, span);
  if (span.continues) event.fields.flags = packed::kContinues;
  return event;
}

Event event_about(Kind kind, const Span& span) {
  Event event = event_about_task(kind, span);
  event.fields.type = span.type;
  event.fields.began = span.began;
  event.set_track(span.track);
  event.span = &span;
  return event;
}

}  // namespace collector
