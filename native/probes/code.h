// What the sampler has read of Python's code objects: their names, files and lines.
#pragma once

#include "probes.h"
// Python.h, which that includes, must come first.
#include <unordered_map>

#include "internals.h"
#include "memory.h"

namespace probes {

// A code object may be freed, and another made at its address. So some parts of it are read with
// every sample, and compared with the very bytes from which its name and lines were taken.
struct Marks {
  void add(uintptr_t address, const char* copy, size_t size) {
    parts.push_back(range(address, size));
    contents.append(copy, size);
  }

  std::vector<iovec> parts;
  std::string contents;
};

class CodeCache {
 public:
  // Appends the function and line of each frame that has begun to run its code. Returns false if
  // a frame leads to no code object, or if one has changed since it was last read.
  bool resolve(const std::vector<FrameFacts>& frames, std::vector<SampledFrame>& resolved);
  // Whether the latest `resolve` met a code object for the first time.
  bool has_loaded() const { return loaded_in_ == sample_; }

 private:
  struct LineRange {
    uint32_t end;  // An offset in the bytecode.
    uint32_t line;
  };
  struct Code {
    Marks marks;
    uint64_t checked_in = 0;

    const IttString* function;
    bool is_hook;
    std::vector<LineRange> lines;
    uintptr_t bytecode, bytecode_copy = 0;
    size_t size, first_traceable;
  };

  Code* find(uintptr_t address);
  static bool load(uintptr_t address, Code& code);
  static bool find_offset(const FrameFacts& frame, Code& code, ptrdiff_t& offset);
  bool check_unchanged();

  std::unordered_map<uintptr_t, Code> codes_;
  uint64_t sample_ = 0, loaded_in_ = 0;
  // The code objects of the current sample.
  std::vector<uintptr_t> used_;
  std::vector<iovec> ranges_;
  std::string copy_;
};

}  // namespace probes
