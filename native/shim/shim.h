/* What the shim exports for the Python package, beside SEA's itt_*. pyittbind/_lib.py mirrors it.
 */
#ifndef PYITTBIND_SHIM_H
#define PYITTBIND_SHIM_H

#include "itt_abi.h"

/* Binding. The table is filled once, before any other call. */

/* Opens a library for good, resolving its symbols lazily as a static part would. NULL on failure,
   with the loader's message in `error`. */
PYITTBIND_EXPORT void* pyittbind_open(const char* path, const char** error);
PYITTBIND_EXPORT void* pyittbind_symbol(void* library, const char* name);

/* Has a static part shake hands with the collector, and copies its pointers. Returns the path of
   the collector that they lead to, or NULL. */
PYITTBIND_EXPORT const char* pyittbind_bind_static_part(void* library);

/* Fills whatever the table still lacks straight from our own collector. */
PYITTBIND_EXPORT void pyittbind_bind_directly(const IttTable* table,
                                              const volatile uint32_t* active);

/* The table's address never changes, so it may be kept from before the binding. */
PYITTBIND_EXPORT const IttTable* pyittbind_table(void);

/* Points to a number that is zero while the collector is known to discard events. */
PYITTBIND_EXPORT const volatile uint32_t* pyittbind_listening(void);

PYITTBIND_EXPORT void pyittbind_marker(const IttDomain* domain, IttClockDomain* clock,
                                       uint64_t timestamp, IttId id, IttString* name, int scope);

/* Clock domains. A collector may ask for the time under its own lock, where calling Python could
   deadlock, so it is answered from the latest reading. */

typedef struct ClockReading {
  uint64_t frequency, ticks, monotonic_ns;
} ClockReading;

/* `reading` must live for ever. */
PYITTBIND_EXPORT IttClockDomain* pyittbind_clock_create(ClockReading* reading);

/* Nested tasks. Each thread's stack remembers which begins reached the collector, so that exactly
   those are ended. An `owner` identifies a `with` block or decorator, and is 0 for a bare begin. */

typedef struct TaskDetails {
  void* function; /* Used in place of a name. */
  IttId id, parent;
  IttClockDomain* clock;
  uint64_t timestamp;
} TaskDetails;

typedef struct OpenTask {
  const IttDomain* domain;
  uintptr_t owner;
  uintptr_t frame; /* The Python frame that began it, where that matters. */
  int sent;
  int summarized;
} OpenTask;

/* Metadata of this type is text. */
#define SHIM_TYPE_TEXT (-1)

/* With neither a name nor a function the task only holds its place. `details` may be NULL. */
PYITTBIND_EXPORT void pyittbind_begin(const IttDomain* domain, IttString* name, uintptr_t owner,
                                      uintptr_t frame, const TaskDetails* details);

/* The common case of that: a name, and no details. Does nothing and returns 0 unless this thread
   has sent a task before, which spares the caller a check of its own for new threads. */
PYITTBIND_EXPORT int pyittbind_begin_again(const IttDomain* domain, IttString* name,
                                           uintptr_t owner);

/* Ends the domain's innermost task, if a bare begin opened it. */
PYITTBIND_EXPORT void pyittbind_end(const IttDomain* domain, IttClockDomain* clock,
                                    uint64_t timestamp);

/* Ends the owner's latest task, after any of its domain that were left open inside it. Returns 0
   if there is none. */
PYITTBIND_EXPORT int pyittbind_leave(uintptr_t owner);

/* The depth of the owner's latest task, or of the innermost for owner 0. -1 if there is none. */
PYITTBIND_EXPORT int pyittbind_find(uintptr_t owner, OpenTask* found);

/* Adds `count` values in `size` bytes to the task at `depth`. */
PYITTBIND_EXPORT void pyittbind_annotate(int depth, IttString* key, int type, size_t count,
                                         const char* data, size_t size);

/* Sets the formatted metadata that is sent as the task ends, since VTune takes one per task. */
PYITTBIND_EXPORT void pyittbind_summarize(int depth, const char* text);

PYITTBIND_EXPORT void pyittbind_set_track(IttTrack* track);

#endif
