// Puts a function of ours into the interpreter's import table, in place of one of the C library's.
#pragma once

namespace gate {

// Returns false if the interpreter does not import `name`, or its table cannot be changed. Other
// libraries, this one included, still call the original.
bool redirect_import(const char* name, void* function);

}  // namespace gate
