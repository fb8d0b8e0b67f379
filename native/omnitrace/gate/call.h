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

struct Call {
  explicit Call(const OmniCall& call);

  OmniOperation operation;
  int tid;
  uint64_t time_ns;
  std::string name;
  std::vector<Annotation> annotations;
};

// Runs the callbacks that `routes` lists for this operation. The GIL must be held. Returns false if
// one of them raised.
bool serve(const Call& call, PyObject* routes);

// Whether this thread's callbacks are held back: an exception is on its way to the program, or they
// have nested too deeply.
bool is_unwinding();

void set_exception_judge(PyObject* stops_program, PyObject* unreported);
void forget_thread_id();

}  // namespace gate
