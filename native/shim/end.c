/* Ends tasks and other blocks: removes them from the table, and then tells the collector. */
#include "itt_calls.h"
#include "open_tasks.h"
#include "warning.h"

/* The domain's flags are not checked: a begin that was sent needs its end even if they changed. */
static void send_end(const Task* task, IttClockDomain* clock, uint64_t timestamp) {
  const IttTable* table = &bound_table;
  const int hides_id = task->id.d1 == PYITTBIND_GENERATED_ID && !own_collector.active;
  IttId id = task->id;
  switch (task->kind) {
    case TASK_NESTED:
      ITT_CALL_AT(table, task_end, task->domain, clock, timestamp);
      return;
    case TASK_FRAME:
      ITT_CALL(table, frame_end_v3, task->domain, hides_id ? NULL : &id);
      return;
    case TASK_EVENT:
      ITT_CALL(table, event_end, (int)task->detail);
      return;
    case TASK_REGION:
      ITT_CALL(table, region_end, task->domain, id);
      break;
    default:
      ITT_CALL_AT(table, task_end_overlapped, task->domain, clock, timestamp, id);
  }
  if (hides_id) ITT_CALL(table, id_destroy, task->domain, id);
}

static void return_to_outer_track(ThreadTasks* thread) {
  const Task* outer = thread->top;
  while (outer && outer->kind != TASK_TRACK) outer = outer->older;
  thread->track = outer ? (IttTrack*)outer->detail : NULL;
  ITT_CALL(&bound_table, set_track, thread->track);
}

/* Is called with the lock, and releases it. A nested task must be the innermost of its domain. */
static void close_and_unlock(Task* slot, ThreadTasks* thread, IttClockDomain* clock,
                             uint64_t timestamp) {
  const Task task = remove_task(slot);
  unlock_table();
  release_copy(&task); /* An end needs no name. */
  if (task.kind == TASK_TRACK) return_to_outer_track(thread);
  if (task.kind == TASK_PAUSE) leave_pause();
  if (!task.sent) return;
  const int changes_track = task.kind == TASK_NESTED && task.detail != (uintptr_t)thread->track;
  if (changes_track) ITT_CALL(&bound_table, set_track, (IttTrack*)task.detail);
  if (task.values) send_values(&task, task.values);
  send_end(&task, clock, timestamp);
  if (changes_track) ITT_CALL(&bound_table, set_track, thread->track);
}

static int is_innermost(const Task* task) {
  return task->kind == TASK_TRACK ||
         task == innermost_nested(task->thread, task->domain, task->detail);
}

/* Returns whether it found anything to do. */
static int tidy_one(ThreadTasks* thread) {
  lock_table();
  uint32_t unseen = thread->untidy;
  for (Task* task = thread->top; task && unseen; task = task->older) {
    if (!task->values && !task->ended_elsewhere) continue;
    unseen -= !!task->values + task->ended_elsewhere;
    if (!is_innermost(task)) continue;
    if (task->ended_elsewhere) {
      close_and_unlock(task, thread, NULL, 0);
      return 1;
    }
    if (task->values->type != SHIM_TYPE_WORDS && task->detail == (uintptr_t)thread->track) {
      const Task copy = *task;
      task->values = NULL;
      add_untidy(thread, -1);
      unlock_table();
      send_values(&copy, copy.values);
      return 1;
    }
  }
  unlock_table();
  return 0;
}

void tidy(ThreadTasks* thread) {
  while (is_untidy(thread) && tidy_one(thread)) continue;
}

/* ITT can end a nested task only on its own thread, which will do so at its next call. Our
   collector is told the true end, as that of an overlapped task which continues this one. */
static void end_for_other_thread_and_unlock(Task* task, IttClockDomain* clock, uint64_t timestamp) {
  const Task copy = copy_task(task);
  const int is_continued = task->ref.began && task->name;
  task->ended_elsewhere = 1;
  if (is_continued) task->values = NULL;
  add_untidy(task->thread, !(is_continued && copy.values));
  unlock_table();
  const TaskHandle rest = is_continued ? begin_rest_of(&copy, OWNED_BY_DECORATOR) : 0;
  release_copy(&copy);
  if (!is_continued) return;
  lock_table();
  if (open_task(rest)) open_task(rest)->values = copy.values;
  unlock_table();
  pyittbind_end(rest, clock, timestamp);
}

/* The innermost task that must end with `task`, which may be `task` itself. */
static Task* next_to_end(Task* task) {
  if (task->kind == TASK_NESTED) return innermost_nested(task->thread, task->domain, task->detail);
  if (task->kind != TASK_OVERLAPPED || !task->owner || task->is_orphan) return task;
  /* In a greenlet, `task_begin` makes overlapped tasks. */
  for (Task* inner = newest_with_key(task->key); inner != task; inner = older_with_key(inner))
    if (!inner->owner && !inner->by_id && inner->domain == task->domain) return inner;
  return task;
}

__attribute__((noinline)) static void end_any(TaskHandle handle, IttClockDomain* clock,
                                              uint64_t timestamp) {
  ThreadTasks* thread = this_thread();
  lock_table();
  for (Task* task; (task = open_task(handle)); lock_table()) {
    if (task->thread && task->thread != thread) {
      end_for_other_thread_and_unlock(task, clock, timestamp);
      return;
    }
    Task* next = next_to_end(task);
    const int is_last = next == task;
    close_and_unlock(next, thread, is_last ? clock : NULL, is_last ? timestamp : 0);
    if (is_last) {
      if (is_untidy(thread)) tidy(thread);
      return;
    }
  }
  unlock_table();
}

/* Ends the thread's innermost task if that is simple to do, and returns whether it did. */
static inline int close_plain(ThreadTasks* thread, int unless_in_flow) {
  Task* top = thread->top;
  if (top->kind != TASK_NESTED || top->detail || top->owns_name || has_id(top->id) ||
      thread->track || thread->refused)
    return 0;
  lock_stack(thread);
  if (is_untidy(thread) || (unless_in_flow && open_flows)) return unlock_stack(thread), 0;
  thread->top = top->older;
  thread->depth--;
  free_slot(top, &thread->spare);
  unlock_stack(thread);
  if (top->sent) ITT_CALL(&bound_table, task_end, top->domain);
  return 1;
}

void pyittbind_end(TaskHandle handle, IttClockDomain* clock, uint64_t timestamp) {
  ThreadTasks* thread = this_thread();
  const int is_top = thread->top && thread->top->handle == handle;
  if (clock || timestamp || !is_top || !close_plain(thread, 0)) end_any(handle, clock, timestamp);
}

void pyittbind_end_by_id(TaskKind kind, const IttDomain* domain, IttId id, IttClockDomain* clock,
                         uint64_t timestamp) {
  ThreadTasks* thread = this_thread();
  lock_table();
  Task* task = find_by_id(kind, domain, id, thread);
  if (!task) return unlock_table();
  close_and_unlock(task, thread, clock, timestamp);
  if (is_untidy(thread)) tidy(thread);
}

void pyittbind_abandon(const Beginning* beginning, void* reference) {
  (void)reference;
  pyittbind_end(beginning->task, NULL, 0);
}

int pyittbind_end_plain(uintptr_t owner, const IttDomain* domain) {
  ThreadTasks* thread = this_thread();
  const Task* top = thread->top;
  return top && top->owner == owner && (owner || top->domain == domain) && close_plain(thread, 1);
}

static int is_bare(const Task* task) {
  return task->kind <= TASK_OVERLAPPED && !task->owner && !task->by_id;
}

static const char* name_of(const IttDomain* domain) {
  return domain && domain->name ? domain->name : "?";
}

__attribute__((noinline)) static void end_innermost(uintptr_t greenlet, const IttDomain* domain,
                                                    IttClockDomain* clock, uint64_t timestamp) {
  ThreadTasks* thread = this_thread();
  if (thread->refused) {
    thread->refused--;
    return;
  }
  if (is_untidy(thread)) tidy(thread);
  const Task *found = NULL, *other = NULL;
  lock_table();
  const Task* task = greenlet && !thread->track ? newest_with_key(greenlet) : NULL;
  for (; task && !found; task = older_with_key(task)) {
    if (task->is_orphan) continue;
    if (task->kind == TASK_OVERLAPPED && task->domain == domain) found = task;
    if (!other && is_bare(task) && task->domain != domain) other = task;
  }
  /* In a greenlet, a task with a timestamp is on the thread's stack. */
  const Task* nested = innermost_nested(thread, domain, (uintptr_t)thread->track);
  if (nested && (!found || (nested->key == greenlet && nested->flow == found->handle)))
    found = nested;
  const TaskHandle handle = found && is_bare(found) ? found->handle : 0;
  for (task = thread->top; task && task != found && !handle && !other; task = task->older)
    if (is_bare(task) && task->domain != domain) other = task;
  const IttDomain* other_domain = other ? other->domain : NULL;
  unlock_table();

  if (handle) {
    pyittbind_end(handle, clock, timestamp);
  } else if (other_domain) {
    WARN_ONCE(
        "task_end() found no task to end in the domain \"%.200s\", while a task_begin() is open in "
        "\"%.200s\"; give both calls the same domain",
        name_of(domain), name_of(other_domain));
  }
}

void pyittbind_end_innermost(uintptr_t greenlet, const IttDomain* domain, IttClockDomain* clock,
                             uint64_t timestamp) {
  ThreadTasks* thread = this_thread();
  const Task* top = thread->top;
  const int is_top = !greenlet && top && !top->owner && top->domain == domain;
  if (clock || timestamp || !is_top || !close_plain(thread, 0))
    end_innermost(greenlet, domain, clock, timestamp);
}

void pyittbind_continue_in(TaskHandle handle, Beginning* rest) {
  lock_table();
  Task* task = open_task(handle);
  if (task && task->kind == TASK_NESTED) {
    const Task nested = copy_task(task);
    unlock_table();
    rest->task = begin_rest_of(&nested, rest->runner);
    release_copy(&nested);
    pyittbind_end(handle, NULL, 0);
    return;
  }
  /* Any other kind need not nest, so it only moves to its new key. */
  if (task && !task->thread) {
    Task moved = remove_task(task);
    moved.key = rest->runner;
    rest->task = add_task(&moved, this_thread())->handle;
    release_copy(&moved);
  }
  unlock_table();
}
