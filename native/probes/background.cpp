// Our thread, which takes the samples and counts the resources. It never takes the GIL.
#include "resources.h"
#include "sampler.h"
// Python.h, which those include, must come first.
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <random>
#include <utility>

#include "file_thread.h"

namespace probes {
namespace {

struct Background {
  // Whoever starts or stops the thread holds this. The next four change only while it is stopped.
  std::mutex steering;
  uint64_t period_ns = 0;
  bool counts_resources = false;
  Watchers watchers{};
  unsigned parked = 0;
  bool is_running = false;
  pthread_t thread;
  long tid;

  std::mutex mutex;
  std::condition_variable woken;
  bool must_stop = false;

  // These outlast the thread, which stops for each fork.
  Sampler sampler;
  uint64_t next_sample = 0, next_count = 0;
};

// It is never destroyed, since the thread may still run at exit.
Background* background_of_process;

Background& background() {
  if (!background_of_process) background_of_process = new Background;
  return *background_of_process;
}

// Returns false if the thread is to stop.
bool sleep_until(Background& self, uint64_t time) {
  const std::chrono::steady_clock::time_point end{std::chrono::nanoseconds(time)};
  std::unique_lock lock(self.mutex);
  return !self.woken.wait_until(lock, end, [&] { return self.must_stop; });
}

void work(Background& self) {
  FileThread files;
  Resources resources;
  std::minstd_rand random(read_clock());
  while (sleep_until(self, std::min(self.next_sample, self.next_count))) {
    const uint64_t now = read_clock();
    const bool is_wanted = *is_recording && Py_IsInitialized();
    if (now >= self.next_sample) {
      if (is_wanted) self.sampler.take_round(self.period_ns, self.watchers);
      // At even intervals the samples could keep meeting the same part of a program's loop.
      const uint64_t interval = self.period_ns / 2 + self.period_ns * (random() % 1024) / 1024;
      self.next_sample = std::max(self.next_sample + interval, read_clock() + self.period_ns / 4);
    }
    if (now >= self.next_count) {
      if (is_wanted) resources.count();
      self.next_count = now + Resources::kPeriod;
    }
  }
}

void* run(void* argument) {
  Background& self = *static_cast<Background*>(argument);
  self.tid = syscall(SYS_gettid);
  pthread_setname_np(pthread_self(), "pyittbind");
  try {
    work(self);
  } catch (const std::exception&) {
    warn("out of memory; no more samples are taken");
  }
  return nullptr;
}

void start(Background& self) {
  if (self.parked || !(self.period_ns || self.counts_resources)) return;
  self.must_stop = false;
  // The thread inherits this mask, so that the program's signals never go to it.
  sigset_t all, mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask);
  self.is_running = pthread_create(&self.thread, nullptr, run, &self) == 0;
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  if (!self.is_running) warn("cannot start a thread, so there are no samples, rss or cpu");
}

void stop(Background& self) {
  if (!std::exchange(self.is_running, false)) return;
  {
    std::lock_guard lock(self.mutex);
    self.must_stop = true;
  }
  self.woken.notify_one();
  pthread_join(self.thread, nullptr);
  wait_until_gone(self.tid);
}

}  // namespace

void run_in_background(uint64_t period_ns, bool counts_resources, const Watchers& watchers) {
  Background& self = background();
  std::lock_guard lock(self.steering);
  stop(self);
  const SamplingRound end{};
  if (self.period_ns && !period_ns) collector.sample(&end);
  self.period_ns = period_ns, self.counts_resources = counts_resources, self.watchers = watchers;
  // A forked child that is about to call exec does so before this, and then leaves no trace.
  const uint64_t first = read_clock() + 5 * kMillisecond;
  self.next_sample = period_ns ? first : INT64_MAX;
  self.next_count = counts_resources ? first : INT64_MAX;
  start(self);
}

void park_background() {
  Background& self = background();
  std::lock_guard lock(self.steering);
  ++self.parked;
  stop(self);
}

void unpark_background() {
  Background& self = background();
  std::lock_guard lock(self.steering);
  // A forked child has forgotten that it was parked.
  if (self.parked && !--self.parked) start(self);
}

void forget_background() { background_of_process = nullptr; }

}  // namespace probes
