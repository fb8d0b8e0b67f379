/* The collector's exports for what is recorded without annotations: calls of an interpreter's
   functions, samples of its stacks, and the waits that watchers notice. Interface 4 added them. */
#ifndef PYITTBIND_COLLECTOR_PROBES_H
#define PYITTBIND_COLLECTOR_PROBES_H

#include <dlfcn.h>

#include "collector_tasks.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Returns a name that also says where the function is defined. `is_library` is 0 for the program's
   own code. */
PYITTBIND_EXPORT IttString* pyittbind_collector_function(const char* name, const char* file,
                                                         uint32_t line, int is_library);

/* As `since`: the task begins now, but is written only if it lasts, or if its thread records
   something else before it ends. */
#define PYITTBIND_HELD UINT64_MAX

/* Begins a task on the calling thread, even if that has chosen a track. `since` is 0 for now,
   PYITTBIND_HELD, or a past time since which the thread has recorded nothing. */
PYITTBIND_EXPORT void pyittbind_collector_enter(const IttDomain* domain, IttString* name,
                                                uint64_t since, TaskRef within);

/* Ends the domain's innermost such task. A held one that took less than `shortest_ns` leaves no
   trace. */
PYITTBIND_EXPORT void pyittbind_collector_leave(const IttDomain* domain, uint64_t shortest_ns);

/* Gives the domain's innermost such task an argument: `text` or, if that is NULL, `number`. */
PYITTBIND_EXPORT void pyittbind_collector_describe(const IttDomain* domain, IttString* key,
                                                   const char* text, uint64_t number);

/* Records a task on the calling thread that began at `since` and ends now. Other tasks may lie in
   that time. */
PYITTBIND_EXPORT void pyittbind_collector_submit(const IttDomain* domain, IttString* name,
                                                 uint64_t since);

/* Gives any thread the name that it has unless it chooses one through ITT. With NULL, the
   thread is left out, as if it had called __itt_thread_ignore. */
PYITTBIND_EXPORT void pyittbind_collector_suggest_name(uint32_t tid, const char* name);

/* Copies a thread's name, as snprintf would. It is empty if the thread was never named. */
PYITTBIND_EXPORT void pyittbind_collector_thread_name(uint32_t tid, char* name, size_t size);

typedef struct SampledFrame {
  const IttString* function; /* From pyittbind_collector_function. */
  uint64_t line;
} SampledFrame;

typedef struct SampledThread {
  uint32_t tid;
  uint32_t state; /* A packed::ThreadState. */
  uint64_t time;
  uint64_t cpu_ns;            /* The processor time that it has used. */
  const SampledFrame* frames; /* Outermost first. */
  size_t depth;
} SampledThread;

/* The domains of the watchers of GC, the GIL and event loops, or NULL for one that is off. */
typedef struct Watchers {
  const IttDomain* domains[3];
} Watchers;

/* One look at every thread that has a stack, in the order of their times. */
typedef struct SamplingRound {
  uint64_t period_ns; /* 0 ends the sampling. */
  const SampledThread* threads;
  size_t count;
  size_t failed; /* How many of them could not be read, and repeat their previous stack. */
  Watchers watchers;
} SamplingRound;

/* Records what has changed since the previous round. Only one thread at a time may call this. */
PYITTBIND_EXPORT void pyittbind_collector_sample(const SamplingRound* round);

/* The exports above, of a collector that may be of another release. */
/* clang-format off */
#define PROBE_EXPORTS(X) \
  X(function) X(enter) X(leave) X(describe) X(submit) X(suggest_name) X(thread_name) X(sample)
/* clang-format on */
#define PROBE_FIELD(name) __typeof__(&pyittbind_collector_##name) name;
typedef struct ProbeTable {
  PROBE_EXPORTS(PROBE_FIELD)
} ProbeTable;

/* `collector` is dlopen's handle. Returns 0, and leaves the table alone, if it lacks them. */
static inline int bind_probes(void* collector, ProbeTable* table) {
  if (!dlsym(collector, "pyittbind_collector_sample")) return dlerror(), 0;
#define BIND_PROBE(name) \
  table->name = (__typeof__(table->name))dlsym(collector, "pyittbind_collector_" #name);
  PROBE_EXPORTS(BIND_PROBE)
  return 1;
}

#ifdef __cplusplus
}
#endif
#endif
