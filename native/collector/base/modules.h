// Asks the dynamic loader about modules, which are the executable and its shared libraries.
#pragma once

#include <cstdint>
#include <string>

namespace collector {

struct Module {
  // Its addresses run from `lowest` up to `end`, and are those in its file plus `bias`.
  uintptr_t lowest = 0, end = 0, bias = 0;
  std::string path;
  // The bytes with which the linker identified this build. It is empty if the linker gave none.
  std::string build_id;

  bool operator==(const Module& other) const {
    return lowest == other.lowest && end == other.end && path == other.path &&
           build_id == other.build_id;
  }
};

std::string executable_path();

// These two take the loader's own lock, so the caller must not hold ours.

// If no module holds the address, `lowest` is 0.
Module module_at(const void* address);
// Counts how often a module has been loaded or unloaded.
uint64_t count_module_changes();

// A fork during one of those two calls would leave the loader's lock taken in the child for good.
// So the forking thread takes the Lock, which keeps new calls out, and then waits for the others.
void wait_for_module_searches();
void forget_module_searches();

}  // namespace collector
