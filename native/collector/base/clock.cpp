#include "base/clock.h"

#include <string>

#include "base/disk.h"
#include "base/lock.h"

namespace collector {
namespace {

// A reading is extrapolated for at most this long. The counter's rate is measured over at least
// this long.
constexpr uint64_t kHorizonNs = 200'000;
// A reading that took longer than this was interrupted, so its cycles and its nanoseconds do not
// describe the same moment.
constexpr uint64_t kSlowReadingCycles = 1000;

struct ClockSource {
  std::string name =
      read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource").value_or("");
  bool trusted = read_cycles() && (name == "tsc\n" || name == "arch_sys_counter\n");
};

}  // namespace

uint64_t read_clock(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

bool cycle_counter_is_trusted() { return immortal<ClockSource>().trusted; }

uint64_t ThreadClock::anchor() {
  if (!cycle_counter_is_trusted()) return read_clock();
  uint64_t before = read_cycles();
  uint64_t ns = read_clock();
  uint64_t took = read_cycles() - before;
  horizon_ = 0;
  if (took > kSlowReadingCycles) return ns;

  anchor_ = {before + took / 2, ns};
  if (ns - calibrated_.ns >= kHorizonNs) {
    __uint128_t span = __uint128_t{ns - calibrated_.ns} << kScaleBits;
    uint64_t scale = span / std::max<uint64_t>(anchor_.cycles - calibrated_.cycles, 1);
    // The rate is used only when two measurements in a row agree, because a suspend or a migration
    // can spoil one.
    steady_ = std::max(scale, scale_) - std::min(scale, scale_) < scale / 1024;
    scale_ = scale;
    calibrated_ = anchor_;
  }
  if (steady_) horizon_ = (kHorizonNs << kScaleBits) / scale_;
  return ns;
}

}  // namespace collector
