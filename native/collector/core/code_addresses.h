// Native stacks, and the modules that a reader needs to name their addresses.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace collector {

struct Module {
  uintptr_t lowest = 0, bias = 0;
  std::string path;

  bool operator==(const Module& other) const {
    return lowest == other.lowest && path == other.path;
  }
};

std::string executable_path();

// These ask the dynamic loader, which has a lock of its own: do not hold ours.
// `lowest` is 0 if no module holds the address.
Module module_at(const void* address);
void define_module_at(const void* address);

// The caller's stack, if it is wanted and the `stack` feature is on; else empty.
class NativeStack {
 public:
  explicit NativeStack(bool wanted);

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(frames_), count_ * sizeof frames_[0]};
  }

 private:
  static constexpr size_t kMaxFrames = 98;  // As many as SEA's format holds.

  uint64_t frames_[kMaxFrames];
  size_t count_ = 0;
};

}  // namespace collector
