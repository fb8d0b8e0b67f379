#include "base/spin_lock.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <cerrno>

namespace collector {

void SpinLock::wait() {
  constexpr unsigned kSpins = 1000;
  int error = errno;
  for (unsigned tries = 1; is_held() || !try_lock(); ++tries) {
    if (tries % kSpins) continue;
    // The holder has lost its processor. Unlike yielding, sleeping lets it run even if its priority
    // is lower. The system call is made directly, because libc's wrapper can cancel the thread.
    timespec moment{0, 1000};
    syscall(SYS_nanosleep, &moment, nullptr);
  }
  errno = error;
}

}  // namespace collector
