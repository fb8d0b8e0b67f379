#include "resources.h"

#include <unistd.h>

#include <cinttypes>
#include <utility>

#include "base/disk.h"
#include "file_thread.h"

namespace probes {

void Resources::Counter::set(uint64_t value, uint64_t now) {
  // A value that stays the same is repeated now and then, so that a ring or a window has it.
  constexpr uint64_t kLongestSilence = 5 * kSecond;
  if (written_at_ && value == value_ && now - written_at_ < kLongestSilence) return;
  value_ = value, written_at_ = now;
  itt->counter_set_value(handle_, &value);
}

void Resources::count() {
  const uint64_t now = read_clock();
  const uint64_t own_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
  const uint64_t cpu_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID) - own_ns;
  const uint64_t elapsed = now - counted_at_, used = cpu_ns > cpu_ns_ ? cpu_ns - cpu_ns_ : 0;
  if (counted_at_) cpu_.set((100 * used + elapsed / 2) / elapsed, now);
  counted_at_ = now, cpu_ns_ = cpu_ns;

  uint64_t pages;
  std::optional<std::string> sizes;
  with_own_descriptors([&] { sizes = ::collector::read_file("/proc/self/statm"); });
  if (sizes && sscanf(sizes->c_str(), "%*u %" SCNu64, &pages) == 1)
    rss_.set(pages * getpagesize(), now);
}

}  // namespace probes
