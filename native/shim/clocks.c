/* Answers a collector's questions about a clock domain from the clock's latest reading. */
#include <time.h>

#include "binding.h"
#include "shim.h"

enum { NS_PER_SECOND = 1000000000 };

static void extrapolate(IttClockInfo* info, void* data) {
  const ClockReading* reading = data;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  uint64_t elapsed = (uint64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec - reading->monotonic_ns;
  info->frequency = reading->frequency;
  info->base = reading->ticks + (uint64_t)((long double)elapsed * info->frequency / NS_PER_SECOND);
}

IttClockDomain* pyittbind_clock_create(ClockReading* reading) {
  if (!bound_table.clock_domain_create) return NULL;
  return bound_table.clock_domain_create(extrapolate, reading);
}
