/* The collector's exports for tasks that are inferred from a framework's hooks, such as the steps
   of a training loop. A hook runs inside other tasks, and learns only later what it has seen. These
   calls keep such tasks properly nested. Interface 4 added them. */
#ifndef PYITTBIND_COLLECTOR_STEPS_H
#define PYITTBIND_COLLECTOR_STEPS_H

#include "collector_tasks.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Ends the domain's innermost task on the calling thread, and marks it so that readers leave it
   out. */
PYITTBIND_EXPORT void pyittbind_collector_withdraw(const IttDomain* domain);

/* Returns the name of the thread's innermost task, if that is of this domain and its name starts
   with `prefix`. Otherwise it returns NULL. */
PYITTBIND_EXPORT const IttString* pyittbind_collector_innermost(const IttDomain* domain,
                                                                const char* prefix);

/* Begins a task that is not recorded, to take an end that its library has yet to send. */
PYITTBIND_EXPORT void pyittbind_collector_expect_end(const IttDomain* domain);

/* Returns the place of the domain's outermost task on the thread's stack, from 1, or 0 if it has
   none. While `is_tied`, the domain's tasks end as soon as a task around them does. */
PYITTBIND_EXPORT uint32_t pyittbind_collector_tie(const IttDomain* domain, int is_tied);

typedef enum ReplayedKind { REPLAYED_BEGIN, REPLAYED_END, REPLAYED_ARGUMENT } ReplayedKind;

typedef struct ReplayedCall {
  uint64_t kind; /* A ReplayedKind. The other two refer to the innermost open begin. */
  uint64_t time;
  const IttDomain* domain; /* Only of a begin. */
  const IttString* name;   /* Or an argument's key. */
  const char* text;        /* An argument's value, or NULL if that is `number`. */
  int64_t number;          /* For a begin, the d2 of a made-up id, or 0. */
} ReplayedCall;

/* Records tasks that ran on the thread `tid` in the past, and that another profiler has timed.
   Readers nest them with that thread's own tasks. The calls must be in the order of time. */
PYITTBIND_EXPORT void pyittbind_collector_replay(uint32_t tid, const ReplayedCall* calls,
                                                 size_t count);

#ifdef __cplusplus
}
#endif
#endif
