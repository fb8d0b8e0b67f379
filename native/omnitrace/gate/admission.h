// Lets threads into the interpreter only while that is safe. It is not safe in a child that C code
// forked, nor once the interpreter has begun to shut down.
#pragma once

#include "call.h"

namespace gate {

// Takes the GIL and serves the call. Skips it if the thread cannot be admitted, and makes it a late
// call if the GIL does not come in time. Returns false if a callback failed.
bool admit(const Call& call, PyObject* routes);

// PyGILState_Ensure, for a new thread of our own. It waits with no time limit.
int enter_python();

// Whether callbacks can run in this process at all. Warns once in a child where they cannot.
bool interpreter_is_usable();

void open_admission();

}  // namespace gate
