#include "core/thread.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/lock.h"
#include "core/registry.h"
#include "core/thread_directory.h"

namespace collector {
namespace {

// Frees a thread's state when it exits. A thread_local's destructor would not do, because on the
// main thread it runs before the atexit handlers, which may still record.
struct ExitHook {
  ExitHook() {
    usable = pthread_key_create(&key, [](void* thread) {
               ++this_thread.depth;
               this_thread.thread = nullptr;
               delete static_cast<Thread*>(thread);
               --this_thread.depth;
             }) == 0;
  }
  pthread_key_t key;
  bool usable;
};

}  // namespace

Thread& create_thread() {
  this_thread.thread = new Thread;
  const ExitHook& hook = immortal<ExitHook>();
  if (hook.usable) pthread_setspecific(hook.key, this_thread.thread);
  return *this_thread.thread;
}

Thread::Thread() : tid(syscall(SYS_gettid)) {
  stack.reserve(16);
  char system_name[16] = {};
  prctl(PR_GET_NAME, system_name);
  name = system_name;
}

Thread::~Thread() {
  Lock lock;
  thread_directory().erase(tid);
}

void Thread::update_directory() {
  Lock lock;
  ThreadEntry& entry = thread_directory()[tid];
  if (named) entry.name = name;
  if (!entry.name.empty()) name = entry.name;
  ignored = entry.is_ignored |= ignored;
  entry.is_chosen = named, entry.clock = &clock;
}

void Thread::renew() {
  // This is declared before the Lock, so that the writers that are no longer needed are destroyed
  // after the Lock is released.
  std::vector<std::unique_ptr<Connection>> old;
  Lock lock;
  fast_path = {};
  old.swap(connections_);
  uint32_t now = epoch;
  announce_definitions();
  update_directory();
  for (const Output& output : all_outputs()) {
    auto kept = std::find_if(old.begin(), old.end(), [&](const auto& connection) {
      return connection && connection->output.added_in_epoch == output.added_in_epoch;
    });
    if (kept != old.end())
      connections_.push_back(std::move(*kept));
    else
      connections_.push_back(std::make_unique<Connection>(Connection{output, nullptr}));
  }
  muted = paused;
  known_epoch = now;
}

void Thread::open_fast_path() {
  bool plain = !muted && !ignored && !track && !after_handshake && too_deep.empty() &&
               held.empty() && !uninterested() &&
               !(features.load(std::memory_order_relaxed) & kStacks);
  if (!plain || !fast_path.cursor || connections_.size() != 1) return;
  fast_path.epoch = known_epoch;
  fast_path.output = connections_[0]->output.bit;
}

OutputSet Thread::outputs_as_old_as(uint32_t then) const {
  OutputSet old_enough = 0;
  for (const auto& connection : connections_)
    if (connection->output.added_in_epoch <= then) old_enough |= connection->output.bit;
  return old_enough;
}

OutputSet Thread::output_of(const Sink* sink) const {
  for (const auto& connection : connections_)
    if (connection->output.sink.get() == sink) return connection->output.bit;
  return 0;
}

OutputSet Thread::send(const Event& event, OutputSet to) {
  OutputSet took = 0;
  for (const auto& connection : connections_) {
    if (!(to & connection->output.bit)) continue;
    if (!connection->opened) connect(*connection, event);
    if (connection->writer && connection->writer->write(event)) took |= connection->output.bit;
  }
  return took;
}

void Thread::send_now(Event& event) {
  OutputSet to = outputs_for(event.domain);
  if (!to) return;
  event.time = clock.now();
  send(event, to);
}

void Thread::connect(Connection& connection, const Event& first) {
  connection.opened = true;
  {
    Lock lock;
    connection.writer = connection.output.sink->open(tid);
  }
  if (!connection.writer || first.kind == Kind::kThreadName) return;
  Event naming = name_event();
  naming.time = first.time;
  connection.writer->write(naming);
}

Event Thread::name_event() const {
  Event event(Kind::kThreadName);
  event.fields.type = !named;
  event.data = name;
  return event;
}

void Thread::disown() {
  // The connections are leaked on purpose, because a writer's destructor would write into the
  // parent's files.
  struct Inherited : std::vector<std::unique_ptr<Connection>> {};
  for (auto& connection : connections_) immortal<Inherited>().push_back(std::move(connection));
  connections_.clear();
  for (Task& task : stack) task.seen = 0;
  fast_path = {};
  known_epoch = 0;
  tid = syscall(SYS_gettid);
}

}  // namespace collector
