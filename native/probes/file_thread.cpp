#include "probes.h"
// Python.h, which that includes, must come first.
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "file_thread.h"

namespace probes {
namespace {

thread_local FileThread* file_thread;

// This needs Linux 5.9. With an older one, the thread goes on sharing the program's table.
void take_empty_table() {
  constexpr long kCloseRange = 436, kUnshare = 2;
  syscall(kCloseRange, 0, ~0U, kUnshare);
}

}  // namespace

FileThread::FileThread() {
  auto start = [](void* self) -> void* { return static_cast<FileThread*>(self)->serve(), nullptr; };
  is_running_ = pthread_create(&thread_, nullptr, start, this) == 0;
  if (is_running_) file_thread = this;
}

FileThread::~FileThread() {
  if (!is_running_) return;
  file_thread = nullptr;
  {
    std::lock_guard lock(mutex_);
    must_stop_ = true;
  }
  changed_.notify_all();
  pthread_join(thread_, nullptr);
  wait_until_gone(tid_);
}

void FileThread::serve() {
  tid_ = syscall(SYS_gettid);
  take_empty_table();
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, [&] { return work_ || must_stop_; }), work_) {
    try {
      (*work_)();
    } catch (const std::exception&) {
      // Out of memory. The caller finds that nothing was read.
    }
    work_ = nullptr;
    changed_.notify_all();
  }
}

void FileThread::run(const std::function<void()>& work) {
  std::unique_lock lock(mutex_);
  work_ = &work;
  changed_.notify_all();
  changed_.wait(lock, [&] { return !work_; });
}

void with_own_descriptors(const std::function<void()>& work) {
  file_thread ? file_thread->run(work) : work();
}

void wait_until_gone(long tid) {
  const uint64_t limit = read_clock() + 100 * kMillisecond;
  while (syscall(SYS_tgkill, getpid(), tid, 0) == 0 && read_clock() < limit) sched_yield();
}

}  // namespace probes
