// Captures native stacks, and defines the modules (executables and shared libraries) that a reader
// needs in order to name their addresses.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/switches.h"

namespace collector {

struct Module {
  uintptr_t lowest = 0, bias = 0;
  std::string path;

  bool operator==(const Module& other) const {
    return lowest == other.lowest && path == other.path;
  }
};

std::string executable_path();

// These two call the dynamic loader, which has a lock of its own, so the caller must not hold ours.
// If no module holds the address, `lowest` is 0.
Module module_at(const void* address);
void define_module_at(const void* address);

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
