// Lets threads into the interpreter only while that is safe. It is not safe in a child that C code
// forked, nor once the interpreter has begun to shut down.
#pragma once

#include "call.h"

namespace gate {

// Takes the GIL and serves the call, or skips it if the thread cannot be admitted. Returns false
// if a callback failed.
bool admit(const Call& call, PyObject* routes);

// Whether callbacks can run in this process at all. Warns once in a child where they cannot.
bool interpreter_is_usable();

void open_admission();

}  // namespace gate
