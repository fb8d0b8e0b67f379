// Reads one thread's Python stack, while that thread may be running.
#pragma once

#include "code.h"

namespace probes {

class StackReader {
 public:
  // `state` is a recent copy of the thread state at `address`. Sets `frames`, outermost first, and
  // the `time` at which they held. Returns false if the stack changed too quickly to be read.
  bool read(uintptr_t address, PyThreadState state, std::vector<SampledFrame>& frames,
            uint64_t& time);

 private:
  // A part of the memory in which the thread keeps its frames. `bytes` points into `snapshot_`.
  struct Copy {
    uintptr_t start = 0;
    size_t size = 0;
    const char* bytes = nullptr;

    const char* find_frame(uintptr_t address) const;
  };

  bool take_snapshot(uintptr_t address, const PyThreadState& state, uintptr_t& innermost);
  bool walk(uintptr_t innermost, bool& is_cut);
  bool is_believable(const FrameFacts& caller, const FrameFacts& callee, bool is_sure);
  bool drop_returned(bool drops_doubtful);

  CodeCache codes_;
  // Innermost first.
  std::vector<FrameFacts> frames_;
  // How many of the innermost frames may belong to another moment than their callers.
  size_t doubtful_ = 0;
  // By an instruction's address, the code that it last called for as long as both copies took.
  std::unordered_map<uintptr_t, uintptr_t> sure_calls_;
  std::string snapshot_;
  Copy first_, second_;
  std::vector<iovec> ranges_;
  std::string opcodes_;
};

}  // namespace probes
