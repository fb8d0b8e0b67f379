#include "blocks.h"

#include "itt_calls.h"

enum { CALL_SITE_SLOTS = 1024 };

#if PY_VERSION_HEX < 0x030B0000
static int PyFrame_GetLasti(PyFrameObject* frame) { return frame->f_lasti; }
static PyObject* PyFrame_GetGenerator(PyFrameObject* frame) { return Py_XNewRef(frame->f_gen); }
#endif

int is_entering(PyFrameObject* frame) {
  PyCodeObject* code = PyFrame_GetCode(frame);
  const PyObject* name = code->co_name;
  Py_DECREF(code);
  return name == words.__enter__ || name == words.enter_context || name == words.__aenter__ ||
         name == words.enter_async_context;
}

int ask_for_holder(PyFrameObject* frame, int in_generator, Holder* holder) {
  PyObject* found = PyObject_CallFunctionObjArgs(python.find_holder, frame,
                                                 in_generator ? Py_True : Py_False, NULL);
  if (!found) return -1;
  *holder = (Holder){(Holding)PyLong_AsLong(PyTuple_GET_ITEM(found, 0)),
                     PyLong_AsSize_t(PyTuple_GET_ITEM(found, 1)),
                     (PyFrameObject*)Py_NewRef(PyTuple_GET_ITEM(found, 2))};
  Py_DECREF(found);
  return 0;
}

/* The caller holds its own block, unless it may be a context manager that wraps ours. */
static int find_holder(Holder* holder) {
  PyFrameObject* frame = PyEval_GetFrame();
  if (!frame) return 0;
  PyCodeObject* code = PyFrame_GetCode(frame);
  const int code_flags = code->co_flags;
  Py_DECREF(code);
  int may_wrap = is_entering(frame);
  if (code_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR)) {
    PyFrameObject* caller = PyFrame_GetBack(frame);
    may_wrap |= caller && is_entering(caller);
    Py_XDECREF(caller);
  }
  if (may_wrap) return ask_for_holder(frame, 0, holder);
  const int awaits = code_flags & (CO_COROUTINE | CO_ASYNC_GENERATOR | CO_ITERABLE_COROUTINE);
  holder->how = awaits ? AWAITS : code_flags & CO_GENERATOR ? YIELDS : NESTS;
  holder->frame = (PyFrameObject*)Py_NewRef(frame);
  return 0;
}

/* The name of an unnamed block, as a new reference. */
static PyObject* call_site(PyFrameObject* frame) {
  static struct {
    PyObject *code, *name;
    int instruction;
    SpinLock in_use;
  } sites[CALL_SITE_SLOTS];
  if (!frame) return PyObject_CallOneArg(python.call_site, Py_None);
  PyObject* code = (PyObject*)PyFrame_GetCode(frame);
  Py_DECREF(code);
  const int instruction = PyFrame_GetLasti(frame);
  __auto_type site = &sites[slot_of((uintptr_t)code + instruction, CALL_SITE_SLOTS)];
  lock(&site->in_use);
  const int is_known = site->code == code && site->instruction == instruction;
  PyObject* name = is_known ? Py_NewRef(site->name) : NULL;
  unlock(&site->in_use);
  if (is_known || !(name = PyObject_CallOneArg(python.call_site, (PyObject*)frame))) return name;
  lock(&site->in_use);
  PyObject *old_code = site->code, *old_name = site->name;
  site->code = Py_NewRef(code), site->name = Py_NewRef(name), site->instruction = instruction;
  unlock(&site->in_use);
  Py_XDECREF(old_code);
  Py_XDECREF(old_name);
  return name;
}

static int read_detail(PyObject* block, PyObject* name, uintptr_t* detail) {
  PyObject* number = PyObject_CallMethodOneArg(block, words._detail, name);
  if (!number) return -1;
  *detail = (uintptr_t)PyLong_AsVoidPtr(number);
  Py_DECREF(number);
  return 0;
}

static PyObject* forget_runner(PyObject* runner, PyObject* reference) {
  shim.forget_runner((uintptr_t)PyLong_AsVoidPtr(runner), reference);
  Py_RETURN_NONE;
}

/* A weak reference to the coroutine or async generator that holds a block, or NULL. */
static PyObject* refer_to_coroutine(const Holder* holder) {
  static PyMethodDef definition = {"forget_runner", forget_runner, METH_O, NULL};
  PyObject* coroutine = holder->frame ? PyFrame_GetGenerator(holder->frame) : NULL;
  if (!coroutine) return NULL;
  /* A coroutine often enters several blocks in a row. Only with a GIL is the latest remembered. */
  static PyObject* latest;
  PyObject* known = latest ? referent(latest) : NULL;
  Py_XDECREF(known);
  if (known == coroutine) {
    Py_DECREF(coroutine);
    return Py_NewRef(latest);
  }
  _PyErr_StackItem* item = PyThreadState_Get()->exc_info;
  for (size_t skipped = 0; skipped < holder->skipped && item->previous_item; skipped++)
    item = item->previous_item;
  PyObject* runner = PyLong_FromVoidPtr(item);
  PyObject* callback = runner ? PyCFunction_New(&definition, runner) : NULL;
  PyObject* reference = callback ? PyWeakref_NewRef(coroutine, callback) : NULL;
  if (!reference) PyErr_Clear();
  if (HAS_GIL) Py_XSETREF(latest, Py_XNewRef(reference));
  Py_XDECREF(callback);
  Py_XDECREF(runner);
  Py_DECREF(coroutine);
  return reference;
}

static void begin_at_place(Beginning* beginning, const Holder* holder) {
  const Place place = find_place();
  beginning->runner = holder->skipped < place.runner_count ? place.runners[holder->skipped] : 0;
  shim.begin(&place, beginning);
}

/* A block that Python describes as two callables, which are C functions: its begin and its end. */
static int begin_steps(PyObject* block, PyObject* name, uintptr_t owner, const Holder* holder,
                       TaskHandle* task) {
  const int suspends = holder->how != NESTS || (look_around(), view.greenlet);
  PyObject* steps =
      PyObject_CallMethodObjArgs(block, words._steps, name, suspends ? Py_True : Py_False, NULL);
  if (!steps) return -1;
  Beginning beginning = {.kind = TASK_OTHER, .owner = owner};
  begin_at_place(&beginning, holder);
  PyObject* key = PyLong_FromUnsignedLongLong(*task = beginning.task);
  PyObject* result = key && PyDict_SetItem(python.open_steps, key, steps) == 0
                         ? PyObject_CallNoArgs(PyTuple_GET_ITEM(steps, 0))
                         : NULL;
  if (!result) shim.end(*task, NULL, 0);
  Py_XDECREF(result);
  Py_XDECREF(key);
  Py_DECREF(steps);
  return result ? 0 : -1;
}

static int end_steps(PyObject* block, TaskHandle task, PyObject* error) {
  PyObject* key = PyLong_FromUnsignedLongLong(task);
  PyObject* steps = NULL;
  if (key) PyDict_Pop(python.open_steps, key, &steps);
  Py_XDECREF(key);
  shim.end(task, NULL, 0);
  if (!steps) return key ? 0 : -1;
  PyObject* noting =
      error ? PyObject_CallMethodObjArgs(block, words._failed, steps, error, NULL) : NULL;
  if (PyErr_ExceptionMatches(PyExc_RecursionError)) PyErr_Clear();
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyObject* result = PyObject_CallNoArgs(noting ? noting : PyTuple_GET_ITEM(steps, 1));
  if (type) PyErr_Restore(type, value, traceback);
  Py_XDECREF(result);
  Py_XDECREF(noting);
  Py_DECREF(steps);
  return result && !type ? 0 : -1;
}

static __attribute__((noinline)) void begin_in_full(PyObject* block, Beginning* beginning,
                                                    const Holder* holder) {
  PyObject *details = SLOT(block, Block, _details), *overlapped = Py_None;
  if (details != Py_None) overlapped = PyTuple_GET_ITEM(details, 2);
  if (beginning->kind == TASK_NESTED) {
    if (overlapped == Py_None) beginning->flags |= BEGIN_MAY_OVERLAP;
    if (overlapped == Py_None ? holder->how != NESTS : overlapped == Py_True)
      beginning->kind = TASK_OVERLAPPED;
  }
  if (details != Py_None) {
    const int nests = beginning->kind == TASK_NESTED;
    beginning->id = native_id(PyTuple_GET_ITEM(details, 0), beginning->domain, nests);
    beginning->parent = native_id(PyTuple_GET_ITEM(details, 1), beginning->domain, 1);
  }
  begin_at_place(beginning, holder);
}

static inline int begin_named(PyObject* block, PyObject* name, TaskKind kind, uintptr_t owner,
                              const Holder* holder, TaskHandle* task) {
  IttString* text = NULL;
  IttDomain* domain = NULL;
  uintptr_t detail = 0;
  int sends = *listening != 0;
  if (kind <= TASK_FRAME) {
    sends = resolve(name, SLOT(block, Block, _domain), &text, &domain);
  } else if (kind == TASK_TRACK || (kind == TASK_EVENT && sends)) {
    if (read_detail(block, name, &detail) < 0) return -1;
  }
  if (sends < 0) return -1;

  /* A generator shares its context with the code that reads it, which is not inside its blocks. */
  OpenBlocks* list = NULL;
  PyObject* coroutine = NULL;
  if (kind == TASK_NESTED && *listening && holder->how != YIELDS) {
    if (holder->how == AWAITS) coroutine = refer_to_coroutine(holder);
    if (!(list = own_open_blocks())) {
      Py_XDECREF(coroutine);
      return -1;
    }
  }

  const PyThreadState* thread = look_around();
  uintptr_t runner = 0;
  const int is_plain = kind == TASK_NESTED && holder->how == NESTS && view.is_plain &&
                       SLOT(block, Block, _details) == Py_None;
  if (!is_plain || !(*task = shim.begin_plain(domain, text, owner, (uintptr_t)thread->context))) {
    Beginning beginning = {.kind = kind,
                           .flags = sends ? BEGIN_SEND : 0,
                           .domain = domain,
                           .name = text,
                           .owner = owner,
                           .detail = detail};
    begin_in_full(block, &beginning, holder);
    *task = beginning.task;
    runner = holder->how == BY_HAND  ? IN_WHOLE_CONTEXT
             : holder->how == AWAITS ? beginning.runner
                                     : 0;
  }
  if (list) add_open_block(list, (Entered){*task, runner, coroutine});
  return 0;
}

int begin_any_block(PyObject* block, TaskKind kind, uintptr_t owner, const Holder* holder,
                    TaskHandle* task) {
  PyObject* name = SLOT(block, Block, _name);
  const int needs_name = name == Py_None && kind != TASK_FRAME && kind != TASK_PAUSE;
  name = needs_name ? call_site(holder->frame) : Py_NewRef(name);
  if (!name) return -1;
  const int result = kind == TASK_OTHER ? begin_steps(block, name, owner, holder, task)
                                        : begin_named(block, name, kind, owner, holder, task);
  Py_DECREF(name);
  return result;
}

int end_block(PyObject* block, TaskKind kind, TaskHandle task, PyObject* error) {
  if (kind == TASK_OTHER) return end_steps(block, task, error);
  PyObject *type = NULL, *value = NULL, *traceback = NULL;
  if (error && task && kind <= TASK_FRAME && *listening) {
    Py_XDECREF(PyObject_CallFunction(python.note_exception, "KO", (unsigned long long)task, error));
    /* At the recursion limit, noting the exception fails too. */
    if (PyErr_ExceptionMatches(PyExc_RecursionError)) PyErr_Clear();
    PyErr_Fetch(&type, &value, &traceback);
  }
  shim.end(task, NULL, 0);
  if (type) PyErr_Restore(type, value, traceback);
  return type ? -1 : 0;
}

void end_failed_block(PyObject* block, TaskKind kind, TaskHandle task) {
  PyObject *type, *error, *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  if (end_block(block, kind, task, error) < 0) {
    PyObject* context = error;
    if (traceback) PyException_SetTraceback(context, traceback);
    Py_DECREF(type);
    Py_XDECREF(traceback);
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (error == context) {
      Py_DECREF(context);
    } else {
      PyException_SetContext(error, context);
    }
  }
  PyErr_Restore(type, error, traceback);
}

SHORTCUT(block_enter) {
  if (COUNT != 1 || keywords || !is_block(args[0])) return DEFER();
  PyObject* block = args[0];
  const TaskKind kind = kind_of(block);
  if (!is_wanted(kind)) return Py_NewRef(block);
  Holder holder = {NESTS, 0, NULL};
  const int needs_frame = has_runners(PyThreadState_Get()) || SLOT(block, Block, _name) == Py_None;
  if (needs_frame && find_holder(&holder) < 0) return NULL;
  TaskHandle task;
  const int result = begin_block(block, kind, (uintptr_t)block, &holder, &task);
  Py_XDECREF(holder.frame);
  return result < 0 ? NULL : Py_NewRef(block);
}

SHORTCUT(block_exit) {
  if (COUNT != 4 || keywords || !is_block(args[0])) return DEFER();
  PyObject *block = args[0], *error = args[2] == Py_None ? NULL : args[2];
  const TaskKind kind = kind_of(block);
  if (!is_wanted(kind)) Py_RETURN_NONE;
  if (kind == TASK_NESTED && !error && shim.end_plain((uintptr_t)block, NULL)) Py_RETURN_NONE;
  const Place place = find_place();
  const TaskHandle task = shim.find_owned(&place, (uintptr_t)block, 1);
  return end_block(block, kind, task, error) < 0 ? NULL : Py_NewRef(Py_None);
}

static int is_holding(PyObject* object) {
  return Py_IS_TYPE(object, TYPE(Holding)) && SLOT(object, Holding, _sync) &&
         SLOT(object, Holding, _lock) && SLOT(object, Holding, _address);
}

SHORTCUT(holding_enter) {
  if (COUNT != 1 || keywords || !is_holding(args[0])) return DEFER();
  void* address = NULL;
  if (listening) {
    PyObject* number = PyObject_CallMethodNoArgs(SLOT(args[0], Holding, _sync), words._create);
    if (!number) return NULL;
    address = PyLong_AsVoidPtr(number);
    Py_BEGIN_CRITICAL_SECTION(args[0]);
    Py_SETREF(SLOT(args[0], Holding, _address), number);
    Py_END_CRITICAL_SECTION();
    ITT_CALL(shim.table(), sync_prepare, address);
  }
  PyObject* result = PyObject_CallMethodNoArgs(SLOT(args[0], Holding, _lock), words.__enter__);
  if (address && result) ITT_CALL(shim.table(), sync_acquired, address);
  if (address && !result) ITT_CALL(shim.table(), sync_cancel, address);
  return result;
}

SHORTCUT(holding_exit) {
  if (COUNT != 4 || keywords || !is_holding(args[0])) return DEFER();
  void* address;
  Py_BEGIN_CRITICAL_SECTION(args[0]);
  address = PyLong_AsVoidPtr(SLOT(args[0], Holding, _address));
  Py_END_CRITICAL_SECTION();
  if (address) ITT_CALL(shim.table(), sync_releasing, address);
  PyObject* const arguments[] = {SLOT(args[0], Holding, _lock), args[1], args[2], args[3]};
  return PyObject_VectorcallMethod(words.__exit__, arguments, 4, NULL);
}
