/* Works out where in the program a call is made. pyittbind/_core/_flow.py does the same in Python,
   and explains the terms. */
#ifndef PYITTBIND_SPEEDUPS_CONTEXT_H
#define PYITTBIND_SPEEDUPS_CONTEXT_H

#include "speedups.h"

#pragma GCC visibility push(hidden)

/* What is known of the calling thread. It holds until that changes its context or, with a GIL,
   another thread calls. CPython counts the changes of context, and a switch of greenlets is one. */
extern PER_THREAD struct View {
  uint64_t thread_id, context_version;
  uintptr_t greenlet;
  int introduced;
  int is_plain; /* No greenlet, and no block from another context: the thread's stack says all. */
} view;
extern __thread char thread_introduced;

void renew_view(PyThreadState* thread);

static inline PyThreadState* look_around_in(PyThreadState* thread) {
  if (thread->id != view.thread_id || thread->context_ver != view.context_version)
    renew_view(thread);
  return thread;
}
static inline PyThreadState* look_around(void) { return look_around_in(PyThreadState_Get()); }

/* Each running generator or coroutine adds an item to the thread's list of exception states. The
   item's address serves as the runner's number, and can be had without creating frame objects. */
static inline int has_runners(const PyThreadState* thread) {
  return thread->exc_info->previous_item != NULL;
}

/* Valid until Python code next runs. */
Place find_place(void);

/* What a weak reference leads to, as a new reference, or NULL. Calling it would do the same,
   but can fail at the recursion limit. */
static inline PyObject* referent(PyObject* reference) {
#if PY_VERSION_HEX < 0x030D0000
  PyObject* object = PyWeakref_GET_OBJECT(reference);
  return object == Py_None ? NULL : Py_NewRef(object);
#else
  PyObject* object = NULL;
  PyWeakref_GetRef(reference, &object);
  return object;
#endif
}

/* One block that was entered in a context. */
typedef struct Entered {
  TaskHandle task;
  uintptr_t runner;    /* 0 for a block that is on the thread's stack, or IN_WHOLE_CONTEXT. */
  PyObject* coroutine; /* A weak reference to the runner, or NULL. */
} Entered;
#define IN_WHOLE_CONTEXT ((uintptr_t)1)

/* The value of our context variable: the blocks that were entered in a context, oldest first. Those
   that have ended are removed when the next is added. */
typedef struct OpenBlocks {
  PyObject ob_base;
  PyObject* context; /* The one that may add to the list. Only compared, so not kept alive. */
  size_t inherited;  /* How many of the blocks were entered in other contexts. */
  size_t count, capacity;
  Entered* blocks;
} OpenBlocks;

/* A new reference to a list that only the current context can see, with room for one more block.
   It is a list without room if the context cannot be changed just now. */
OpenBlocks* own_open_blocks(void);

/* Takes over the references to `list` and to the coroutine. */
static inline void add_open_block(OpenBlocks* list, Entered block) {
  if (list->count < list->capacity) {
    list->blocks[list->count++] = block;
  } else {
    Py_XDECREF(block.coroutine);
  }
  Py_DECREF(list);
}

/* Removes a block that is still open, but leaves it in the contexts that were copied before. */
int withdraw_open_block(TaskHandle task);

#pragma GCC visibility pop
#endif
