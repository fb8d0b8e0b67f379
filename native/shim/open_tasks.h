/* The table of open tasks, for the shim's own files.

   A nested task or a track is on its thread's stack, which only that thread changes. Every other
   task may end on any thread, and is in an index. The table's lock guards all of that. The most
   frequent calls touch only their own stack, and need only `lock_stack`.

   A call to the collector can run Python, by way of an omnitrace callback, and so come back into
   the shim. So the table is always brought up to date first, and the collector is then called with
   a copy of the task, and without the lock. */
#ifndef PYITTBIND_OPEN_TASKS_H
#define PYITTBIND_OPEN_TASKS_H

#include "binding.h"
#include "locks.h"
#include "shim.h"

/* A value that cannot be sent yet. */
typedef struct Value {
  struct Value* older;
  IttString* key;
  int type;
  size_t count;
  _Alignas(uint64_t) char data[];
} Value;

typedef struct Task {
  TaskHandle handle;
  struct Task *older, *newer; /* On the stack, or in the index. A stack has no `newer`. */
  struct ThreadTasks* thread; /* NULL unless it is on a stack. */
  const IttDomain* domain;
  IttString* name;
  uintptr_t owner;
  uintptr_t key; /* Its runner or greenlet, or what find_by_id looks for. */
  uintptr_t context;
  TaskHandle parent;
  TaskHandle flow; /* The innermost flow around it when it began. */
  TaskRef ref;
  uint8_t is_open, kind, sent;
  /* The fields from here on are zero in a plain task, and in a free slot. */
  uint8_t by_id;
  uint8_t is_orphan; /* Its runner, greenlet or thread is gone, so only a context leads to it. */
  uint8_t ended_elsewhere; /* Another thread has ended it, and its own has yet to remove it. */
  /* An event's number, a nested task's or track's IttTrack, or the thread that began it by id. */
  uintptr_t detail;
  IttId id;
  Value* values;                          /* Newest first. */
  struct Task *older_owned, *newer_owned; /* In the index by owner. */
} Task;

typedef struct ThreadTasks {
  Task* top;
  Task* spare; /* Free slots, linked by `older`. */
  IttTrack* track;
  uint64_t refused; /* Begins that found no room, and whose ends are still to come. */
  uint32_t depth;
  /* How many of its tasks have values or were ended elsewhere. Other threads add to it. */
  uint32_t untidy;
  uint8_t is_listed, holds_stack;
  struct ThreadTasks *next, **link; /* In the list of threads, and what points to it there. */
} ThreadTasks;

enum { SLOT_BITS = 22, SLOTS_PER_PAGE = 256 };
/* Calls can leave any number of tasks open. Limiting those leaves slots for the blocks. */
enum { MOST_NESTED = 1 << 20, MOST_BY_ID = 1 << 21 };
/* A program that forgets `task_end` piles up tasks, which must not slow every search. */
enum { FURTHEST_WALK = 1000 };

#pragma GCC visibility push(hidden)

extern __thread ThreadTasks thread_tasks;
extern Task* slot_pages[(1 << SLOT_BITS) / SLOTS_PER_PAGE];
/* How many open tasks are flows. While none is, a thread's stack alone says what lies around a
 * call. */
extern uint32_t open_flows;

/* The empty asm makes the compiler keep the address in a register. Otherwise it would look up the
   thread-local variable again after every call, and in a shared library that is a call itself. */
static inline ThreadTasks* this_thread(void) {
  ThreadTasks* thread = &thread_tasks;
  __asm__("" : "+r"(thread));
  return thread;
}

/* A handle is a slot's number and, above that, how often the slot has been used. Slots never move
   and are never freed, so any handle can be checked. */
static inline Task* open_task(TaskHandle handle) {
  if (!handle) return NULL;
  const size_t slot = handle & ((1 << SLOT_BITS) - 1);
  Task* task = &slot_pages[slot / SLOTS_PER_PAGE][slot % SLOTS_PER_PAGE];
  return __atomic_load_n(&task->handle, __ATOMIC_RELAXED) == handle && !task->ended_elsewhere
             ? task
             : NULL;
}

static inline void free_slot(Task* task, Task** spare) {
  __atomic_store_n(&task->handle, task->handle + ((TaskHandle)1 << SLOT_BITS), __ATOMIC_RELAXED);
  task->is_open = 0;
  task->older = *spare;
  *spare = task;
}

static inline int is_untidy(const ThreadTasks* thread) {
  return __atomic_load_n(&thread->untidy, __ATOMIC_RELAXED) != 0;
}

/* Needs the table's lock. */
static inline void add_untidy(ThreadTasks* thread, int change) {
  __atomic_store_n(&thread->untidy, thread->untidy + change, __ATOMIC_RELAXED);
}

static inline int has_id(IttId id) { return id.d1 || id.d2; }

/* A flow is an overlapped task that lies around the code which its runner or greenlet runs. */
static inline int is_flow(const Task* task) {
  return task->kind == TASK_OVERLAPPED && !task->by_id;
}

/* The key of the tasks that are in no generator or coroutine. */
static inline uintptr_t outermost_key(uintptr_t greenlet, const ThreadTasks* thread) {
  return greenlet ? greenlet : (uintptr_t)thread;
}

void lock_table(void);
void unlock_table(void);

/* Keeps out whoever would lock the table, but lets other threads go on with their own stacks. The
   holder may change its stack, and call `open_task`. With a GIL this costs nothing. */
void lock_stack_without_gil(ThreadTasks* thread);
static inline void lock_stack(ThreadTasks* thread) {
  if (has_no_gil) lock_stack_without_gil(thread);
}
static inline void unlock_stack(ThreadTasks* thread) {
  if (has_no_gil && !thread->is_listed) unlock_table();
  __atomic_store_n(&thread->holds_stack, 0, __ATOMIC_RELEASE);
}

/* These need the lock. */

/* Copies `task` into a slot, on the thread's stack or else in the index. NULL if there is no room.
 */
Task* add_task(const Task* task, ThreadTasks* thread);
/* Frees the task's slot, and returns what was in it. */
Task remove_task(Task* task);
/* The newest task in the index that has this key, and then the next older one. */
Task* newest_with_key(uintptr_t key);
Task* older_with_key(const Task* task);
/* Searches all threads. With `only`, it returns NULL if the owner has several. */
Task* any_task_of(uintptr_t owner, int only);

/* In find.c. */
uintptr_t id_key(TaskKind kind, const IttDomain* domain, IttId id);
Task* find_by_id(TaskKind kind, const IttDomain* domain, IttId id, const ThreadTasks* thread);
Task* innermost_flow(const Place* place, const ThreadTasks* thread);
Task* current_task(const Place* place, const ThreadTasks* thread, Task* flow);
/* Nested tasks nest separately in each domain and on each track. */
Task* innermost_nested(const ThreadTasks* thread, const IttDomain* domain, uintptr_t track);

/* These must be called without the lock. */

/* In begin.c. Begins the overlapped task that goes on in place of `nested`. */
TaskHandle begin_rest_of(const Task* nested, uintptr_t key);
/* In end.c. Removes what other threads have ended, and sends the values that can be sent by now. */
void tidy(ThreadTasks* thread);
/* In values.c. Sends and frees a list of values. */
void send_values(const Task* task, Value* values);
/* In pauses.c. */
void enter_pause(void);
void leave_pause(void);

#pragma GCC visibility pop
#endif
