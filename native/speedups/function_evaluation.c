/* Learns of Python's calls by taking over the evaluation of frames (PEP 523), on CPython 3.10 and
   3.11. The profile hook costs several times as much there, and cProfile and torch.profiler would
   take it away. */
#include "functions.h"
/* Python.h, which that includes, must come first. */
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#if PY_VERSION_HEX < 0x030B0000
typedef PyFrameObject Frame;
#else
#define Py_BUILD_CORE
#include <internal/pycore_frame.h>
typedef _PyInterpreterFrame Frame;
#endif

/* With a hook, every call takes room on the C stack, and an untraced call may take none. So the
   hook steps aside once a thread has used this part of its stack. */
enum { STACK_PARTS = 8 };

static QUICK_PER_THREAD struct {
  int is_known;
  uintptr_t lowest, guard;
} stack;

static PyObject* evaluate(PyThreadState* thread, Frame* frame, int throws);

/* Replaces the interpreter's evaluator, unless that is another tool's. */
static int swap_evaluator(_PyFrameEvalFunction from, _PyFrameEvalFunction to) {
  PyInterpreterState* interpreter = PyInterpreterState_Get();
  const _PyFrameEvalFunction current = _PyInterpreterState_GetEvalFrameFunc(interpreter);
  if (current == from) _PyInterpreterState_SetEvalFrameFunc(interpreter, to);
  return current == from || current == to;
}

__attribute__((noinline)) static void measure_stack(void) {
  stack.is_known = 1;
  pthread_attr_t attributes;
  void* lowest;
  size_t size;
  if (pthread_getattr_np(pthread_self(), &attributes)) return;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  const uintptr_t top = (uintptr_t)lowest + size;
#ifndef __GLIBC__
  /* For the main thread, musl gives only the part that is in use so far. */
  struct rlimit limit;
  if (syscall(SYS_gettid) == getpid() && getrlimit(RLIMIT_STACK, &limit) == 0 &&
      limit.rlim_cur < top)
    size = limit.rlim_cur;
#endif
  stack.lowest = top - size;
  stack.guard = top - size / STACK_PARTS;
}

__attribute__((noinline)) static PyObject* evaluate_unhooked(PyThreadState* thread, Frame* frame,
                                                             int throws) {
  threads_too_deep++;
  swap_evaluator(evaluate, _PyEval_EvalFrameDefault);
  static int has_warned;
  if (request_count && !has_warned++)
    warn_of_functions(
        "a recursion went too deep for this Python's hook, so its innermost calls are missing, and "
        "so are other threads' calls in that time");
  PyObject* result = _PyEval_EvalFrameDefault(thread, frame, throws);
  if (!--threads_too_deep && request_count) swap_evaluator(_PyEval_EvalFrameDefault, evaluate);
  return result;
}

/* Returns 1 if it has begun a call, and -1 if the frame must raise the exception that is set. */
static inline int begin(PyThreadState* thread, Call* call, Frame* frame) {
  PyCodeObject* code = frame->f_code;
  Function* function = known_function((PyObject*)code);
  if (!function || function->version != requests_version)
    function = judge_function(code, frame->f_globals);
  const int result = !function             ? -1
                     : function->is_wanted ? begin_call(thread, call, function, code, frame)
                                           : 0;
  if (result >= 0 || !PyErr_ExceptionMatches(PyExc_RecursionError)) return result;
  /* Our own Python code needs more room than is left. The call goes unrecorded. */
  PyErr_Clear();
  return 0;
}

__attribute__((noinline)) static int begin_with_exception(PyThreadState* thread, Call* call,
                                                          Frame* frame) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  const int result = begin(thread, call, frame);
  if (result >= 0) return PyErr_Restore(type, value, traceback), result;
  _PyErr_ChainExceptions(type, value, traceback);
  return result;
}

static PyObject* evaluate(PyThreadState* thread, Frame* frame, int throws) {
  /* torch.compile goes on calling the hook that it found, even after we have removed it. */
  if (!request_count || is_hiding) return _PyEval_EvalFrameDefault(thread, frame, throws);
  Call call;
  if (!stack.is_known) measure_stack();
  if ((uintptr_t)&call - stack.lowest < stack.guard - stack.lowest)
    return evaluate_unhooked(thread, frame, throws);
#if PY_VERSION_HEX >= 0x030B0000
  /* Calling a generator's function runs only the instruction that makes the generator. */
  if (frame->f_code->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR) &&
      frame->owner != FRAME_OWNED_BY_GENERATOR)
    return _PyEval_EvalFrameDefault(thread, frame, throws);
#endif
  const int begun =
      throws ? begin_with_exception(thread, &call, frame) : begin(thread, &call, frame);
  PyObject* result = _PyEval_EvalFrameDefault(thread, frame, throws || begun < 0);
  if (begun > 0) end_call(&call);
  return result;
}

int install_hook(void) {
  if (!threads_too_deep && !swap_evaluator(_PyEval_EvalFrameDefault, evaluate))
    warn_of_functions("another tool has the hook for Python's calls, so they may be missing");
  return 0;
}

int remove_hook(void) { return swap_evaluator(evaluate, _PyEval_EvalFrameDefault), 0; }
