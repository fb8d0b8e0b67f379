/* Learns of Python's calls through `sys.monitoring`, which CPython has from 3.12 on. */
#include "functions.h"
/* Python.h, which that includes, must come first. */
#include <pthread.h>

enum Event { START, RESUME, THROW, RETURN, YIELD, UNWIND, EVENT_COUNT };
static const char* const EVENT_NAMES[] = {"PY_START",  "PY_RESUME", "PY_THROW",
                                          "PY_RETURN", "PY_YIELD",  "PY_UNWIND"};

/* A callback with a vectorcall of its own, which CPython calls more quickly than a built-in. */
typedef struct Callback {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  /* What it returns for code that is not traced. CPython then leaves that place out for good, but
     it refuses that for the events of an exception. */
  PyObject* if_unwanted;
} Callback;

static PyTypeObject callback_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "pyittbind._speedups.Callback",
    .tp_basicsize = sizeof(Callback),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(Callback, vectorcall),
    .tp_call = PyVectorcall_Call,
};

static PyObject* monitoring;
static int tool = -1;
static long begin_events, end_events;
/* How many threads and greenlets have an open call. Their ends are needed even after the last
 * request. */
static ATOMIC size_t busy_stacks;

static QUICK_PER_THREAD Call* spare;
static pthread_key_t spare_key;

static void free_spare(void* Py_UNUSED(unused)) {
  for (Call* next; spare; spare = next) {
    next = spare->outer;
    free(spare);
  }
}

static const void* current_frame(const PyThreadState* thread) {
#if PY_VERSION_HEX < 0x030D0000
  return thread->cframe->current_frame;
#else
  return thread->current_frame;
#endif
}

static PyObject* failed(void) {
  /* Our own Python code needs more room than is left. The call goes unrecorded. */
  if (!PyErr_ExceptionMatches(PyExc_RecursionError)) return NULL;
  PyErr_Clear();
  Py_RETURN_NONE;
}

__attribute__((flatten)) static PyObject* on_begin(PyObject* self, PyObject* const* args,
                                                   size_t flags, PyObject* Py_UNUSED(keywords)) {
  if (!COUNT || !PyCode_Check(args[0]) || is_hiding) Py_RETURN_NONE;
  PyCodeObject* code = (PyCodeObject*)args[0];
  Function* function = known_function(args[0]);
  if (!function || function->version != requests_version) {
    PyObject* globals = PyEval_GetGlobals();
    if (!globals) Py_RETURN_NONE;
    if (!(function = judge_function(code, globals))) return failed();
  }
  if (!function->is_wanted) return Py_NewRef(((Callback*)self)->if_unwanted);

  Call* call = spare;
  if (call) {
    spare = call->outer;
  } else {
    if (!(call = malloc(sizeof *call))) Py_RETURN_NONE;
    pthread_setspecific(spare_key, call);
  }
  PyThreadState* thread = PyThreadState_Get();
  const int result = begin_call(thread, call, function, code, current_frame(thread));
  if (result <= 0) call->outer = spare, spare = call;
  if (result > 0 && !call->outer) busy_stacks++;
  return result < 0 ? failed() : Py_NewRef(Py_None);
}

__attribute__((flatten)) static PyObject* on_end(PyObject* self, PyObject* const* args,
                                                 size_t flags, PyObject* Py_UNUSED(keywords)) {
  if (!COUNT || !PyCode_Check(args[0])) Py_RETURN_NONE;
  const Function* function = known_function(args[0]);
  if (!function || !function->open_calls) {
    /* A function that began before the request may yet be called again, and be wanted then. */
    const int is_judged = function && function->version == requests_version;
    const int is_unwanted = !request_count || (is_judged && !function->is_wanted);
    return Py_NewRef(is_unwanted ? ((Callback*)self)->if_unwanted : Py_None);
  }
  PyThreadState* thread = PyThreadState_Get();
  const void* frame = current_frame(thread);
  const Calls* calls = current_calls(thread);
  const Call* ended = calls ? calls->innermost : NULL;
  while (ended && !(ended->frame == frame && ended->function == function)) ended = ended->outer;
  /* It is the innermost, unless another tool has kept us from seeing an end. */
  for (Call* call = NULL; ended && call != ended;) {
    call = calls->innermost;
    if (!call->outer) busy_stacks--;
    end_call(call);
    call->outer = spare, spare = call;
  }
  Py_RETURN_NONE;
}

static int call_monitoring(const char* method, const char* format, ...) {
  va_list list;
  va_start(list, format);
  PyObject* arguments = Py_VaBuildValue(format, list);
  va_end(list);
  PyObject* function = arguments ? PyObject_GetAttrString(monitoring, method) : NULL;
  PyObject* result = function ? PyObject_CallObject(function, arguments) : NULL;
  Py_XDECREF(arguments);
  Py_XDECREF(function);
  Py_XDECREF(result);
  return result ? 0 : -1;
}

/* The events' numbers differ between releases. */
static int register_callback(enum Event event) {
  PyObject* events = PyObject_GetAttrString(monitoring, "events");
  PyObject* number = events ? PyObject_GetAttrString(events, EVENT_NAMES[event]) : NULL;
  PyObject* disable = number ? PyObject_GetAttrString(monitoring, "DISABLE") : NULL;
  Callback* callback = disable ? PyObject_New(Callback, &callback_type) : NULL;
  Py_XDECREF(events);
  if (!callback) return -1;
  callback->vectorcall = event < RETURN ? on_begin : on_end;
  callback->if_unwanted = event == THROW || event == UNWIND ? Py_None : disable;
  *(event < RETURN ? &begin_events : &end_events) |= PyLong_AsLong(number);
  return call_monitoring("register_callback", "(iNN)", tool, number, callback);
}

/* Returns whether we have a tool id now, or -1 with an exception. */
static int claim_tool(void) {
  if (!monitoring) {
    if (PyType_Ready(&callback_type) < 0) return -1;
    pthread_key_create(&spare_key, free_spare);
    if (!(monitoring = Py_XNewRef(PySys_GetObject("monitoring")))) return 0;
  }
  /* The other ids are meant for debuggers, coverage, profilers and optimizers. */
  for (int id = 4; id >= 3 && tool < 0; id--) {
    if (call_monitoring("use_tool_id", "(is)", id, "pyittbind") == 0) {
      tool = id;
      for (enum Event event = 0; event < EVENT_COUNT; event++)
        if (register_callback(event) < 0) return -1;
    } else if (PyErr_ExceptionMatches(PyExc_ValueError)) {
      PyErr_Clear();
    } else {
      return -1;
    }
  }
  return tool >= 0;
}

/* Another tool may have freed our id, and may be using it now. */
static void check_tool(void) {
  PyObject* name = tool < 0 ? NULL : PyObject_CallMethod(monitoring, "get_tool", "i", tool);
  if (!name || !PyUnicode_Check(name) || PyUnicode_CompareWithASCIIString(name, "pyittbind"))
    tool = -1;
  PyErr_Clear();
  Py_XDECREF(name);
}

int install_hook(void) {
  check_tool();
  const int has_tool = claim_tool();
  if (!has_tool)
    warn_of_functions("other tools use both free ids of sys.monitoring, so no calls are recorded");
  if (has_tool <= 0) return has_tool;
  /* This brings back the places that an earlier request did not want. */
  if (call_monitoring("restart_events", "()") < 0) return -1;
  return call_monitoring("set_events", "(il)", tool, begin_events | end_events);
}

int remove_hook(void) {
  check_tool();
  if (tool < 0) return 0;
  /* No call begins after this, so the count of open ones can only fall. */
  if (call_monitoring("set_events", "(il)", tool, end_events) < 0) return -1;
  return busy_stacks ? 0 : call_monitoring("set_events", "(ii)", tool, 0);
}
