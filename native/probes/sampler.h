// Takes a sample of every Python thread, without the GIL.
#pragma once

#include "stack.h"

namespace probes {

class Sampler {
 public:
  void take_round(uint64_t period_ns, const Watchers& watchers);

 private:
  struct Listed {
    uintptr_t address;
    PyThreadState state;
  };
  struct Thread {
    uint64_t round = 0;
    unsigned long pthread = 0;
    uint64_t read_at = 0;
    SampledThread sample{};
    std::vector<SampledFrame> frames;
  };

  bool list_threads();
  bool sample(const Listed& listed, Thread& thread);

  StackReader reader_;
  std::vector<Listed> listed_;
  // By the id of the thread state, which is never used again.
  std::unordered_map<uint64_t, Thread> threads_;
  uint64_t round_ = 0;
  size_t failed_ = 0;
  std::vector<SampledThread> samples_;
  std::vector<SampledFrame> frames_;
  std::vector<iovec> ranges_;
  std::string copies_;
};

}  // namespace probes
