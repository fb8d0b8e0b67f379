// Reads this process's memory without the GIL. The memory may be freed at any moment, so the kernel
// does the copying: for a bad address it returns an error, where a load would crash.
#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <string>
#include <vector>

namespace probes {

inline iovec range(uintptr_t address, size_t size) {
  return {reinterpret_cast<void*>(address), size};
}

// Copies the ranges one after another into `copy`. Returns false if any is not readable.
bool read_memory(const std::vector<iovec>& ranges, std::string& copy);
bool read_memory(uintptr_t address, void* copy, size_t size);

template <class Value>
bool read_value(uintptr_t address, Value& copy) {
  return read_memory(address, &copy, sizeof copy);
}

// Returns the kernel's id for a pthread, or 0 if it has ended. `prepare_thread_ids` must have run.
uint32_t thread_id_of(unsigned long pthread);

// Returns false if this system lets us read no memory in this way.
bool prepare_thread_ids();

}  // namespace probes
