/* The storage of the open tasks: their slots, each thread's stack, and the index. */
#include "open_tasks.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_BUCKETS = 64, OWNER_BUCKETS = 4096 };

__thread ThreadTasks thread_tasks;
Task* slot_pages[(1 << SLOT_BITS) / SLOTS_PER_PAGE];
uint32_t open_flows;

static size_t page_count;
static Task* spare;

/* A hash table by key. Each bucket is a list, newest first. */
static Task* first_buckets[FIRST_BUCKETS];
static Task** buckets = first_buckets;
static size_t bucket_count = FIRST_BUCKETS, indexed;

/* The same tasks by the block that owns them. */
static Task* by_owner[OWNER_BUCKETS];
static ThreadTasks* threads;

/* The lock is held only for moments, and under a GIL it is always free. So a flag is cheapest. */
static char locked;
static pthread_key_t exit_key;
static int has_exit_key;

void lock_table(void) {
  while (__atomic_exchange_n(&locked, 1, __ATOMIC_SEQ_CST)) sched_yield();
  if (!has_no_gil) return;
  for (const ThreadTasks* thread = threads; thread; thread = thread->next)
    while (__atomic_load_n(&thread->holds_stack, __ATOMIC_SEQ_CST)) sched_yield();
}

void unlock_table(void) { __atomic_store_n(&locked, 0, __ATOMIC_RELEASE); }

/* This and lock_table each set their own flag before they read the other's, so one of the two sees
   the other. Threads that only use their stacks thus write to no shared memory. */
void lock_stack_without_gil(ThreadTasks* thread) {
  if (!thread->is_listed) return lock_table();
  for (;;) {
    __atomic_store_n(&thread->holds_stack, 1, __ATOMIC_SEQ_CST);
    if (!__atomic_load_n(&locked, __ATOMIC_SEQ_CST)) return;
    __atomic_store_n(&thread->holds_stack, 0, __ATOMIC_RELEASE);
    while (__atomic_load_n(&locked, __ATOMIC_RELAXED)) sched_yield();
  }
}

static void make_orphans(uintptr_t key) {
  for (Task* task = newest_with_key(key); task; task = older_with_key(task)) task->is_orphan = 1;
}

void pyittbind_forget_runner(uintptr_t runner, void* reference) {
  (void)reference;
  lock_table();
  make_orphans(runner);
  unlock_table();
}

static void forget_thread(ThreadTasks* thread) {
  while (thread->top) {
    for (Value *value = remove_task(thread->top).values, *older; value; value = older) {
      older = value->older;
      free(value);
    }
  }
  for (Task *slot = thread->spare, *next; slot; slot = next) {
    next = slot->older;
    slot->older = spare;
    spare = slot;
  }
  make_orphans((uintptr_t)thread);
  if (thread->link && (*thread->link = thread->next)) thread->next->link = thread->link;
  *thread = (ThreadTasks){0};
}

static void on_thread_exit(void* thread) {
  lock_table();
  forget_thread(thread);
  unlock_table();
}

/* The C library will reuse the memory of the threads that a forked child does not inherit. */
static void continue_in_child(void) {
  for (ThreadTasks *thread = threads, *next; thread; thread = next) {
    next = thread->next;
    if (thread != this_thread()) forget_thread(thread);
  }
  unlock_table();
}

__attribute__((constructor)) static void watch_threads_and_forks(void) {
  has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
  pthread_atfork(lock_table, unlock_table, continue_in_child);
}

static void list_thread(ThreadTasks* thread) {
  if (thread->is_listed || !has_exit_key || pthread_setspecific(exit_key, thread)) return;
  thread->is_listed = 1;
  thread->link = &threads;
  if ((thread->next = threads)) threads->link = &thread->next;
  threads = thread;
}

static Task* take_slot(Task** list) {
  if (!*list) list = &spare;
  if (!*list && page_count < sizeof slot_pages / sizeof *slot_pages) {
    Task* page = calloc(SLOTS_PER_PAGE, sizeof(Task));
    if (!page) return NULL;
    for (size_t index = 0; index < SLOTS_PER_PAGE; index++) {
      page[index].handle = page_count * SLOTS_PER_PAGE + index;
      free_slot(&page[index], &spare);
    }
    slot_pages[page_count++] = page;
  }
  Task* slot = *list;
  if (slot) *list = slot->older;
  return slot;
}

static size_t hash(uintptr_t key) { return key * UINT64_C(0x9E3779B97F4A7C15) >> 32; }
static Task** bucket_of(uintptr_t key) { return &buckets[hash(key) & (bucket_count - 1)]; }
static Task** bucket_of_owner(uintptr_t owner) { return &by_owner[hash(owner) % OWNER_BUCKETS]; }

static void link_as_newest(Task* task) {
  Task** bucket = bucket_of(task->key);
  task->newer = NULL;
  task->older = *bucket;
  if (task->older) task->older->newer = task;
  *bucket = task;
}

static void grow_index(void) {
  Task **old = buckets, **grown = calloc(4 * bucket_count, sizeof *grown);
  const size_t old_count = bucket_count;
  if (!grown) return;
  buckets = grown, bucket_count *= 4;
  for (size_t index = 0; index < old_count; index++) {
    Task* task = old[index];
    while (task && task->older) task = task->older;
    for (Task* newer; task; task = newer) {
      newer = task->newer;
      link_as_newest(task);
    }
  }
  if (old != first_buckets) free(old);
}

Task* add_task(const Task* task, ThreadTasks* thread) {
  const int stacked = task->kind == TASK_NESTED || task->kind == TASK_TRACK;
  if (stacked && !task->owner && thread->depth >= MOST_NESTED) return NULL;
  if (task->by_id && indexed >= MOST_BY_ID) return NULL;
  Task* slot = take_slot(stacked ? &thread->spare : &spare);
  if (!slot) return NULL;
  /* The slot keeps its handle, which other threads may be reading. */
  memcpy(&slot->older, &task->older, sizeof *task - offsetof(Task, older));
  slot->is_open = 1;
  list_thread(thread);
  if (stacked) {
    slot->thread = thread;
    slot->older = thread->top;
    thread->top = slot;
    thread->depth++;
    return slot;
  }
  if (++indexed > bucket_count) grow_index();
  link_as_newest(slot);
  open_flows += is_flow(slot);
  if (slot->owner > OWNED_BY_DECORATOR) {
    Task** newest = bucket_of_owner(slot->owner);
    slot->newer_owned = NULL;
    if ((slot->older_owned = *newest)) slot->older_owned->newer_owned = slot;
    *newest = slot;
  }
  return slot;
}

Task remove_task(Task* task) {
  const Task copy = *task;
  ThreadTasks* thread = task->thread;
  if (thread) {
    Task** link = &thread->top;
    while (*link != task) link = &(*link)->older;
    *link = task->older;
    /* Whatever was refused lay inside this task. */
    if (--thread->depth < MOST_NESTED) thread->refused = 0;
    add_untidy(thread, -(!!task->values + task->ended_elsewhere));
  } else {
    *(task->newer ? &task->newer->older : bucket_of(task->key)) = task->older;
    if (task->older) task->older->newer = task->newer;
    if (task->owner > OWNED_BY_DECORATOR) {
      Task* newer = task->newer_owned;
      *(newer ? &newer->older_owned : bucket_of_owner(task->owner)) = task->older_owned;
      if (task->older_owned) task->older_owned->newer_owned = newer;
    }
    indexed--;
    open_flows -= is_flow(task);
  }
  memset(&task->by_id, 0, sizeof *task - offsetof(Task, by_id));
  free_slot(task, thread ? &thread->spare : &spare);
  return copy;
}

static Task* first_with_key(Task* task, uintptr_t key) {
  while (task && task->key != key) task = task->older;
  return task;
}

Task* newest_with_key(uintptr_t key) { return first_with_key(*bucket_of(key), key); }
Task* older_with_key(const Task* task) { return first_with_key(task->older, task->key); }

Task* any_task_of(uintptr_t owner, int only) {
  Task* found = NULL;
  for (Task* task = *bucket_of_owner(owner); task; task = task->older_owned) {
    if (task->owner != owner) continue;
    if (found) return only ? NULL : found;
    found = task;
  }
  for (const ThreadTasks* thread = threads; thread; thread = thread->next) {
    Task* task = thread->top;
    for (int step = 0; task && step < FURTHEST_WALK; step++, task = task->older) {
      if (!task->is_open || task->owner != owner || task->ended_elsewhere) continue;
      if (found) return only ? NULL : found;
      found = task;
    }
  }
  return found;
}
