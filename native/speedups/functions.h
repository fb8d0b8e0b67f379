/* Traces the calls of Python functions. function_filter.c decides which, and function_calls.c tells
   the collector. The hook is in function_monitoring.c or, before 3.12, function_evaluation.c. */
#ifndef PYITTBIND_SPEEDUPS_FUNCTIONS_H
#define PYITTBIND_SPEEDUPS_FUNCTIONS_H

#include "handles.h"
/* Python.h, which that includes, must come first. */
#include "collector_probes.h"

#pragma GCC visibility push(hidden)

/* What is known of one code object. It lives in the object's extra slot. */
typedef struct Function {
  IttString* ATOMIC name; /* NULL until it is first wanted. */
  /* The next two hold while this equals `requests_version`. */
  ATOMIC uint64_t version;
  ATOMIC int is_wanted;
  ATOMIC uint64_t shortest_ns;
  ATOMIC size_t open_calls;
} Function;

/* What `prepare_functions` is given; pyittbind/_speedups.pyi says what each is. */
extern struct Tracing {
  PyObject *domain, *qualified_name, *warn;
  ProbeTable probes; /* All NULL under a collector that is not ours, or is too old. */
  int can_defer;     /* The collector takes timestamps, so a begin can be sent late. */
  Py_ssize_t slot;
} tracing;

extern ATOMIC uint64_t requests_version;
extern ATOMIC size_t request_count;

#if PY_VERSION_HEX < 0x030C0000
#define PyUnstable_Eval_RequestCodeExtraIndex _PyEval_RequestCodeExtraIndex
#define PyUnstable_Code_SetExtra _PyCode_SetExtra
#endif

static inline Function* known_function(PyObject* code) {
  /* This is what PyUnstable_Code_GetExtra does. Its struct has been the same since Python 3.6. */
  const struct {
    Py_ssize_t size;
    void* slots[];
  }* extra = __atomic_load_n(&((PyCodeObject*)code)->co_extra, __ATOMIC_ACQUIRE);
  return extra && tracing.slot < extra->size ? extra->slots[tracing.slot] : NULL;
}

/* Brings the code's Function up to date. On failure it returns NULL, with an exception set. */
Function* judge_function(PyCodeObject* code, PyObject* globals);

/* One call, or one resumption of a generator or coroutine. */
typedef struct Call {
  struct Call* outer;
  struct Calls* calls;
  const void* frame;
  Function* function;
  IttDomain* domain;
  enum { ENTERED, DEFERRED, SENT } state;
  uint64_t shortest_ns;
  /* The rest is not used for an ENTERED call, which our collector keeps by itself. */
  uint64_t id; /* 0 unless it is an overlapped task. */
  uint64_t began_ns, timestamp;
  TaskRef within, ref;
} Call;

/* The open calls of a thread's main greenlet, or of another greenlet. */
typedef struct Calls {
  Call* innermost;
  uintptr_t greenlet;
  struct Calls* next;
} Calls;

/* musl refuses to open a library that uses this quickest kind of thread-local variable. */
#ifdef __GLIBC__
#define QUICK_PER_THREAD __thread __attribute__((tls_model("initial-exec")))
#else
#define QUICK_PER_THREAD __thread
#endif

/* Those of the thread's current greenlet, or NULL if that has none. */
Calls* current_calls(PyThreadState* thread);

/* Fills in `call` and returns 1. Returns 0 if nothing is recording, and -1 with an exception. */
int begin_call(PyThreadState* thread, Call* call, Function* function, PyCodeObject* code,
               const void* frame);

/* The call must be the innermost of its greenlet. This leaves Python's exception as it is. */
void end_call(Call* call);

/* Between these two, our own Python code runs unseen by our hook and by debuggers and profilers. */
extern QUICK_PER_THREAD char is_hiding;
void start_hiding(void);
void stop_hiding(void);

/* While there are any, the hook of CPython 3.10 and 3.11 stays aside. */
extern size_t threads_too_deep;

/* These return -1 with an exception set. */
int install_hook(void);
int remove_hook(void);

/* Gives a warning, through Python. It leaves Python's exception as it is. */
void warn_of_functions(const char* message);

#pragma GCC visibility pop
#endif
