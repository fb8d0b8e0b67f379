/* What the shim exports for the Python package, beside SEA's itt_* functions.

   The shim is the small library between Python's annotations and a collector. It holds a table of
   the collector's entry points, and the table of open tasks. pyittbind/_lib.py declares the same
   functions.

   Each function below changes our state and tells the collector in one call. So no Python signal
   handler can run between the two. */
#ifndef PYITTBIND_SHIM_H
#define PYITTBIND_SHIM_H

#include "collector_tasks.h"

#define SHIM_FILE "libpyittbind-shim.so"

/* Binding fills the table. That happens once, before any annotation. */

/* Opens a library for good, resolving its symbols lazily as a static part would. On failure it
   returns NULL, and leaves the dynamic loader's message in `error`. */
PYITTBIND_EXPORT void* pyittbind_open(const char* path, const char** error);
PYITTBIND_EXPORT void* pyittbind_symbol(void* library, const char* name);

/* Has a static part load the collector, and copies the pointers that it was given. Returns the path
   of the collector that they lead to, or NULL if there are none. */
PYITTBIND_EXPORT const char* pyittbind_bind_static_part(void* library);

/* Returns NULL if `library` is not a copy of our collector, and `library` itself if it is one that
   this release can use. For any other copy it warns once, naming both releases, and returns the
   collector that is installed beside the shim. */
PYITTBIND_EXPORT void* pyittbind_usable_collector(void* library);

/* Copies the entry points of a usable collector. Those that its release lacks become NULL. */
PYITTBIND_EXPORT void pyittbind_copy_table(void* collector, IttTable* copy);

/* Fills the shim's table straight from a usable collector, with no static part. */
PYITTBIND_EXPORT void pyittbind_bind_directly(void* collector);

/* Says that no GIL keeps the calls below apart. It must come before any of them. */
PYITTBIND_EXPORT void pyittbind_expect_no_gil(void);

/* The table's address never changes, so it may be asked for before the binding. */
PYITTBIND_EXPORT const IttTable* pyittbind_table(void);

/* Points to a number that is zero while the collector is known to discard events. */
PYITTBIND_EXPORT const volatile uint32_t* pyittbind_listening(void);

PYITTBIND_EXPORT void pyittbind_marker(const IttDomain* domain, IttClockDomain* clock,
                                       uint64_t timestamp, IttId id, IttString* name, int scope);

/* Clock domains. A collector may ask for a device's time while it holds its own lock, and calling
   Python then could deadlock. So the shim answers, by extrapolating Python's latest reading. */

typedef struct ClockReading {
  uint64_t frequency, ticks, monotonic_ns;
} ClockReading;

/* `reading` must stay valid until the process ends. */
PYITTBIND_EXPORT IttClockDomain* pyittbind_clock_create(ClockReading* reading);

/* The table of open tasks. It holds every task, region and other block that has begun in Python and
   not ended, whether or not its begin was sent, so that exactly the sent ones get an end. */

/* Names an open task; 0 is none. It may be kept after the task's end, and then means none too. */
typedef uint64_t TaskHandle;

/* Where in the program a call is made. Python works that out; the numbers only have to differ. */
typedef struct Place {
  /* The generators and coroutines that are running on the caller's stack, innermost first. */
  const uintptr_t* runners;
  size_t runner_count;
  uintptr_t greenlet; /* 0 for a thread's main greenlet. */
  uintptr_t context;  /* The current `contextvars` context. */
  /* The innermost block around the call by that context, which may be on another thread. */
  TaskHandle context_task;
} Place;

enum BeginFlag {
  BEGIN_SEND = 1,        /* The domain is enabled, and something is recording. */
  BEGIN_MAY_OVERLAP = 2, /* Make a nested task an overlapped one, if it is in a greenlet. */
  BEGIN_BY_ID = 4,       /* A call such as `region_begin` began it; see pyittbind_end_by_id. */
};

typedef struct Beginning {
  TaskKind kind;
  int flags;
  const IttDomain* domain;
  IttString* name;
  void* function; /* Used in place of a name. */
  IttId id, parent;
  IttClockDomain* clock;
  uint64_t timestamp;
  uintptr_t owner;  /* The address of the block whose `with` statement this is, or 0 if none is. */
  uintptr_t runner; /* The generator or coroutine in which that statement runs, or 0. */
  uintptr_t detail; /* An event's number, or a track's handle. */
  TaskHandle task;  /* The result. */
} Beginning;

/* Any `owner` that is no block's address, for a task that `task_end` must not end. */
#define OWNED_BY_DECORATOR ((uintptr_t)1)

PYITTBIND_EXPORT void pyittbind_begin(const Place* place, Beginning* beginning);

/* A faster pyittbind_begin, for a nested task that has only a name, at a place without a
   greenlet or a context's task. `name` is NULL if the task is not to be sent. Returns 0, having
   done nothing, if the caller must use pyittbind_begin after all. */
PYITTBIND_EXPORT TaskHandle pyittbind_begin_plain(const IttDomain* domain, IttString* name,
                                                  uintptr_t owner, uintptr_t context);

/* Ends a task, after the tasks of its domain that were left open inside it. Any thread may call
   this, and more than once. */
PYITTBIND_EXPORT void pyittbind_end(TaskHandle task, IttClockDomain* clock, uint64_t timestamp);

/* The same for the task that `beginning` began, if any. It has the form of a weak reference's
   callback, and ignores `reference`. */
PYITTBIND_EXPORT void pyittbind_abandon(const Beginning* beginning, void* reference);

/* Ends the thread's innermost task if that is simple to do, and if it has this owner or, for owner
   0, this domain. Returns whether it did. */
PYITTBIND_EXPORT int pyittbind_end_plain(uintptr_t owner, const IttDomain* domain);

/* `task_end`: ends the domain's innermost task, unless that has an owner. */
PYITTBIND_EXPORT void pyittbind_end_innermost(uintptr_t greenlet, const IttDomain* domain,
                                              IttClockDomain* clock, uint64_t timestamp);

/* Ends the latest task with this kind, domain and id that was begun with BEGIN_BY_ID: the calling
   thread's, if it has one. A frame whose id was generated is found by the null id. */
PYITTBIND_EXPORT void pyittbind_end_by_id(TaskKind kind, const IttDomain* domain, IttId id,
                                          IttClockDomain* clock, uint64_t timestamp);

/* Replaces a task by one that goes on in the generator or coroutine `rest->runner`, and leaves the
   new one in `rest->task`. */
PYITTBIND_EXPORT void pyittbind_continue_in(TaskHandle task, Beginning* rest);

/* The innermost task around a place. */
PYITTBIND_EXPORT TaskHandle pyittbind_find_current(const Place* place);

/* The innermost of a block's tasks around a place. If there is none, it is one of the block's tasks
   anywhere: for `__exit__` any of them, and otherwise only one that no other could be taken for. */
PYITTBIND_EXPORT TaskHandle pyittbind_find_owned(const Place* place, uintptr_t owner, int exits);

/* Says that a runner or greenlet is gone, so that another at its address does not get the tasks
   that it left open. It has the form of a weak reference's callback, and ignores `reference`. */
PYITTBIND_EXPORT void pyittbind_forget_runner(uintptr_t runner, void* reference);

/* For tasks that are not in the table, as the calls of traced functions are not. */

/* Points to the number of open flows. While that is 0, a thread's stack says what is around it. */
PYITTBIND_EXPORT const volatile uint32_t* pyittbind_flow_count(void);

/* The recorded task around a place, unless the thread's stack shows that one. The blocks that
   `own_runner` has entered do not count, since they lie inside the code that it runs. */
PYITTBIND_EXPORT TaskRef pyittbind_find_within(const Place* place, uintptr_t own_runner);

/* Sends a begin to any collector, in the best form that it takes. */
PYITTBIND_EXPORT TaskRef pyittbind_send_begin(const CollectorBegin* call);

PYITTBIND_EXPORT int pyittbind_is_open(TaskHandle task);

/* The `d2` for a new id whose `d1` is PYITTBIND_GENERATED_ID. */
PYITTBIND_EXPORT uint64_t pyittbind_generate_id(void);

typedef struct TaskFacts {
  TaskKind kind;
  int sent;
  int on_this_thread; /* Whether it is on the calling thread's stack. */
  int wants_words;    /* Whether its values should be given as SHIM_TYPE_WORDS. */
  const IttDomain* domain;
  IttId id;
} TaskFacts;

/* Returns 0 if the task has ended. */
PYITTBIND_EXPORT int pyittbind_describe(TaskHandle task, TaskFacts* facts);

/* The types of a value, beside ITT's number types. VTune shows only one line of text per task, so
   values in words, each as "key=value", are joined and sent as the task ends. */
enum { SHIM_TYPE_TEXT = -1, SHIM_TYPE_WORDS = -2 };

/* Adds metadata to a task, from any thread: `count` values, which take `size` bytes together. */
PYITTBIND_EXPORT void pyittbind_annotate(TaskHandle task, IttString* key, int type, size_t count,
                                         const char* data, size_t size);

/* `pause()` and `resume()`. A `paused()` block must not undo the first. `scope` is 0 for none. */
PYITTBIND_EXPORT void pyittbind_pause(int paused, int scope);

/* Counters. */

/* What all Counter objects with one domain, name and type share. Python owns the memory. */
typedef struct SharedCounter {
  const IttDomain* domain;
  IttString* name_handle;
  const char *name, *domain_name;
  int type; /* One of ITT's number types, or 0 for any number. */
  int is_real;
  uint64_t whole[2]; /* The value as a 128-bit integer, unless `is_real`. */
  double real;
  IttCounter* handles[2][ITT_TYPE_DOUBLE + 1]; /* By whether it is a `_v3` one, and by type. */
} SharedCounter;

typedef struct TimeGiven {
  IttClockDomain* clock;
  uint64_t timestamp;
} TimeGiven;

enum CountFlag { COUNT_ADDS = 1, COUNT_IS_REAL = 2, COUNT_V3 = 4, COUNT_ENABLED = 8 };

/* Sets a counter, or adds to it. The number is `real`, or else `high` * 2^64 + `low`. `when` is
   NULL for now. */
PYITTBIND_EXPORT void pyittbind_count(SharedCounter* counter, int flags, int64_t high, uint64_t low,
                                      double real, const TimeGiven* when);

/* Tells the collector that the counter is finished with, and sets it back to 0. */
PYITTBIND_EXPORT void pyittbind_counter_destroy(SharedCounter* counter);

#endif
