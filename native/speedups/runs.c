#include "runs.h"

#include <stddef.h>

typedef struct Run {
  PyObject ob_base;
  PyObject *inner, *block;
  /* For one step of an async generator, whose `inner` is what `asend` or the like returned. */
  struct Run* whole;
  PyObject* finalizer; /* The event loop's, for an async generator. */
  PyObject* weak_references;
  TaskHandle task;
  enum { NEW, OPEN, DONE } state;
  Returns returns;
  SpinLock is_running; /* Taken for each step, and never waited for. */
  char is_hooked;      /* The event loop has been told of this async generator. */
  char withdraws;      /* Its task leaves the context whenever it yields an item. */
  char is_withdrawn;   /* Its task must enter the context at the next step. */
  char sends;          /* This step is one of `asend`, and so can start the async generator. */
  /* Linked into the thread's list during each step, which makes the run a runner. */
  _PyErr_StackItem runner;
} Run;

#define STEP VALUE

static inline void link_runner(Run* run) {
  PyThreadState* thread = PyThreadState_Get();
  run->runner.previous_item = thread->exc_info;
  thread->exc_info = &run->runner;
}

static inline void unlink_runner(Run* run) {
  PyThreadState_Get()->exc_info = run->runner.previous_item;
  Py_CLEAR(run->runner.exc_value);
#if PY_VERSION_HEX < 0x030B0000
  Py_CLEAR(run->runner.exc_type);
  Py_CLEAR(run->runner.exc_traceback);
#endif
}

static int begin_run(Run* run) {
  Holder holder = {run->returns == GENERATOR ? YIELDS : AWAITS, 0, NULL};
  PyFrameObject* caller = run->returns == COROUTINE ? NULL : PyEval_GetFrame();
  if (caller && is_entering(caller)) {
    Holder outer;
    if (ask_for_holder(caller, 1, &outer) < 0) return -1;
    if (outer.frame != caller || outer.how == BY_HAND) {
      holder = outer;
      holder.skipped += outer.how != BY_HAND;
    } else {
      Py_DECREF(outer.frame);
    }
  }
  /* As a context manager's generator, it stays around the code that it yields to. */
  run->withdraws = !holder.frame;
  const int result =
      begin_block(run->block, kind_of(run->block), OWNED_BY_DECORATOR, &holder, &run->task);
  Py_XDECREF(holder.frame);
  if (result == 0) run->state = OPEN;
  return result;
}

/* Lets the contexts that are copied from here on know of the run's task. */
static int enter_context(Run* run) {
  if (kind_of(run->block) != TASK_NESTED || !*listening) return 0;
  OpenBlocks* list = own_open_blocks();
  if (!list) return -1;
  add_open_block(list, (Entered){run->task, (uintptr_t)&run->runner, NULL});
  run->is_withdrawn = 0;
  return 0;
}

/* An exception need not end it: `throw` may have been given a wrong argument, for example. */
static int has_finished(const Run* run) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyObject* name = run->returns == COROUTINE         ? words.cr_frame
                   : run->returns == ASYNC_GENERATOR ? words.ag_frame
                                                     : words.gi_frame;
  PyObject* frame = PyObject_GetAttr(run->inner, name);
  const int finished = !frame || frame == Py_None;
  Py_XDECREF(frame);
  PyErr_Restore(type, value, traceback);
  return finished;
}

/* Returns -1 if that has set an exception. */
static int end_run(Run* run) {
  const int was_open = run->state == OPEN;
  run->state = DONE;
  if (!was_open) return 0;
  const TaskKind kind = kind_of(run->block);
  if (!PyErr_Occurred()) return end_block(run->block, kind, run->task, NULL);
  if (PyErr_ExceptionMatches(PyExc_StopIteration) ||
      PyErr_ExceptionMatches(PyExc_StopAsyncIteration)) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    end_block(run->block, kind, run->task, NULL);
    PyErr_Restore(type, value, traceback);
  } else {
    end_failed_block(run->block, kind, run->task);
  }
  return -1;
}

/* Sends `value` or, if there is a `method`, calls that with the tuple `value`. */
static inline PySendResult pass_on(Run* self, PyObject* method, PyObject* value,
                                   PyObject** result) {
  if (!method) return PyIter_Send(self->inner, value, result);
  PyObject* bound = PyObject_GetAttr(self->inner, method);
  *result = bound ? PyObject_Call(bound, value, NULL) : NULL;
  Py_XDECREF(bound);
  return !*result ? PYGEN_ERROR : method == words.close ? PYGEN_RETURN : PYGEN_NEXT;
}

/* `self` is `run`, or one of its steps. */
static inline PySendResult resume_in_task(Run* self, Run* run, PyObject* method, PyObject* value,
                                          PyObject** result) {
  if (run->state == DONE) return pass_on(self, method, value, result);
  *result = NULL;
  if (enter_nested_call() < 0) return PYGEN_ERROR;
  link_runner(run);
  const int starts =
      run->state == NEW && !method && value == Py_None && (self == run || self->sends);
  PySendResult outcome = PYGEN_ERROR;
  if ((starts ? begin_run(run) : run->is_withdrawn ? enter_context(run) : 0) == 0)
    outcome = pass_on(self, method, value, result);
  unlink_runner(run);
  nested_calls--;
  if (outcome == PYGEN_NEXT) return outcome;

  int failed = 0;
  if ((outcome == PYGEN_RETURN && self == run) || has_finished(run)) {
    failed = end_run(run);
  } else if (outcome == PYGEN_RETURN && run->withdraws && kind_of(run->block) == TASK_NESTED) {
    /* An async generator has yielded, to code that shares its context but is not inside it. */
    failed = withdraw_open_block(run->task);
    run->is_withdrawn = !failed;
  }
  if (!failed) return outcome;
  Py_CLEAR(*result);
  return PYGEN_ERROR;
}

static inline PySendResult resume(Run* self, PyObject* method, PyObject* value, PyObject** result) {
  Run* run = self->whole ? self->whole : self;
  if (!try_lock(&run->is_running)) return pass_on(self, method, value, result);
  const PySendResult outcome = resume_in_task(self, run, method, value, result);
  unlock(&run->is_running);
  return outcome;
}

static PySendResult run_am_send(PyObject* self, PyObject* value, PyObject** result) {
  return resume((Run*)self, NULL, value, result);
}

static PyObject* run_send(PyObject* self, PyObject* value) {
  PyObject* result;
  if (run_am_send(self, value, &result) != PYGEN_RETURN) return result;
  PyObject* stop = result == Py_None ? PyObject_CallNoArgs(PyExc_StopIteration)
                                     : PyObject_CallOneArg(PyExc_StopIteration, result);
  if (stop) PyErr_SetObject(PyExc_StopIteration, stop);
  Py_XDECREF(stop);
  Py_DECREF(result);
  return NULL;
}

static PyObject* run_next(PyObject* self) { return run_send(self, Py_None); }

static PyObject* run_throw(PyObject* self, PyObject* arguments) {
  PyObject* result;
  resume((Run*)self, words.throw, arguments, &result);
  return result;
}

static PyObject* run_close(PyObject* self, PyObject* arguments) {
  PyObject* result;
  resume((Run*)self, words.close, arguments, &result);
  return result;
}

static PyObject* run_await(PyObject* self) {
  const Run* run = (Run*)self;
  if (run->returns != COROUTINE || run->state != OPEN) return Py_NewRef(self);
  /* Python makes this check only for its own coroutines. */
  PyObject* awaited = PyObject_GetAttr(run->inner, words.cr_await);
  if (!awaited) return NULL;
  Py_DECREF(awaited);
  if (awaited == Py_None) return Py_NewRef(self);
  return PyErr_Format(PyExc_RuntimeError, "coroutine is being awaited already");
}

/* The event loop closes the async generators that are left open. It must be told of the run, and
   not of `inner`, or the task would not end when that is closed. */
static PyObject* call_with_own_hooks(Run* run, PyObject* method, PyObject* arguments) {
  PyThreadState* thread = PyThreadState_Get();
  PyObject *first = thread->async_gen_firstiter, *finalizer = thread->async_gen_finalizer;
  run->is_hooked = 1;
  run->finalizer = Py_XNewRef(finalizer);
  thread->async_gen_firstiter = NULL;
  /* Any callable that does nothing with its argument will do. */
  if (finalizer) thread->async_gen_finalizer = (PyObject*)&PyBool_Type;
  PyObject* step = PyObject_Call(method, arguments, NULL);
  thread->async_gen_firstiter = first, thread->async_gen_finalizer = finalizer;
  if (!step || !first) return step;
  PyObject* result = PyObject_CallOneArg(first, (PyObject*)run);
  if (!result) Py_CLEAR(step);
  Py_XDECREF(result);
  return step;
}

static PyObject* new_step(PyObject* self, PyObject* name, PyObject* arguments) {
  Run* run = (Run*)self;
  PyObject* method = arguments ? PyObject_GetAttr(run->inner, name) : NULL;
  if (!method) return NULL;
  PyObject* inner = run->is_hooked ? PyObject_Call(method, arguments, NULL)
                                   : call_with_own_hooks(run, method, arguments);
  Py_DECREF(method);
  Run* step = inner ? (Run*)new_run(STEP, inner, run->block, 0) : NULL;
  if (step) step->whole = (Run*)Py_NewRef(self), step->sends = name == words.asend;
  return (PyObject*)step;
}

static PyObject* run_asend(PyObject* self, PyObject* args) {
  return new_step(self, words.asend, args);
}
static PyObject* run_athrow(PyObject* self, PyObject* args) {
  return new_step(self, words.athrow, args);
}
static PyObject* run_aclose(PyObject* self, PyObject* args) {
  return new_step(self, words.aclose, args);
}

static PyObject* run_anext(PyObject* self) {
  PyObject* arguments = PyTuple_Pack(1, Py_None);
  PyObject* step = run_asend(self, arguments);
  Py_XDECREF(arguments);
  return step;
}

static void finalize_async_generator(PyObject* self) {
  const Run* run = (Run*)self;
  if (run->state != OPEN || !run->finalizer) return;
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyObject* result = PyObject_CallOneArg(run->finalizer, self);
  if (!result) PyErr_WriteUnraisable(self);
  Py_XDECREF(result);
  PyErr_Restore(type, value, traceback);
}

static int run_traverse(PyObject* self, visitproc visit, void* arg) {
  const Run* run = (Run*)self;
  Py_VISIT(run->inner);
  Py_VISIT(run->block);
  Py_VISIT(run->whole);
  Py_VISIT(run->finalizer);
  return 0;
}

static void run_dealloc(PyObject* self) {
  Run* run = (Run*)self;
  if (run->weak_references) {
    PyObject_GC_UnTrack(self);
    PyObject_ClearWeakRefs(self);
    PyObject_GC_Track(self);
  }
  if (run->finalizer && PyObject_CallFinalizerFromDealloc(self) < 0) return;
  PyObject_GC_UnTrack(self);
  Py_TRASHCAN_BEGIN(self, run_dealloc) if (run->state == OPEN) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    /* Dropping it closes it, and its `finally` clauses are part of the task. */
    link_runner(run);
    Py_CLEAR(run->inner);
    unlink_runner(run);
    if (end_run(run) < 0) PyErr_WriteUnraisable(run->block);
    PyErr_Restore(type, value, traceback);
  }
  Py_XDECREF(run->inner);
  Py_XDECREF(run->block);
  Py_XDECREF(run->whole);
  Py_XDECREF(run->finalizer);
  PyObject_GC_Del(self);
  Py_TRASHCAN_END
}

/* With `__class__` too, so that `inspect.iscoroutine` and its kin accept the run. */
static PyObject* run_getattro(PyObject* self, PyObject* name) {
  if (PyUnicode_Compare(name, words.__class__) != 0) {
    PyObject* own = PyObject_GenericGetAttr(self, name);
    if (own || !PyErr_ExceptionMatches(PyExc_AttributeError)) return own;
    PyErr_Clear();
  }
  return PyObject_GetAttr(((Run*)self)->inner, name);
}

static int run_setattro(PyObject* self, PyObject* name, PyObject* value) {
  return PyObject_SetAttr(((Run*)self)->inner, name, value);
}

static PyObject* run_repr(PyObject* self) { return PyObject_Repr(((Run*)self)->inner); }

static PyMethodDef methods[] = {{"send", run_send, METH_O, NULL},
                                {"throw", run_throw, METH_VARARGS, NULL},
                                {"close", run_close, METH_VARARGS, NULL},
                                {0}};
/* `__await__()` gives an iterator, which a coroutine itself is not. */
static PyObject* run_iterator(PyObject* self, PyObject* Py_UNUSED(unused)) {
  Run* iterator = (Run*)new_run(STEP, Py_NewRef(self), ((Run*)self)->block, 0);
  if (iterator) iterator->state = DONE;
  return (PyObject*)iterator;
}

static PyMethodDef coroutine_methods[] = {
    {"send", run_send, METH_O, NULL},
    {"throw", run_throw, METH_VARARGS, NULL},
    {"close", run_close, METH_VARARGS, NULL},
    {"__await__", run_iterator, METH_NOARGS | METH_COEXIST, NULL},
    {0}};
static PyMethodDef async_methods[] = {{"asend", run_asend, METH_VARARGS, NULL},
                                      {"athrow", run_athrow, METH_VARARGS, NULL},
                                      {"aclose", run_aclose, METH_VARARGS, NULL},
                                      {0}};
static PyAsyncMethods sends = {.am_send = run_am_send};
static PyAsyncMethods awaits = {.am_await = run_await, .am_send = run_am_send};
static PyAsyncMethods iterates = {.am_aiter = PyObject_SelfIter, .am_anext = run_anext};

#define RUN_TYPE(name, ...)                             \
  {.ob_base = {PyObject_HEAD_INIT(NULL) 0},             \
   .tp_name = name,                                     \
   .tp_basicsize = sizeof(Run),                         \
   .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC, \
   .tp_dealloc = run_dealloc,                           \
   .tp_traverse = run_traverse,                         \
   .tp_getattro = run_getattro,                         \
   .tp_setattro = run_setattro,                         \
   .tp_repr = run_repr,                                 \
   .tp_weaklistoffset = offsetof(Run, weak_references), \
   __VA_ARGS__}
#define ITERATOR(table) .tp_iter = PyObject_SelfIter, .tp_iternext = run_next, .tp_methods = table

PyTypeObject run_types[] = {
    [STEP] = RUN_TYPE("async_generator_asend", ITERATOR(methods), .tp_as_async = &awaits),
    [COROUTINE] = RUN_TYPE("coroutine", ITERATOR(coroutine_methods), .tp_as_async = &awaits),
    [GENERATOR] = RUN_TYPE("generator", ITERATOR(methods), .tp_as_async = &sends),
    [AWAITABLE_GENERATOR] = RUN_TYPE("generator", ITERATOR(methods), .tp_as_async = &awaits),
    [ASYNC_GENERATOR] = RUN_TYPE("async_generator", .tp_methods = async_methods,
                                 .tp_as_async = &iterates, .tp_finalize = finalize_async_generator),
};

int prepare_run_types(void) {
  for (int returns = STEP; returns <= ASYNC_GENERATOR; returns++)
    if (PyType_Ready(&run_types[returns]) < 0) return -1;
  /* `await` and `yield from` need these slots. But a coroutine must not pass for an Iterable, or a
     generator for a Coroutine, and those checks go by the names. */
  PyTypeObject *coroutine = &run_types[COROUTINE], *generator = &run_types[AWAITABLE_GENERATOR];
  if (PyDict_DelItemString(coroutine->tp_dict, "__iter__") < 0 ||
      PyDict_DelItemString(coroutine->tp_dict, "__next__") < 0 ||
      PyDict_DelItemString(generator->tp_dict, "__await__") < 0)
    return -1;
  PyType_Modified(coroutine);
  PyType_Modified(generator);
  return 0;
}

PyObject* new_run(Returns returns, PyObject* inner, PyObject* block, TaskHandle task) {
  Run* run = (Run*)PyType_GenericAlloc(&run_types[returns], 0);
  if (!run) {
    Py_DECREF(inner);
    if (task) end_failed_block(block, kind_of(block), task);
    return NULL;
  }
  run->inner = inner;
  run->block = Py_NewRef(block);
  run->returns = returns;
  if (task) {
    Beginning rest = {.runner = (uintptr_t)&run->runner};
    shim.continue_in(task, &rest);
    run->task = rest.task;
    run->state = OPEN;
    run->withdraws = 1;
    run->is_withdrawn = returns != GENERATOR;
  }
  return (PyObject*)run;
}
