#include "core/event.h"

#include <cstring>

namespace collector {
namespace {

template <class T>
T load(const void* source) {
  T value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

Event begin_of(Kind kind, const Task& task) {
  Event event(kind, task.domain, task.name);
  event.time = task.began;
  event.fields.at = task.at;
  event.fields.address = task.address;
  event.set_id(task.id);
  event.task = &task;
  return event;
}

}  // namespace

Event begin_event(const Task& task) { return begin_of(Kind::kTaskBegin, task); }

Event begin_event(const Span& span) {
  Event event = begin_of(Kind::kSpanBegin, span);
  event.fields.type = span.type;
  event.fields.began = span.began;
  event.set_track(span.track);
  event.span = &span;
  return event;
}

size_t number_size(uint64_t type) {
  constexpr size_t kSizes[] = {0, 8, 8, 4, 4, 2, 2, 4, 8};
  return type <= ITT_TYPE_DOUBLE ? kSizes[type] : 0;
}

Number Number::read(uint64_t type, const void* source) {
  switch (type) {
    case ITT_TYPE_U64:
      return {false, load<uint64_t>(source)};
    case ITT_TYPE_S64:
      return {false, load<int64_t>(source)};
    case ITT_TYPE_U32:
      return {false, load<uint32_t>(source)};
    case ITT_TYPE_S32:
      return {false, load<int32_t>(source)};
    case ITT_TYPE_U16:
      return {false, load<uint16_t>(source)};
    case ITT_TYPE_S16:
      return {false, load<int16_t>(source)};
    case ITT_TYPE_FLOAT:
      return {true, 0, load<float>(source)};
    default:
      return {true, 0, load<double>(source)};
  }
}

}  // namespace collector
