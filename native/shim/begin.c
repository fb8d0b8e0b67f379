/* Begins tasks and other blocks: adds them to the table, and then tells the collector. */
#include "itt_calls.h"
#include "open_tasks.h"
#include "warning.h"

static const IttId NO_ID;

uint64_t pyittbind_generate_id(void) {
  static uint64_t latest;
  return __atomic_add_fetch(&latest, 1, __ATOMIC_RELAXED);
}

static IttId generated_id(void) {
  return (IttId){PYITTBIND_GENERATED_ID, pyittbind_generate_id(), 0};
}

static void send_frame(const IttTable* table, const CollectorBegin* call) {
  IttId id = call->id;
  /* Only our collector names frames. VTune shows them by their domain, and needs no id. */
  if (own_collector.active && call->name)
    ITT_CALL(table, metadata_str_add, call->domain, id, NULL, call->name->text, 0);
  const int sends_id = own_collector.active || id.d1 != PYITTBIND_GENERATED_ID;
  ITT_CALL(table, frame_begin_v3, call->domain, sends_id ? &id : NULL);
}

TaskRef pyittbind_send_begin(const CollectorBegin* call) {
  if (own_collector.begin) return own_collector.begin(call);
  const IttTable* table = &bound_table;
  if (call->kind != TASK_FRAME && call->id.d1 == PYITTBIND_GENERATED_ID && !own_collector.active)
    ITT_CALL(table, id_create, call->domain, call->id);
  if (call->kind == TASK_FRAME) {
    send_frame(table, call);
  } else if (call->kind == TASK_REGION) {
    ITT_CALL(table, region_begin, call->domain, call->id, call->parent, call->name);
  } else if (call->kind == TASK_OVERLAPPED) {
    ITT_CALL_AT(table, task_begin_overlapped, call->domain, call->clock, call->timestamp, call->id,
                call->parent, call->name);
  } else if (call->function) {
    ITT_CALL_AT(table, task_begin_fn, call->domain, call->clock, call->timestamp, call->id,
                call->parent, call->function);
  } else {
    ITT_CALL_AT(table, task_begin, call->domain, call->clock, call->timestamp, call->id,
                call->parent, call->name);
  }
  return (TaskRef){0, 0};
}

static void send_and_remember(const CollectorBegin* call, TaskHandle handle) {
  const TaskRef ref = pyittbind_send_begin(call);
  ThreadTasks* thread = this_thread();
  lock_stack(thread);
  Task* task = open_task(handle);
  if (task) task->ref = ref;
  unlock_stack(thread);
}

/* A nested task whose begin the collector cannot take must get no end, which would close another.
 */
static int can_send(const Beginning* beginning) {
  if (!(beginning->flags & BEGIN_SEND)) return 0;
  if (beginning->kind == TASK_EVENT) return 1;
  if (!itt_domain_on(beginning->domain)) return 0;
  if (beginning->kind != TASK_NESTED) return 1;
  return beginning->function ? !!bound_table.task_begin_fn : !!bound_table.task_begin;
}

/* Says which recorded task the new one lies within, where the thread's stack does not say it. */
static void set_within(CollectorBegin* call, Task* direct, const ThreadTasks* thread) {
  const Task* parent = direct;
  while (parent && !(parent->sent && (parent->ref.began || !own_collector.begin)))
    parent = open_task(parent->parent);
  /* Any number of unrecorded tasks may be open, and the next walk must not pass them all again. */
  if (parent != direct) direct->parent = parent ? parent->handle : 0;
  if (!parent || (call->kind == TASK_NESTED && parent == thread->top)) return;
  call->within = parent->ref;
  /* Other collectors and SEA's format know a parent only by its id. */
  if (!has_id(call->parent) && parent->id.d1 == PYITTBIND_GENERATED_ID) call->parent = parent->id;
}

const volatile uint32_t* pyittbind_flow_count(void) { return &open_flows; }

TaskRef pyittbind_find_within(const Place* place, uintptr_t own_runner) {
  const ThreadTasks* thread = this_thread();
  CollectorBegin call = {.kind = TASK_NESTED};
  lock_table();
  Task* around = current_task(place, thread, innermost_flow(place, thread));
  while (around && around->key == own_runner && around->owner > OWNED_BY_DECORATOR)
    around = open_task(around->parent);
  set_within(&call, around, thread);
  unlock_table();
  return call.within;
}

static void warn_of_no_room(ThreadTasks* thread, TaskKind kind) {
  if (kind != TASK_NESTED) {
    WARN_ONCE("over %d tasks, regions and frames are open; later ones are not recorded",
              MOST_BY_ID);
    return;
  }
  WARN_ONCE("a thread has %u open tasks; deeper ones are not recorded", thread->depth);
}

void pyittbind_begin(const Place* place, Beginning* beginning) {
  ThreadTasks* thread = this_thread();
  if (is_untidy(thread)) tidy(thread);
  CollectorBegin call = {beginning->kind,      0,
                         beginning->domain,    beginning->name,
                         beginning->function,  beginning->id,
                         beginning->parent,    beginning->clock,
                         beginning->timestamp, {0, 0}};
  /* A task on a track or with its own times describes a device's work, not the caller's. */
  const int follows_flow = !thread->track && !call.clock && !call.timestamp;
  if (place->greenlet && follows_flow && beginning->flags & BEGIN_MAY_OVERLAP)
    call.kind = TASK_OVERLAPPED;
  if (call.kind != TASK_NESTED && call.kind <= TASK_FRAME && !has_id(call.id))
    call.id = generated_id();

  Task task = {
      .domain = call.domain,
      .name = call.name,
      .owner = beginning->owner,
      .key = beginning->runner ? beginning->runner : outermost_key(place->greenlet, thread),
      .context = place->context,
      .kind = call.kind,
      .sent = can_send(beginning),
      .by_id = !!(beginning->flags & BEGIN_BY_ID),
      .detail = call.kind == TASK_NESTED ? (uintptr_t)thread->track : beginning->detail,
      .id = call.id};
  if (task.by_id) task.key = id_key(call.kind, call.domain, call.id);
  if (task.by_id) task.detail = (uintptr_t)thread;

  lock_table();
  if (call.kind <= TASK_OVERLAPPED) {
    Task* flow = innermost_flow(place, thread);
    Task* parent = current_task(place, thread, flow);
    task.flow = flow ? flow->handle : 0;
    task.parent = parent ? parent->handle : 0;
    if (follows_flow && task.sent) set_within(&call, parent, thread);
  }
  const Task* added = add_task(&task, thread);
  const TaskHandle handle = beginning->task = added ? added->handle : 0;
  unlock_table();

  if (!added) {
    thread->refused += call.kind == TASK_NESTED && !beginning->owner;
    warn_of_no_room(thread, call.kind);
  } else if (call.kind == TASK_TRACK) {
    thread->track = (IttTrack*)beginning->detail;
    ITT_CALL(&bound_table, set_track, thread->track);
  } else if (call.kind == TASK_PAUSE) {
    enter_pause();
  } else if (task.sent && call.kind == TASK_EVENT) {
    ITT_CALL(&bound_table, event_start, (int)beginning->detail);
  } else if (task.sent) {
    send_and_remember(&call, handle);
  }
}

TaskHandle pyittbind_begin_plain(const IttDomain* domain, IttString* name, uintptr_t owner,
                                 uintptr_t context) {
  ThreadTasks* thread = this_thread();
  Task *task = thread->spare, *top = thread->top;
  if (!task || thread->track || thread->refused || is_passing(name)) return 0;
  lock_stack(thread);
  if (open_flows || is_untidy(thread)) return unlock_stack(thread), 0;
  const int sent = name && itt_domain_on(domain) && bound_table.task_begin;
  const TaskHandle handle = task->handle;
  thread->spare = task->older;
  thread->top = task;
  thread->depth++;
  /* Field by field, since an initializer compiles to a slow string instruction. */
  task->older = top;
  task->thread = thread;
  task->domain = domain;
  task->name = name;
  task->owner = owner;
  task->key = (uintptr_t)thread;
  task->context = context;
  task->parent = top ? top->handle : 0;
  task->flow = 0;
  task->ref.began = 0;
  task->is_open = 1;
  task->kind = TASK_NESTED;
  task->sent = sent;
  unlock_stack(thread);
  if (sent && own_collector.begin_plain) {
    const TaskRef ref = own_collector.begin_plain(domain, name);
    lock_stack(thread);
    if (task->handle == handle) task->ref = ref;
    unlock_stack(thread);
  } else if (sent) {
    bound_table.task_begin(domain, NO_ID, NO_ID, name);
  }
  return handle;
}

TaskHandle begin_rest_of(const Task* nested, uintptr_t key) {
  const Task rest = {.domain = nested->domain,
                     .name = nested->name,
                     .owner = OWNED_BY_DECORATOR,
                     .key = key,
                     .context = nested->context,
                     .parent = nested->parent,
                     .kind = TASK_OVERLAPPED,
                     .sent = nested->sent && nested->name,
                     .id = has_id(nested->id) ? nested->id : generated_id()};
  lock_table();
  const Task* added = add_task(&rest, this_thread());
  const TaskHandle handle = added ? added->handle : 0;
  unlock_table();
  const CollectorBegin call = {.kind = TASK_OVERLAPPED,
                               .continues = nested->ref.began != 0,
                               .domain = rest.domain,
                               .name = rest.name,
                               .id = rest.id,
                               .within = nested->ref};
  if (handle && rest.sent) send_and_remember(&call, handle);
  return handle;
}
