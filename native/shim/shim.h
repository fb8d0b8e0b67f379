/* What the shim exports for the Python package, beside SEA's itt_* functions.

   The shim is the small library between Python's annotations and a collector. It holds a table of
   the collector's entry points, and each thread's stack of open tasks. pyittbind/_lib.py declares
   the same functions. */
#ifndef PYITTBIND_SHIM_H
#define PYITTBIND_SHIM_H

#include "itt_abi.h"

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

/* Nested tasks. Each thread's stack remembers which begins were sent to the collector, so that
   exactly those get an end. A task's `owner` is the address of the Python object whose `with` block
   or decorator began it, or 0 if `task_begin` did. */

typedef struct TaskDetails {
  void* function; /* Used in place of a name. */
  IttId id, parent;
  IttClockDomain* clock;
  uint64_t timestamp;
} TaskDetails;

typedef struct OpenTask {
  const IttDomain* domain;
  uintptr_t owner;
  uintptr_t frame; /* The Python frame that began it; 0 while no overlapped block is open. */
  int sent;        /* Whether the collector got its begin. */
  int summarized;  /* Whether pyittbind_summarize has been called for it. */
} OpenTask;

/* Metadata of this type is text. */
#define SHIM_TYPE_TEXT (-1)

/* Pushes a task. One with neither a name nor a function is not sent, but is still pushed, so that
   its end closes no other task. `details` may be NULL. */
PYITTBIND_EXPORT void pyittbind_begin(const IttDomain* domain, IttString* name, uintptr_t owner,
                                      uintptr_t frame, const TaskDetails* details);

/* A faster pyittbind_begin, for a task with a name and no details. It does nothing and returns 0
   unless this thread has sent a task before. So the caller, which must tell the collector a new
   thread's name, needs no check of its own for that. */
PYITTBIND_EXPORT int pyittbind_begin_again(const IttDomain* domain, IttString* name,
                                           uintptr_t owner);

/* Ends the domain's innermost task, unless that has an owner. */
PYITTBIND_EXPORT void pyittbind_end(const IttDomain* domain, IttClockDomain* clock,
                                    uint64_t timestamp);

/* Ends the owner's latest task, after ending any tasks of its domain that were left open inside it.
   Returns 0 if the owner has no task on this thread. */
PYITTBIND_EXPORT int pyittbind_leave(uintptr_t owner);

/* The depth of the owner's latest task, or of the innermost for owner 0. -1 if there is none. */
PYITTBIND_EXPORT int pyittbind_find(uintptr_t owner, OpenTask* found);

/* Adds metadata to the task at `depth`: `count` values, which take `size` bytes together. */
PYITTBIND_EXPORT void pyittbind_annotate(int depth, IttString* key, int type, size_t count,
                                         const char* data, size_t size);

/* Sets the text that is sent as formatted metadata when the task ends. It waits until then because
   VTune takes only one such call per task. */
PYITTBIND_EXPORT void pyittbind_summarize(int depth, const char* text);

PYITTBIND_EXPORT void pyittbind_set_track(IttTrack* track);

#endif
