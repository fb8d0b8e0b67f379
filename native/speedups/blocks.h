/* Begins and ends a Block, for a `with` statement or for a decorated function. */
#ifndef PYITTBIND_SPEEDUPS_BLOCKS_H
#define PYITTBIND_SPEEDUPS_BLOCKS_H

#include "handles.h"

#pragma GCC visibility push(hidden)

/* What kind of code holds a block. pyittbind/_core/_flow.py has the same numbers. */
typedef enum Holding { NESTS, AWAITS, YIELDS, BY_HAND } Holding;

typedef struct Holder {
  Holding how;
  size_t skipped;       /* How many runners lie between the caller and that code. */
  PyFrameObject* frame; /* A new reference, or NULL. */
} Holder;

static inline TaskKind kind_of(PyObject* block) {
  if (Py_IS_TYPE(block, TYPE(Task))) return TASK_NESTED;
  return (TaskKind)PyLong_AsLong(SLOT(block, Block, _kind));
}

/* omnitrace's regions are the only blocks that act without a collector. */
static inline int is_wanted(TaskKind kind) { return listening || kind == TASK_OTHER; }

static inline int is_block(PyObject* object) {
  return (Py_IS_TYPE(object, TYPE(Task)) || PyObject_TypeCheck(object, TYPE(Block))) &&
         SLOT(object, Block, _kind) && SLOT(object, Block, _name) && SLOT(object, Block, _domain) &&
         SLOT(object, Block, _details);
}

/* These return -1 with an exception set, and have then begun nothing. */

/* Asks Python, starting at `frame`. */
int ask_for_holder(PyFrameObject* frame, int in_generator, Holder* holder);
int begin_any_block(PyObject* block, TaskKind kind, uintptr_t owner, const Holder* holder,
                    TaskHandle* task);

static inline int begin_block(PyObject* block, TaskKind kind, uintptr_t owner, const Holder* holder,
                              TaskHandle* task) {
  if (kind == TASK_NESTED && holder->how == NESTS && SLOT(block, Block, _details) == Py_None &&
      *listening) {
    OpenBlocks* list = own_open_blocks();
    if (!list) return -1;
    *task = begin_at_once(SLOT(block, Block, _name), SLOT(block, Block, _domain), owner);
    if (*task) return add_open_block(list, (Entered){*task, 0, NULL}), 0;
    Py_DECREF(list);
  }
  return begin_any_block(block, kind, owner, holder, task);
}

int is_entering(PyFrameObject* frame);

/* Always ends the task. Returns -1 if a signal's handler raised while `error` was being noted. */
int end_block(PyObject* block, TaskKind kind, TaskHandle task, PyObject* error);

/* The same while an exception is set. That stays set, or becomes the context of a signal's. */
void end_failed_block(PyObject* block, TaskKind kind, TaskHandle task);

SHORTCUT(block_enter);
SHORTCUT(block_exit);
SHORTCUT(holding_enter);
SHORTCUT(holding_exit);

#pragma GCC visibility pop
#endif
