/* Finds open tasks: the one around a call, a block's, or one with an id. */
#include "open_tasks.h"

static TaskHandle handle_and_unlock(const Task* task) {
  const TaskHandle handle = task ? task->handle : 0;
  unlock_table();
  return handle;
}

static uintptr_t key_at(const Place* place, const ThreadTasks* thread, size_t index) {
  return index < place->runner_count ? place->runners[index]
                                     : outermost_key(place->greenlet, thread);
}

/* The innermost flow that was begun by code which is now on the caller's stack. */
Task* innermost_flow(const Place* place, const ThreadTasks* thread) {
  for (size_t index = 0; open_flows && index <= place->runner_count; index++)
    for (Task* task = newest_with_key(key_at(place, thread, index)); task;
         task = older_with_key(task))
      if (is_flow(task) && !task->is_orphan) return task;
  return NULL;
}

Task* innermost_nested(const ThreadTasks* thread, const IttDomain* domain, uintptr_t track) {
  Task* task = thread->top;
  while (task && !(task->kind == TASK_NESTED && task->domain == domain && task->detail == track))
    task = task->older;
  return task;
}

static int lies_within(const Task* inner, const Task* outer) {
  for (int step = 0; inner && inner != outer && step < FURTHEST_WALK; step++)
    inner = open_task(inner->parent);
  return inner == outer;
}

/* The task on the caller's stack, or the one in its context: whichever is the inner one. */
Task* current_task(const Place* place, const ThreadTasks* thread, Task* flow) {
  Task* nested = thread->top;
  while (nested && (nested->kind != TASK_NESTED || nested->ended_elsewhere)) nested = nested->older;
  if (nested && place->greenlet && nested->key != key_at(place, thread, 0)) nested = NULL;
  Task* stacked = nested && (!flow || nested->flow == flow->handle) ? nested : flow;

  Task* inherited = open_task(place->context_task);
  if (!inherited) return stacked;
  if (stacked && lies_within(inherited, stacked)) return inherited;
  if (stacked && (stacked->context == place->context || lies_within(stacked, inherited)))
    return stacked;
  /* A generator that began elsewhere may have been resumed here. But a nested task of another
     context only runs the event loop or worker that this work happens to be on. */
  return flow && !lies_within(inherited, flow) ? flow : inherited;
}

TaskHandle pyittbind_find_current(const Place* place) {
  const ThreadTasks* thread = this_thread();
  if (thread->refused) return 0;
  lock_table();
  return handle_and_unlock(current_task(place, thread, innermost_flow(place, thread)));
}

static int is_owned(const Task* task, uintptr_t owner) {
  return task->owner == owner && !task->ended_elsewhere;
}

static Task* owned_task(const Place* place, const ThreadTasks* thread, uintptr_t owner) {
  for (size_t index = 0; index <= place->runner_count; index++) {
    const uintptr_t key = key_at(place, thread, index);
    /* A function that a coroutine calls has the coroutine's key, and its task is the inner one. */
    if (thread->top && is_owned(thread->top, owner) && thread->top->key == key) return thread->top;
    for (Task* task = newest_with_key(key); task; task = older_with_key(task))
      if (task->owner == owner && !task->is_orphan) return task;
  }
  for (Task* task = thread->top; task; task = task->older)
    if (is_owned(task, owner)) return task;
  return NULL;
}

TaskHandle pyittbind_find_owned(const Place* place, uintptr_t owner, int exits) {
  const ThreadTasks* thread = this_thread();
  lock_table();
  const Task* task = owned_task(place, thread, owner);
  for (const Task* outer = open_task(place->context_task); outer && !task;
       outer = open_task(outer->parent))
    if (outer->owner == owner) task = outer;
  return handle_and_unlock(task ? task : any_task_of(owner, !exits));
}

static IttId id_as_given(TaskKind kind, IttId id) {
  return kind == TASK_FRAME && id.d1 == PYITTBIND_GENERATED_ID ? (IttId){0, 0, 0} : id;
}

uintptr_t id_key(TaskKind kind, const IttDomain* domain, IttId id) {
  id = id_as_given(kind, id);
  /* Odd, so that it is not the address of a runner. */
  return ((((uintptr_t)domain * 31 + id.d1) * 1000003 + id.d2) * 8 + kind) << 1 | 1;
}

Task* find_by_id(TaskKind kind, const IttDomain* domain, IttId id, const ThreadTasks* thread) {
  Task *latest = NULL, *task = newest_with_key(id_key(kind, domain, id));
  for (int others = 0; task && others < FURTHEST_WALK; task = older_with_key(task)) {
    const IttId given = id_as_given(kind, task->id);
    if (task->kind != kind || task->domain != domain || given.d1 != id.d1 || given.d2 != id.d2 ||
        given.d3 != id.d3)
      continue;
    if (task->detail == (uintptr_t)thread) return task;
    if (!others++) latest = task;
  }
  return latest;
}

int pyittbind_is_open(TaskHandle task) {
  if (!has_no_gil) return open_task(task) != NULL;
  ThreadTasks* thread = this_thread();
  lock_stack(thread);
  const int is_open = open_task(task) != NULL;
  unlock_stack(thread);
  return is_open;
}

int pyittbind_describe(TaskHandle handle, TaskFacts* facts) {
  lock_table();
  const Task* task = open_task(handle);
  if (task) {
    const int has_call =
        task->kind == TASK_NESTED
            ? !!bound_table.formatted_metadata_add
            : task->kind == TASK_OVERLAPPED && bound_table.formatted_metadata_add_overlapped;
    *facts = (TaskFacts){
        task->kind,   task->sent, task->thread == this_thread(), has_call && !own_collector.active,
        task->domain, task->id};
  }
  return handle_and_unlock(task) != 0;
}
