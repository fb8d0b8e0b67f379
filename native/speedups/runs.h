/* A run stands for a generator, coroutine or async generator that a decorated function returned.
   It has no frame: it passes each step on, and ends its task when that object finishes. */
#ifndef PYITTBIND_SPEEDUPS_RUNS_H
#define PYITTBIND_SPEEDUPS_RUNS_H

#include "blocks.h"

#pragma GCC visibility push(hidden)

/* pyittbind/_core/_runs.py has the same numbers. */
typedef enum Returns { VALUE, COROUTINE, GENERATOR, AWAITABLE_GENERATOR, ASYNC_GENERATOR } Returns;

extern PyTypeObject run_types[ASYNC_GENERATOR + 1];

/* Takes over the reference to `inner`. The run goes on with `task`, or if that is 0, begins the
   block at its first step. */
PyObject* new_run(Returns returns, PyObject* inner, PyObject* block, TaskHandle task);

/* Returns -1, with RecursionError set, if the thread's C stack is nearly used up. */
int check_stack(void);

/* Python's own calls need no C stack, but those through us do. Nearly all nest too little to
   matter, so they are only counted. */
extern PER_THREAD int nested_calls;
static inline int enter_nested_call(void) {
  if (nested_calls > 64 && check_stack() < 0) return -1;
  return nested_calls++, 0;
}

#pragma GCC visibility pop
#endif
