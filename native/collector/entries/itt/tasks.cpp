// Nested and overlapped tasks.

#include <algorithm>

#include "collector_api.h"
#include "core/code_addresses.h"
#include "core/fast_path.h"
#include "core/spans.h"
#include "entries/itt/entries.h"

namespace collector {
namespace {

// The arguments of a begin call. A task has either a name or a function.
struct Begin {
  const IttDomain* domain;
  const IttClockDomain* clock;
  uint64_t timestamp;
  Id id, parent;
  const IttString* name;
  const void* function;
};

Span described(const Thread& thread, const Begin& call, packed::SpanType type) {
  Span span;
  span.type = type;
  span.track = thread.track;
  span.domain = domain_of(call.domain);
  span.name = call.function ? nullptr : name_of(call.name);
  span.address = reinterpret_cast<uintptr_t>(call.function);
  span.at = to_nanoseconds(call.clock, call.timestamp);
  span.id = call.id;
  if (call.function) define_module_at(call.function);
  return span;
}

bool has_room(Thread& thread, const Domain* domain) {
  std::vector<Task>& stack = thread.stack;
  if (stack.size() >= packed::kMaxDepth || thread.too_deep.count(domain)) {
    if (thread.too_deep[domain]++ == 0 && active_outputs)
      warn("tasks nested more than 100,000 deep were not recorded; is a task_end missing?");
    return false;
  }
  // The fast path checks only the stack's capacity, so the capacity must never pass the depth
  // limit.
  if (stack.size() == stack.capacity())
    stack.reserve(std::min(2 * stack.size(), packed::kMaxDepth));
  return true;
}

void push_task(Thread& thread, Task task, Id parent) {
  if (!has_room(thread, task.domain)) return;
  // A task that no output takes is put on the stack too, so that its end does not close another
  // task.
  if (OutputSet to = thread.outputs_for(task.domain)) {
    NativeStack stack(true);
    task.began = thread.clock.now();
    task.epoch = thread.known_epoch;
    Event event = begin_event(task);
    event.set_other(parent);
    event.data = stack.bytes();
    task.seen = thread.send(event, to);
  }
  thread.stack.push_back(task);
}

// Ends the domain's innermost task, or the one that has `inner` more of the domain's tasks open
// inside it.
void pop_task(Thread& thread, const Domain* domain, uint64_t at, uint32_t inner = 0) {
  if (auto skipped = thread.too_deep.find(domain); skipped != thread.too_deep.end()) {
    if (--skipped->second == 0) thread.too_deep.erase(skipped);
    return;
  }
  std::vector<Task>& stack = thread.stack;
  auto task = std::find_if(stack.rbegin(), stack.rend(),
                           [&](const Task& open) { return open.domain == domain && !inner--; });
  if (task == stack.rend()) return;
  if (OutputSet to = thread.outputs_with_begin(*task)) {
    Event event(Kind::kTaskEnd);
    event.time = thread.clock.now();
    event.fields.began = task->began;
    event.fields.at = at;
    event.domain = domain;
    event.name = task->name;
    event.task = &*task;
    event.innermost = task == stack.rbegin();
    thread.send(event, to);
  }
  stack.erase(std::next(task).base());
}

[[gnu::noinline]] void begin_nested(const Begin& call) {
  with_thread([&](Thread& thread) {
    Span task = described(thread, call, packed::kTrackTask);
    if (thread.track) return begin_span(thread, task, call.parent, thread.outputs_for(task.domain));
    push_task(thread, task, call.parent);
  });
}

[[gnu::noinline]] void begin_on_general_path(const IttDomain* domain, const IttString* name) {
  begin_nested({domain, nullptr, 0, {}, {}, name, nullptr});
}

// This is kept apart from task_begin so that the fast path does not hold the two ids, which would
// take four registers.
[[gnu::noinline]] void begin_plain(const IttDomain* domain, const IttString* name) {
  if (!begin_on_fast_path(owner_of<Domain>(domain), owner_of<Name>(name)))
    begin_on_general_path(domain, name);
}

}  // namespace

namespace entry {

void task_begin(const IttDomain* domain, IttId id, IttId parent, IttString* name) {
  if (Id(id) || Id(parent)) return begin_nested({domain, nullptr, 0, id, parent, name, nullptr});
  begin_plain(domain, name);
}

void task_begin_ex(const IttDomain* domain, IttClockDomain* clock, uint64_t timestamp, IttId id,
                   IttId parent, IttString* name) {
  begin_nested({domain, clock, timestamp, id, parent, name, nullptr});
}

void task_begin_fn(const IttDomain* domain, IttId id, IttId parent, void* function) {
  task_begin_fn_ex(domain, nullptr, 0, id, parent, function);
}

void task_begin_fn_ex(const IttDomain* domain, IttClockDomain* clock, uint64_t timestamp, IttId id,
                      IttId parent, void* function) {
  begin_nested({domain, clock, timestamp, id, parent, nullptr, function});
}

void task_end(const IttDomain* domain) {
  if (!end_on_fast_path(owner_of<Domain>(domain))) task_end_ex(domain, nullptr, 0);
}

[[gnu::noinline]] void task_end_ex(const IttDomain* handle, IttClockDomain* clock,
                                   uint64_t timestamp) {
  with_thread([&](Thread& thread) {
    const Domain* domain = domain_of(handle);
    uint64_t at = to_nanoseconds(clock, timestamp);
    if (!thread.track) return pop_task(thread, domain, at);
    end_span(thread, track_key(domain, thread.track), at);
  });
}

void task_begin_overlapped(const IttDomain* domain, IttId id, IttId parent, IttString* name) {
  task_begin_overlapped_ex(domain, nullptr, 0, id, parent, name);
}

void task_begin_overlapped_ex(const IttDomain* domain, IttClockDomain* clock, uint64_t timestamp,
                              IttId id, IttId parent, IttString* name) {
  with_thread([&](Thread& thread) {
    Begin call{domain, clock, timestamp, id, parent, name, nullptr};
    Span span = described(thread, call, packed::kOverlapped);
    begin_span(thread, span, parent, thread.outputs_for(span.domain));
  });
}

void task_end_overlapped(const IttDomain* domain, IttId id) {
  task_end_overlapped_ex(domain, nullptr, 0, id);
}

void task_end_overlapped_ex(const IttDomain* domain, IttClockDomain* clock, uint64_t timestamp,
                            IttId id) {
  with_thread([&](Thread& thread) {
    SpanKey key = span_key(packed::kOverlapped, domain_of(domain), id);
    end_span(thread, key, to_nanoseconds(clock, timestamp));
  });
}

}  // namespace entry
}  // namespace collector

void pyittbind_collector_end_task(const IttDomain* domain, uint32_t inner) {
  using namespace collector;
  if (!inner || (this_thread.thread && this_thread.thread->track)) return entry::task_end(domain);
  with_thread([&](Thread& thread) { pop_task(thread, domain_of(domain), 0, inner); });
}
