// The counters `rss` and `cpu`.
#pragma once

#include "probes.h"

namespace probes {

class Resources {
 public:
  static constexpr uint64_t kPeriod = 100 * kMillisecond;

  // One thread must make all the calls, since its own CPU time is left out.
  void count();

 private:
  class Counter {
   public:
    explicit Counter(const char* name)
        : handle_(itt->counter_create_typed(name, "process", ITT_TYPE_U64)) {}
    void set(uint64_t value, uint64_t now);

   private:
    IttCounter* handle_;
    uint64_t value_ = 0, written_at_ = 0;
  };

  Counter rss_{"rss"}, cpu_{"cpu"};
  uint64_t counted_at_ = 0, cpu_ns_ = 0;
};

}  // namespace probes
