// Nested and overlapped tasks, and the collector's own calls for beginning any kind of task.

#include <algorithm>

#include "collector_api.h"
#include "core/code_addresses.h"
#include "core/fast_path.h"
#include "core/spans.h"
#include "entries/itt/entries.h"

namespace collector {
namespace {

static_assert(+TASK_NESTED == packed::kTrackTask && +TASK_OVERLAPPED == packed::kOverlapped &&
              +TASK_REGION == packed::kRegion && +TASK_FRAME == packed::kFrame);

void describe(Task& task, const CollectorBegin& call) {
  task.domain = domain_of(call.domain);
  bool unnamed = call.function || (call.kind == TASK_FRAME && !call.name);
  task.name = unnamed ? nullptr : name_of(call.name, task.name_keeper);
  task.address = call.function ? address_to_record(call.function) : 0;
  task.at = to_nanoseconds(call.clock, call.timestamp);
  task.id = call.id;
  if (call.within.began) task.within = call.within;
}

[[gnu::noinline]] bool make_room(Thread& thread, const Domain* domain) {
  std::vector<Task>& stack = thread.stack;
  if (stack.size() >= packed::kMaxDepth || thread.too_deep.count(domain)) {
    thread.close_fast_path();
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

[[gnu::noinline]] OutputSet send_begin(Thread& thread, const Task& task, Id parent,
                                       const NativeStack& stack, OutputSet to) {
  Event event = begin_event(task);
  event.set_other(parent);
  event.data = stack.bytes();
  return thread.send(event, to);
}

TaskRef push_task(Thread& thread, const CollectorBegin& call) {
  Task task;
  describe(task, call);
  bool has_room = thread.stack.size() < thread.stack.capacity() && thread.too_deep.empty();
  if (!has_room && !make_room(thread, task.domain)) return {};
  // A task that no output takes is put on the stack too, so that its end does not close another
  // task.
  if (OutputSet to = thread.outputs_for(task.domain)) {
    NativeStack stack(true);
    task.began = thread.clock.now();
    task.epoch = thread.known_epoch;
    bool is_written = put_short_begin(thread.short_cursor(to), task, call.parent);
    task.seen = is_written ? to : send_begin(thread, task, call.parent, stack, to);
  }
  TaskRef begun = task.seen ? TaskRef{task.began, thread.tid} : TaskRef{};
  thread.stack.push_back(std::move(task));
  return begun;
}

TaskRef open_span(Thread& thread, const CollectorBegin& call) {
  Span span;
  describe(span, call);
  span.type = static_cast<packed::SpanType>(call.kind);
  span.track = thread.track;
  span.continues = call.continues && call.kind == TASK_OVERLAPPED && call.within.began;
  OutputSet to = thread.outputs_for(span.domain);
  return {begin_span(thread, std::move(span), call.parent, to), 0};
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

[[gnu::noinline, gnu::flatten]] TaskRef begin(const CollectorBegin& call) {
  TaskRef begun{};
  with_thread([&](Thread& thread) {
    // The task that this one lies within may have begun on another thread a moment ago.
    thread.clock.skip_to(call.within.began);
    bool is_span = call.kind != TASK_NESTED || thread.track;
    begun = is_span ? open_span(thread, call) : push_task(thread, call);
  });
  return begun;
}

// The struct is filled member by member, because GCC would first clear it with a slow string
// instruction if it had an initializer.
[[gnu::always_inline]] inline TaskRef begin(TaskKind kind, const IttDomain* domain,
                                            IttClockDomain* clock, uint64_t timestamp,
                                            const IttId& id, const IttId& parent, IttString* name,
                                            void* function = nullptr) {
  CollectorBegin call;
  call.kind = kind;
  call.continues = false;
  call.domain = domain;
  call.name = name;
  call.function = function;
  call.id = id;
  call.parent = parent;
  call.clock = clock;
  call.timestamp = timestamp;
  call.within = {};
  return begin(call);
}

[[gnu::noinline]] TaskRef begin_on_general_path(const IttDomain* domain, IttString* name) {
  return begin(TASK_NESTED, domain, nullptr, 0, {}, {}, name);
}

}  // namespace

namespace entry {

void task_begin(const IttDomain* domain, IttId id, IttId parent, IttString* name) {
  if (Id(id) || Id(parent)) return task_begin_ex(domain, nullptr, 0, id, parent, name);
  pyittbind_collector_begin_plain(domain, name);
}

[[gnu::noinline]] void task_begin_ex(const IttDomain* domain, IttClockDomain* clock,
                                     uint64_t timestamp, IttId id, IttId parent, IttString* name) {
  begin(TASK_NESTED, domain, clock, timestamp, id, parent, name);
}

void task_begin_fn(const IttDomain* domain, IttId id, IttId parent, void* function) {
  task_begin_fn_ex(domain, nullptr, 0, id, parent, function);
}

void task_begin_fn_ex(const IttDomain* domain, IttClockDomain* clock, uint64_t timestamp, IttId id,
                      IttId parent, void* function) {
  begin(TASK_NESTED, domain, clock, timestamp, id, parent, nullptr, function);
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
  begin(TASK_OVERLAPPED, domain, clock, timestamp, id, parent, name);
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

TaskRef pyittbind_collector_begin(const CollectorBegin* begin) {
  return begin && begin->kind <= TASK_FRAME ? collector::begin(*begin) : TaskRef{};
}

// This is not inlined into task_begin, so that the fast path does not hold the two ids, which would
// take four registers.
[[gnu::noinline]] TaskRef pyittbind_collector_begin_plain(const IttDomain* domain,
                                                          IttString* name) {
  using namespace collector;
  Thread* thread = begin_on_fast_path(owner_of<Domain>(domain), owner_of<Name>(name));
  if (!thread) return begin_on_general_path(domain, name);
  return {thread->stack.back().began, thread->tid};
}

void pyittbind_collector_end_task(const IttDomain* domain, uint32_t inner) {
  using namespace collector;
  if (!inner || (this_thread.thread && this_thread.thread->track)) return entry::task_end(domain);
  with_thread([&](Thread& thread) { pop_task(thread, domain_of(domain), 0, inner); });
}
