// A copy of one omnitrace call, and its delivery to Python's callbacks.
#pragma once

#include <string>
#include <vector>

#include "calls.h"
#include "python_abi.h"

namespace gate {

struct Annotation {
  std::string key;
  OmniValue value;
  std::string text;
};

// A delivery ends after this many calls, so that other threads get the GIL. A callback that is a
// built-in function would never give it up.
constexpr int kCallsPerDelivery = 1024;

struct Origin {
  uint64_t time_ns;
  int pid;  // 0 for this process.
  int tid;
};

struct Call {
  // Copies a call that this thread is making now.
  explicit Call(const OmniCall& call);
  Call(OmniOperation which, Origin from) : operation(which), origin(from) {}

  OmniOperation operation;
  Origin origin;
  std::string name;
  std::vector<Annotation> annotations;
};

// Runs the callbacks that `routes` lists for this operation. The GIL must be held. Returns false if
// one of them raised.
bool serve(const Call& call, PyObject* routes);

// How many calls have begun to run their callbacks, on any thread, and whether one has yet to
// finish.
uint64_t callbacks_begun();
bool callbacks_running();

// Whether this thread's callbacks are held back: an exception is on its way to the program, or they
// have nested too deeply.
bool is_unwinding();

void set_exception_judge(PyObject* stops_program, PyObject* unreported);
void forget_thread_id();

}  // namespace gate
