// Captures native stacks, and defines the modules (executables and shared libraries) that a reader
// needs in order to name their addresses.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/modules.h"
#include "core/switches.h"

namespace collector {

// Defines the module that holds this address, unless it is known. Returns the address with that
// module's generation in its upper bits, which tells it from any module that lay there earlier. The
// caller must not hold the Lock.
uint64_t address_to_record(const void* address);

// Takes a result of address_to_record. Returns null if it lies in no module.
const Event* definition_of_module_at(uint64_t address);

// Holds the caller's stack if `wanted` is true and the `stack` feature is on. Otherwise it is
// empty.
class NativeStack {
 public:
  explicit NativeStack(bool wanted) {
    if (wanted && features.load(std::memory_order_relaxed) & kStacks) capture();
  }

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(frames_), count_ * sizeof frames_[0]};
  }

 private:
  // SEA's format holds no more frames than this.
  static constexpr size_t kMaxFrames = 98;

  void capture();

  uint64_t frames_[kMaxFrames];
  size_t count_ = 0;
};

}  // namespace collector
