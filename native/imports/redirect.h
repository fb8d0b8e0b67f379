// Puts a function of ours into a library's import table, in place of one of the C library's.
// `importer` is any address in that library. Other libraries still call the original.
#pragma once

namespace imports {

// Returns the function that the import leads to now, or null if that is not settled yet.
void* imported(const void* importer, const char* name);

// Returns false if the library does not import `name`, or its table cannot be changed.
bool redirect(const void* importer, const char* name, void* function);

}  // namespace imports
