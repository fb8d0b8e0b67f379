// Nested and overlapped tasks, and the collector's own calls for beginning any kind of task.

#include <algorithm>

#include "collector_api.h"
#include "collector_probes.h"
#include "collector_steps.h"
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
                                       const NativeStack& stack, OutputSet to, bool is_late) {
  Event event = begin_event(task);
  event.is_late = is_late;
  event.set_other(parent);
  event.data = stack.bytes();
  return thread.send(event, to);
}

// `began` is 0 for now. An earlier time must not lie before the thread's latest record.
TaskRef push_task(Thread& thread, Task&& task, Id parent, uint64_t began = 0) {
  // The calls of functions that lead here lie within the same task, so this one belongs under them.
  if (task.within.began && !thread.stack.empty() && thread.stack.back().flow == task.within.began)
    task.within = {};
  bool has_room = thread.stack.size() < thread.stack.capacity() && thread.too_deep.empty();
  if (!has_room && !make_room(thread, task.domain)) return {};
  // A task that no output takes is put on the stack too, so that its end does not close another
  // task.
  if (OutputSet to = thread.outputs_for(task.domain)) {
    NativeStack stack(!began);
    task.began = began ? began : thread.clock.now();
    task.epoch = thread.known_epoch;
    bool is_written = put_short_begin(thread.short_cursor(to), task, parent);
    task.seen = is_written ? to : send_begin(thread, task, parent, stack, to, began);
  }
  TaskRef begun = task.seen ? TaskRef{task.began, thread.tid} : TaskRef{};
  thread.stack.push_back(std::move(task));
  return begun;
}

TaskRef push_task(Thread& thread, const CollectorBegin& call) {
  Task task;
  describe(task, call);
  return push_task(thread, std::move(task), call.parent);
}

// `at` is the time at which it is shown, or 0 for that of its record.
void push_entered(Thread& thread, const HeldTask& entered, uint64_t at = 0) {
  Task task;
  task.domain = entered.domain;
  task.name = entered.name;
  task.at = at;
  task.within = entered.within;
  task.flow = entered.within.began;
  push_task(thread, std::move(task), {}, entered.began);
}

void hold(Thread& thread, const Domain* domain, const Name* name, TaskRef within) {
  thread.clock.skip_to(within.began);
  thread.held.push_back({domain, name, thread.clock.now(), within});
  thread.close_fast_path();
}

// Returns the calling thread if it can hold one more task without writing those that it holds.
Thread* settled_thread() {
  Thread* thread = this_thread.depth ? nullptr : this_thread.thread;
  return thread && thread->known_epoch == epoch.load(std::memory_order_relaxed) ? thread : nullptr;
}

[[gnu::noinline]] void enter_on_general_path(const IttDomain* domain, IttString* name,
                                             uint64_t since, TaskRef within) {
  if (Thread* thread = since == PYITTBIND_HELD ? settled_thread() : nullptr)
    return guarded([&] { hold(*thread, domain_of(domain), name_of(name), within); });
  with_thread([&](Thread& thread) {
    if (since == PYITTBIND_HELD) return hold(thread, domain_of(domain), name_of(name), within);
    thread.clock.skip_to(within.began);
    const uint64_t began = since ? thread.clock.after(since) : 0;
    push_entered(thread, {domain_of(domain), name_of(name), began, within});
  });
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
void pop_task(Thread& thread, const Domain* domain, uint64_t at, uint32_t inner = 0,
              uint64_t flags = 0) {
  if (auto skipped = thread.too_deep.find(domain); skipped != thread.too_deep.end()) {
    if (--skipped->second == 0) thread.too_deep.erase(skipped);
    return;
  }
  std::vector<Task>& stack = thread.stack;
  auto task = std::find_if(stack.rbegin(), stack.rend(),
                           [&](const Task& open) { return open.domain == domain && !inner--; });
  if (task == stack.rend()) return;
  if (thread.tied && thread.tied != domain) {
    // Erasing the inner tasks leaves this one where it is.
    const size_t place = stack.rend() - task;
    auto is_tied = [&](const Task& open) { return open.domain == thread.tied; };
    for (auto left = std::count_if(stack.rbegin(), task, is_tied); left; --left)
      pop_task(thread, thread.tied, 0);
    task = stack.rend() - place;
  }
  if (OutputSet to = thread.outputs_with_begin(*task)) {
    Event event(Kind::kTaskEnd);
    event.time = thread.clock.now();
    event.fields.began = task->began;
    event.fields.at = at;
    event.fields.flags = flags;
    event.domain = domain;
    event.name = task->name;
    event.task = &*task;
    event.innermost = task == stack.rbegin() && !flags;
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

[[gnu::noinline]] void leave_on_general_path(const IttDomain* domain, uint64_t shortest_ns) {
  Thread* settled = this_thread.depth ? nullptr : this_thread.thread;
  if (settled && !settled->held.empty() && &settled->held.back().domain->handle == domain &&
      settled->clock.now() - settled->held.back().began < shortest_ns)
    return settled->held.pop_back();
  with_thread([&](Thread& thread) { pop_task(thread, domain_of(domain), 0); });
}

}  // namespace

void begin_held_tasks(Thread& thread) {
  for (const HeldTask& task : thread.held) push_entered(thread, task);
  thread.held.clear();
}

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
[[gnu::noinline, gnu::flatten]] TaskRef pyittbind_collector_begin_plain(const IttDomain* domain,
                                                                        IttString* name) {
  using namespace collector;
  Thread* thread = begin_on_fast_path(owner_of<Domain>(domain), owner_of<Name>(name));
  if (!thread) return begin_on_general_path(domain, name);
  return {thread->stack.back().began, thread->tid};
}

[[gnu::flatten]] void pyittbind_collector_enter(const IttDomain* domain, IttString* name,
                                                uint64_t since, TaskRef within) {
  using namespace collector;
  if (since || within.began || !begin_on_fast_path(owner_of<Domain>(domain), owner_of<Name>(name)))
    enter_on_general_path(domain, name, since, within);
}

void pyittbind_collector_leave(const IttDomain* domain, uint64_t shortest_ns) {
  using namespace collector;
  if (!end_on_fast_path(owner_of<Domain>(domain))) leave_on_general_path(domain, shortest_ns);
}

void pyittbind_collector_submit(const IttDomain* domain, IttString* name, uint64_t since) {
  using namespace collector;
  with_thread([&](Thread& thread) {
    push_entered(thread, {domain_of(domain), name_of(name), 0, {}}, since);
    pop_task(thread, domain_of(domain), 0);
  });
}

void pyittbind_collector_withdraw(const IttDomain* domain) {
  using namespace collector;
  with_thread(
      [&](Thread& thread) { pop_task(thread, domain_of(domain), 0, 0, packed::kWithdrawn); });
}

void pyittbind_collector_expect_end(const IttDomain* domain) {
  using namespace collector;
  with_thread([&](Thread& thread) {
    if (make_room(thread, domain_of(domain)))
      thread.stack.emplace_back().domain = domain_of(domain);
  });
}

void pyittbind_collector_end_task(const IttDomain* domain, uint32_t inner) {
  using namespace collector;
  if (!inner || (this_thread.thread && this_thread.thread->track)) return entry::task_end(domain);
  with_thread([&](Thread& thread) { pop_task(thread, domain_of(domain), 0, inner); });
}
