// No destructor in this file releases a Python object. At exit CPython may end a thread by
// unwinding its stack, and destructors then run without the GIL.
#include "call.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <new>

#include "gate.h"
#include "warning.h"

namespace gate {
namespace {

constexpr int kMaxDepth = 64;

struct Exception {
  PyObject *type, *value, *traceback;

  static Exception fetch() {
    Exception exception;
    PyErr_Fetch(&exception.type, &exception.value, &exception.traceback);
    return exception;
  }
  void restore() const { PyErr_Restore(type, value, traceback); }
};

// A call whose callbacks are running. One that sleeps under gevent lets the thread's other
// greenlets make calls, so calls do not end in order, and their C stacks are moved away meanwhile.
// That is why these are not on the stack, and are told apart by the Python frame that made the
// call.
struct Serving {
  const PyObject* caller;  // Null if no Python code is beneath the call.
  Origin origin;
  Serving* older;
};

struct Thread {
  int tid;
  int serving_count;
  Serving* newest;
  Serving only;  // Saves the allocation in the usual case, when no other call is being served.
  const Serving* too_deep_in;  // The outermost call of a chain that has nested too deeply.
  Exception deferred;  // Set only on the main thread, the one that runs CPython's pending calls.
};

thread_local Thread thread;
std::atomic<uint64_t> begun_count, ended_count;
PyObject* exception_judge;
PyObject* unreported_type;

// The calls that the running code is inside of, innermost first.
std::vector<const Serving*> enclosing_calls() {
  std::vector<const Serving*> calls;
  const auto add_calls_of = [&](const PyObject* frame) {
    for (const Serving* call = thread.newest; call; call = call->older)
      if (call->caller == frame) calls.push_back(call);
  };
  PyObject* frame = PyEval_GetFrame();
  Py_IncRef(frame);
  while (frame && PyObject_IsTrue(frame) == 1) {  // The outermost frame's `f_back` is None.
    add_calls_of(frame);
    PyObject* outer = PyObject_GetAttrString(frame, "f_back");
    Py_DecRef(frame);
    frame = outer;
  }
  Py_DecRef(frame);
  PyErr_Clear();
  add_calls_of(nullptr);
  return calls;
}

Serving* begin_serving(const Call& call) {
  const PyObject* caller = PyEval_GetFrame();
  Serving* serving = thread.newest ? new (std::nothrow) Serving : &thread.only;
  if (!serving) return nullptr;
  *serving = {caller, call.origin, thread.newest};
  thread.serving_count++;
  begun_count++;
  return thread.newest = serving;
}

void end_serving(Serving* serving) {
  Serving** link = &thread.newest;
  while (*link != serving) link = &(*link)->older;
  *link = serving->older;
  thread.serving_count--;
  ended_count++;
  if (thread.too_deep_in == serving) thread.too_deep_in = nullptr;
  if (serving != &thread.only) delete serving;
}

int raise_deferred(void*) {
  const Exception exception = thread.deferred;
  thread.deferred = {};
  if (!exception.type) return 0;
  exception.restore();
  return -1;
}

// An exception cannot pass through the C caller's frames. One that must reach the program, such as
// Ctrl-C's, is deferred: raised again as soon as Python code runs. Others are only reported.
void defer_or_report(const Exception& exception, bool defer, PyObject* callable) {
  if (defer && Py_AddPendingCall(raise_deferred, nullptr) == 0) {
    thread.deferred = exception;
  } else {
    exception.restore();
    PyErr_WriteUnraisable(callable);
  }
}

void handle_exception(PyObject* callable) {
  if (PyErr_ExceptionMatches(unreported_type)) return PyErr_Clear();
  Exception exception = Exception::fetch();
  PyErr_NormalizeException(&exception.type, &exception.value, &exception.traceback);
  // If there is no traceback, that null pointer ends the list of arguments early.
  PyObject* verdict =
      PyObject_CallFunctionObjArgs(exception_judge, exception.value, exception.traceback, nullptr);
  // Ctrl-C can also arrive while that Python function is running.
  const bool interrupted = !verdict && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt);
  const Exception interruption = interrupted ? Exception::fetch() : Exception{};
  PyErr_Clear();
  defer_or_report(exception, verdict && PyObject_IsTrue(verdict) == 1, callable);
  if (interrupted) defer_or_report(interruption, true, callable);
  Py_DecRef(verdict);
}

PyObject* to_python(const std::string& text) {
  return PyUnicode_DecodeUTF8(text.data(), static_cast<ssize_t>(text.size()), "backslashreplace");
}

PyObject* to_python(const Annotation& annotation) {
  switch (annotation.value.kind) {
    case OMNI_SIGNED:
      return PyLong_FromLongLong(annotation.value.as_signed);
    case OMNI_UNSIGNED:
      return PyLong_FromUnsignedLongLong(annotation.value.as_unsigned);
    case OMNI_REAL:
      return PyFloat_FromDouble(annotation.value.real);
    default:
      return to_python(annotation.text);
  }
}

PyObject* to_python(const std::vector<Annotation>& annotations) {
  PyObject* dict = PyDict_New();
  for (size_t index = 0; dict && index < annotations.size(); index++) {
    PyObject* key = to_python(annotations[index].key);
    PyObject* value = key ? to_python(annotations[index]) : nullptr;
    if (!value || PyDict_SetItem(dict, key, value) != 0) {
      Py_DecRef(dict);
      dict = nullptr;
    }
    Py_DecRef(key);
    Py_DecRef(value);
  }
  return dict;
}

bool invoke(PyObject* callable, const Call& call) {
  const bool named = omni_is_named(call.operation), annotated = omni_is_annotated(call.operation);
  PyObject* name = named ? to_python(call.name) : nullptr;
  PyObject* annotations = name && annotated ? to_python(call.annotations) : nullptr;
  const bool complete = (name || !named) && (annotations || !annotated);
  PyObject* result =
      complete ? PyObject_CallFunctionObjArgs(callable, name, annotations, nullptr) : nullptr;
  Py_DecRef(name);
  Py_DecRef(annotations);
  Py_DecRef(result);
  if (!result) handle_exception(callable);
  return result != nullptr;
}

bool invoke_route(const Call& call, PyObject* routes) {
  // Our own reference keeps the callables alive if they are replaced meanwhile.
  PyObject* route = PySequence_GetItem(routes, call.operation);
  bool succeeded = true;
  for (ssize_t index = 0; index < PyTuple_Size(route) && !thread.deferred.type; index++)
    succeeded &= invoke(PyTuple_GetItem(route, index), call);
  Py_DecRef(route);
  return succeeded;
}

// Calls are refused until the outermost callback returns. Otherwise a callback that calls itself
// twice would reach the depth limit 2^64 times.
void limit_nesting() {
  if (thread.serving_count < kMaxDepth || thread.too_deep_in) return;
  const std::vector<const Serving*> calls = enclosing_calls();
  if (calls.size() < kMaxDepth) return;
  thread.too_deep_in = calls.back();
  WARN_ONCE("omnitrace callbacks nested %d deep; deeper calls are skipped", kMaxDepth);
}

}  // namespace

Call::Call(const OmniCall& call) : operation(call.operation), name(call.name ? call.name : "") {
  if (!thread.tid) thread.tid = static_cast<int>(syscall(SYS_gettid));
  origin = {omni_now_ns(), 0, thread.tid};
  for (size_t index = 0; call.annotations && index < call.count; index++) {
    const OmniValue value = omni_value(&call.annotations[index]);
    if (value.kind != OMNI_SKIPPED)
      annotations.push_back(
          {call.annotations[index].name, value, value.kind == OMNI_TEXT ? value.text : ""});
  }
}

bool serve(const Call& call, PyObject* routes) {
  // The caller may have an exception set, as when a C extension pops its region after an error.
  const Exception callers = Exception::fetch();
  limit_nesting();
  Serving* serving = is_unwinding() ? nullptr : begin_serving(call);
  const bool succeeded = serving && invoke_route(call, routes);
  if (serving) end_serving(serving);
  callers.restore();
  return succeeded;
}

uint64_t callbacks_begun() { return begun_count; }

bool callbacks_running() { return begun_count != ended_count; }

bool is_unwinding() { return thread.too_deep_in || thread.deferred.type; }

void set_exception_judge(PyObject* stops_program, PyObject* unreported) {
  exception_judge = stops_program;
  unreported_type = unreported;
}

void forget_thread_id() { thread.tid = 0; }

}  // namespace gate

int pyittbind_gate_origin(uint64_t* time_ns, int* pid, int* tid) {
  const auto calls = gate::enclosing_calls();
  if (calls.empty()) return 0;
  const gate::Origin& origin = calls.front()->origin;
  *time_ns = origin.time_ns;
  *pid = origin.pid;
  *tid = origin.tid;
  return 1;
}
