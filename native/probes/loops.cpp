// Notices when an event loop is blocked. A loop can serve nobody between one poll for events and
// the next, so we time that stretch, by redirecting the imports of epoll's calls. This works alike
// for asyncio's own loop and for uvloop, and runs no Python for an iteration.
#include "probes.h"
// Python.h, which that includes, must come first.
#include <sys/epoll.h>

#include <atomic>
#include <cerrno>

#include "redirect.h"

namespace probes {
namespace {

// A shorter stretch is not recorded.
constexpr uint64_t kThreshold = 20 * kMillisecond;

std::atomic<uint64_t> recording_since{0};
IttDomain* domain;
IttString* task_name;

// The loop that this thread runs. Descriptors are kept plus 1, so that 0 means none.
thread_local struct {
  int descriptor;
  uint64_t busy_since;
} this_loop;

// The loops that were running before we began to watch. Each is taken over at its next poll.
constexpr size_t kMostAdopted = 256;
std::atomic<int> adopted[kMostAdopted];
std::atomic<int> adopted_count{0};

bool take_adopted(int descriptor) {
  for (size_t slot = 0; adopted_count && slot < kMostAdopted; ++slot)
    if (int wanted = descriptor + 1; adopted[slot].compare_exchange_strong(wanted, 0))
      return --adopted_count, true;
  return false;
}

void begin_stretch() {
  this_loop.busy_since = recording_since.load(std::memory_order_relaxed) ? read_clock() : 0;
}

void end_stretch() {
  const uint64_t since = recording_since.load(std::memory_order_relaxed);
  if (since && this_loop.busy_since >= since && read_clock() - this_loop.busy_since >= kThreshold)
    collector.submit(domain, task_name, this_loop.busy_since);
  this_loop.busy_since = 0;
}

// Code that the loop calls may poll too, but on a descriptor of its own.
template <class Poll>
int timed(int descriptor, Poll poll) {
  if (take_adopted(descriptor)) this_loop.descriptor = descriptor + 1;
  if (this_loop.descriptor != descriptor + 1) return poll();
  end_stretch();
  const int result = poll(), error = errno;
  begin_stretch();
  errno = error;
  return result;
}

int timed_wait(int descriptor, epoll_event* events, int most, int timeout) {
  return timed(descriptor, [&] { return epoll_wait(descriptor, events, most, timeout); });
}

int timed_pwait(int descriptor, epoll_event* events, int most, int timeout, const sigset_t* mask) {
  return timed(descriptor, [&] { return epoll_pwait(descriptor, events, most, timeout, mask); });
}

bool redirect_polls(const void* library) {
  const bool waits = imports::redirect(library, "epoll_wait", reinterpret_cast<void*>(timed_wait));
  return imports::redirect(library, "epoll_pwait", reinterpret_cast<void*>(timed_pwait)) || waits;
}

PyCFunction set_running_loop;
PyObject* find_descriptor;

// `loop` is None when the thread's loop stops.
PyObject* on_running_loop(PyObject* module, PyObject* loop) {
  end_stretch();
  this_loop.descriptor = 0;
  PyObject* found = PyObject_CallOneArg(find_descriptor, loop);
  const int descriptor = found ? PyLong_AsLong(found) : -1;
  Py_XDECREF(found);
  if (descriptor >= 0) take_adopted(descriptor);
  if (descriptor >= 0 && loop != Py_None) this_loop.descriptor = descriptor + 1, begin_stretch();
  // A signal's handler may have raised. A loop that has stopped must be cleared even so.
  if (!found && loop != Py_None) return nullptr;
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyObject* result = set_running_loop(module, loop);
  if (!type) return result;
  Py_XDECREF(result);
  PyErr_Restore(type, value, traceback);
  return nullptr;
}

}  // namespace

void record_blocked_loops(bool is_on) {
  if (is_on && !domain) {
    domain = itt->domain_create(kLoopDomain);
    task_name = itt->string_handle_create("blocked loop");
  }
  // The recording may stop in the very stretch that it was meant to show.
  if (!is_on) end_stretch();
  if (!is_on || !recording_since) recording_since = is_on ? read_clock() : 0;
}

PyObject* follow_loops(PyObject*, PyObject* arguments) {
  PyObject *function, *callback;
  if (!PyArg_ParseTuple(arguments, "OO", &function, &callback)) return nullptr;
  find_descriptor = Py_NewRef(callback);
  return PyBool_FromLong(replace_builtin(function, METH_O, on_running_loop, set_running_loop));
}

PyObject* watch_polls_of(PyObject*, PyObject* polling_module) {
  const void* definition =
      PyModule_Check(polling_module) ? PyModule_GetDef(polling_module) : nullptr;
  if (!definition) Py_RETURN_FALSE;
  if (redirect_polls(definition)) Py_RETURN_TRUE;
  // Some builds of uvloop do not contain libuv, but are linked to it.
  Dl_info found;
  void* library =
      dladdr(definition, &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  const void* libuv = library ? dlsym(library, "uv_run") : nullptr;
  dlerror();
  return PyBool_FromLong(libuv && redirect_polls(libuv));
}

PyObject* adopt_loop(PyObject*, PyObject* number) {
  const int descriptor = PyLong_AsLong(number);
  if (descriptor < 0) return PyErr_Occurred() ? nullptr : Py_NewRef(Py_None);
  for (auto& slot : adopted) {
    if (int none = 0; !slot.compare_exchange_strong(none, descriptor + 1)) continue;
    ++adopted_count;
    break;
  }
  Py_RETURN_NONE;
}

void forget_loops() {
  this_loop = {};
  for (auto& slot : adopted) slot = 0;
  adopted_count = 0;
}

}  // namespace probes
