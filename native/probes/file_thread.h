// Opening a file takes the lowest free descriptor for a moment. A program that has just closed one,
// to redirect it, would then get another. So our thread leaves that to a second thread, which has a
// table of descriptors to itself. It cannot have such a table itself, since it writes the trace.
#pragma once

#include <pthread.h>

#include <condition_variable>
#include <functional>
#include <mutex>

namespace probes {

// While this object lives, `with_own_descriptors` uses it on the thread that made it.
class FileThread {
 public:
  FileThread();
  ~FileThread();

  void run(const std::function<void()>& work);

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  const std::function<void()>* work_ = nullptr;
  bool must_stop_ = false, is_running_;
  pthread_t thread_;
  long tid_ = 0;
};

void with_own_descriptors(const std::function<void()>& work);

// The kernel counts a thread for a moment after it has been joined.
void wait_until_gone(long tid);

}  // namespace probes
