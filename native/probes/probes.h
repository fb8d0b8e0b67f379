// What the files of pyittbind._auto._probes share. That module samples Python's stacks, watches
// the garbage collector, the GIL, event loops and the process's resources, and follows PyTorch's
// steps and layers.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
// Python.h must come first.
#include <time.h>

#include <cstdint>
#include <memory>

#include "collector_probes.h"
#include "collector_steps.h"
#include "own_code.h"

namespace probes {

inline constexpr uint64_t kMillisecond = 1'000'000, kSecond = 1'000'000'000;
inline constexpr char kGcDomain[] = "python.gc", kGilDomain[] = "python.gil",
                      kLoopDomain[] = "python.asyncio";

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

// `attach` sets these, before anything else is called.
extern ProbeTable collector;
extern struct StepCalls {
  decltype(&pyittbind_collector_withdraw) withdraw;
  decltype(&pyittbind_collector_innermost) innermost;
  decltype(&pyittbind_collector_expect_end) expect_end;
  decltype(&pyittbind_collector_tie) tie;
} step_calls;
extern const IttTable* itt;
extern const volatile uint32_t* is_recording;
extern CodePlaces code_places;
extern PyInterpreterState* interpreter;
// Prints a warning, and notes it in the trace. It needs no GIL.
void warn(const char* message);

// Changes what a built-in function calls. Unlike a wrapper, that reaches every reference to it, and
// adds no frame. Returns false if the function is not a built-in one with these flags.
bool replace_builtin(PyObject* function, int flags, PyCFunction replacement, PyCFunction& original);

template <class Function>
PyCFunction as_method(Function function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function));
}

// Returns 0 if there is no such clock, as after its thread has ended.
inline uint64_t read_clock(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time;
  return clock_gettime(clock, &time) ? 0 : time.tv_sec * kSecond + time.tv_nsec;
}

// In background.cpp. Runs the sampler, the counters of resources, both or neither on our thread.
// The sampler notes in the trace which `watchers` are on.
void run_in_background(uint64_t sampling_period_ns, bool counts_resources,
                       const Watchers& watchers);
// Between these two there is no such thread. They may nest.
void park_background();
void unpark_background();

// In task_calls.cpp. Returns -1 with an exception set.
int add_task_calls(PyObject* module);

// In gc.cpp. Returns false with an exception set.
bool watch_gc(bool is_on);

// In gil.cpp. Once `notice_gil_waits` has succeeded, `waits_for_gil` knows of any thread.
bool notice_gil_waits();
bool waits_for_gil(unsigned long pthread);
void record_gil_waits(bool is_on);

// In loops.cpp. The last three are functions of the module; _auto/_probes.pyi describes them.
void record_blocked_loops(bool is_on);
PyObject* follow_loops(PyObject* module, PyObject* arguments);
PyObject* watch_polls_of(PyObject* module, PyObject* polling_module);
PyObject* adopt_loop(PyObject* module, PyObject* descriptor);

// A forked child calls these, since it has none of its parent's other threads.
void forget_background();
void forget_gil_waits();
void forget_loops();

}  // namespace probes
