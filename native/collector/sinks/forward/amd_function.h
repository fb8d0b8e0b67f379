// Loads a function of our omnitrace library, which knows how to find AMD's libraries.
#pragma once

#include <atomic>

#include "../../../omnitrace/hub.h"
#include "core/warnings.h"
#include "sibling.h"

namespace collector::forward {

template <class Function>
class AmdFunction {
 public:
  explicit AmdFunction(const char* symbol) : symbol_(symbol) {}

  // Loads the library on first use. Returns null, after one warning, if it is not installed.
  Function* get() {
    if (function_ || is_missing_) return function_;
    if (void* library = open_sibling(OMNI_HUB_FILE))
      return function_ = reinterpret_cast<Function*>(dlsym(library, symbol_));
    is_missing_ = true;
    warn("PYITTBIND_FORWARD: " OMNI_HUB_FILE " must be beside the collector");
    return nullptr;
  }

  bool is_missing() const { return is_missing_; }

 private:
  const char* symbol_;
  std::atomic<Function*> function_{nullptr};
  std::atomic<bool> is_missing_{false};
};

}  // namespace collector::forward
