/* Caller, the base class of a decorated function. It calls the function inside a block, and has no
   frame of its own. pyittbind/_core/_decorating.py makes it look like the function. */
#include "runs.h"

#include <pthread.h>
#include <stddef.h>
#include <structmember.h>
#include <sys/auxv.h>
#include <sys/resource.h>

typedef struct Caller {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  PyObject *block, *function;
  PyObject* weak_references;
  TaskKind kind;
  Returns returns;
  /* The function's own code runs at the call, as it only wraps one that returns `returns`. */
  int runs_at_call;
} Caller;

PER_THREAD int nested_calls;

/* Returns how large the calling thread's stack can become, or 0 if that is not known. */
static size_t measure_stack(char** lowest) {
  pthread_attr_t attributes;
  size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &attributes)) return 0;
  pthread_attr_getstack(&attributes, (void**)lowest, &size);
  pthread_attr_destroy(&attributes);
#ifndef __GLIBC__
  /* For the first thread's stack, musl reports only how far it has grown yet. The kernel puts
     AT_RANDOM's bytes just above the part that musl reports, and AT_EXECFN's at the very top. */
  struct rlimit most;
  const int is_first = getauxval(AT_RANDOM) - (uintptr_t)*lowest < size + getauxval(AT_PAGESZ);
  if (is_first && getrlimit(RLIMIT_STACK, &most) == 0) {
    size = most.rlim_cur < getauxval(AT_EXECFN) ? most.rlim_cur : 0;
    *lowest = (char*)getauxval(AT_EXECFN) - size;
  }
#endif
  return size;
}

int check_stack(void) {
  enum { RESERVE = 128 << 10 };
  static __thread char *lowest, *limit;
  if (!lowest) {
    const size_t size = measure_stack(&lowest);
    if (!size) return 0;
    limit = lowest + (size / 4 < RESERVE ? size / 4 : RESERVE);
  }
  const char* position = __builtin_frame_address(0);
  if (position < lowest || position > limit) return 0;
  PyErr_SetString(PyExc_RecursionError,
                  "maximum recursion depth exceeded: decorated functions have used up the C stack");
  return -1;
}

static int has_started(PyObject* generator) {
#if PY_VERSION_HEX < 0x030B0000
  const PyFrameObject* frame = ((PyGenObject*)generator)->gi_frame;
  return !frame || frame->f_lasti >= 0;
#else
  PyObject* suspended = PyObject_GetAttr(generator, words.gi_suspended);
  Py_XDECREF(suspended);
  return suspended == Py_True;
#endif
}

/* `types.coroutine` can make a generator function awaitable after it has been decorated. */
static Returns kind_of_generator(PyObject* generator) {
  PyObject* code = PyObject_GetAttr(generator, words.gi_code);
  const int is_awaitable = code && ((PyCodeObject*)code)->co_flags & CO_ITERABLE_COROUTINE;
  if (!code) PyErr_Clear();
  Py_XDECREF(code);
  return is_awaitable ? AWAITABLE_GENERATOR : GENERATOR;
}

/* What kind of run the function's result needs. */
static inline Returns run_for(PyObject* result, const Caller* caller) {
  const PyTypeObject* type = Py_TYPE(result);
  /* Whoever else has it would run it behind the run's back. */
  if (caller->runs_at_call && !has_one_reference(result)) return VALUE;
  if (type == &PyCoro_Type || type == &run_types[COROUTINE]) return COROUTINE;
  if (caller->returns == VALUE) return VALUE;
  if (type == &PyGen_Type)
    return caller->runs_at_call && has_started(result) ? VALUE : kind_of_generator(result);
  if (type == &PyAsyncGen_Type) return ASYNC_GENERATOR;
  for (Returns returns = GENERATOR; returns <= ASYNC_GENERATOR; returns++)
    if (type == &run_types[returns]) return returns;
  /* Cython has types of its own. */
  return caller->runs_at_call ? VALUE : caller->returns;
}

static inline PyObject* call_in_block(const Caller* caller, PyObject* const* args, size_t flags,
                                      PyObject* keywords) {
  static const Holder NESTED = {NESTS, 0, NULL};
  TaskHandle task = 0;
  if (caller->runs_at_call &&
      begin_block(caller->block, caller->kind, OWNED_BY_DECORATOR, &NESTED, &task) < 0)
    return NULL;
  PyObject* result = PyObject_Vectorcall(caller->function, args, flags, keywords);
  if (!result) {
    if (task) end_failed_block(caller->block, caller->kind, task);
    return NULL;
  }
  const Returns returns = run_for(result, caller);
  if (returns == VALUE && task && caller->kind == TASK_NESTED)
    return shim.end(task, NULL, 0), result;
  /* The blocks after TASK_EVENT cannot move to another runner, so the run begins them again. */
  if (task && (returns == VALUE || caller->kind > TASK_EVENT)) {
    if (end_block(caller->block, caller->kind, task, NULL) < 0) Py_CLEAR(result);
    task = 0;
  }
  return result && returns != VALUE ? new_run(returns, result, caller->block, task) : result;
}

static PyObject* caller_call(PyObject* self, PyObject* const* args, size_t flags,
                             PyObject* keywords) {
  const Caller* caller = (Caller*)self;
  if (enter_nested_call() < 0) return NULL;
  PyObject* result = is_wanted(caller->kind)
                         ? call_in_block(caller, args, flags, keywords)
                         : PyObject_Vectorcall(caller->function, args, flags, keywords);
  nested_calls--;
  return result;
}

static PyObject* caller_new(PyTypeObject* type, PyObject* arguments,
                            PyObject* Py_UNUSED(keywords)) {
  PyObject *block, *function;
  int returns, runs_at_call;
  if (!PyArg_ParseTuple(arguments, "OOip", &block, &function, &returns, &runs_at_call)) return NULL;
  if (!is_block(block) || returns < VALUE || returns > ASYNC_GENERATOR)
    return PyErr_Format(PyExc_TypeError, "expected a block and what its function returns");
  Caller* caller = (Caller*)type->tp_alloc(type, 0);
  if (!caller) return NULL;
  caller->vectorcall = caller_call;
  caller->block = Py_NewRef(block);
  caller->function = Py_NewRef(function);
  caller->kind = kind_of(block);
  caller->returns = returns;
  caller->runs_at_call = runs_at_call;
  return (PyObject*)caller;
}

static int caller_traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(((Caller*)self)->block);
  Py_VISIT(((Caller*)self)->function);
  return 0;
}

static void caller_dealloc(PyObject* self) {
  PyObject_GC_UnTrack(self);
  if (((Caller*)self)->weak_references) PyObject_ClearWeakRefs(self);
  Py_XDECREF(((Caller*)self)->block);
  Py_XDECREF(((Caller*)self)->function);
  Py_TYPE(self)->tp_free(self);
}

static PyObject* caller_bind(PyObject* self, PyObject* instance, PyObject* Py_UNUSED(type)) {
  return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

static PyMemberDef members[] = {
    {"__wrapped__", T_OBJECT, offsetof(Caller, function), READONLY, NULL},
    {"_pyittbind_block", T_OBJECT, offsetof(Caller, block), READONLY, NULL},
    {0}};

#define CALLER_FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL)

static PyTypeObject caller_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "pyittbind._speedups.Caller",
    .tp_basicsize = sizeof(Caller),
    .tp_flags = CALLER_FLAGS | Py_TPFLAGS_HAVE_GC,
    .tp_vectorcall_offset = offsetof(Caller, vectorcall),
    .tp_weaklistoffset = offsetof(Caller, weak_references),
    .tp_call = PyVectorcall_Call,
    .tp_new = caller_new,
    .tp_traverse = caller_traverse,
    .tp_dealloc = caller_dealloc,
    .tp_members = members,
};

static PyTypeObject binding_caller_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "pyittbind._speedups.BindingCaller",
    .tp_base = &caller_type,
    .tp_flags = CALLER_FLAGS | Py_TPFLAGS_METHOD_DESCRIPTOR,
    .tp_vectorcall_offset = offsetof(Caller, vectorcall),
    .tp_call = PyVectorcall_Call,
    .tp_descr_get = caller_bind,
};

/* CPython does not pass these two flags on to a class that is written in Python. */
PyObject* inherit_speed(PyObject* Py_UNUSED(module), PyObject* object) {
  PyTypeObject* type = (PyTypeObject*)object;
  if (!PyType_Check(object) || !PyType_IsSubtype(type, &caller_type))
    return PyErr_Format(PyExc_TypeError, "expected a subclass of Caller");
  if (type->tp_call == PyVectorcall_Call) type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
  if (type->tp_descr_get == caller_bind)
    type->tp_flags |= Py_TPFLAGS_METHOD_DESCRIPTOR | Py_TPFLAGS_IMMUTABLETYPE;
  Py_RETURN_NONE;
}

int add_caller_types(PyObject* module) {
  if (PyModule_AddType(module, &caller_type) < 0) return -1;
  return PyModule_AddType(module, &binding_caller_type);
}
