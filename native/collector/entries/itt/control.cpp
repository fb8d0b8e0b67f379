// Calls that steer the collection, and a thread's own settings.

#include "entries/itt/entries.h"
#include "recordings/pauses.h"

namespace collector {
namespace {

// A ring repeats the name in every chunk.
constexpr size_t kMaxThreadName = 1024;

void name_thread(std::string_view name) {
  with_thread([&](Thread& thread) {
    if (name.size() > kMaxThreadName) warn("a thread name was cut to 1,024 bytes");
    thread.name = name.substr(0, kMaxThreadName);
    thread.named = true;
    Event event = thread.name_event();
    event.time = thread.clock.now();
    if (!thread.ignored) thread.send(event, active_outputs);
  });
}

// The old place gets the pause so far, and the new one the rest.
void leave_pause_behind() {
  // From inside a bridge, the thread's connections are in use.
  if (this_thread.depth > 1) return;
  Thread& thread = current_thread();
  thread.catch_up();
  show_pause_so_far(thread);
}

}  // namespace

bool control(std::string_view key, std::string_view value) {
  if (key == "__sea_cut") {
    cut(std::string(value));
  } else if (key == "__sea_set_folder") {
    leave_pause_behind();
    move_output(std::string(value));
  } else if (key == "__sea_set_ring") {
    set_ring(std::string(value));
  } else if (key == "__sea_ftrace_sync") {
    write_time_sync();
  } else {
    return false;
  }
  return true;
}

namespace entry {

const char* api_version() { return "IntelSEAPI"; }

void pause() { with_thread(collector::pause); }
void resume() { with_thread(collector::resume); }
void detach() { guarded(collector::detach); }

// Everything that we record is the host's.
void pause_scoped(int scope) {
  if (scope & ITT_COLLECTION_HOST) pause();
}

void resume_scoped(int scope) {
  if (scope & ITT_COLLECTION_HOST) resume();
}

void thread_set_name(const char* name) {
  if (name) name_thread(name);
}

int thr_name_set(const char* name, int length) {
  if (name) name_thread(counted_text(name, length));
  return 0;
}

void thread_ignore() {
  with_thread([](Thread& thread) { thread.ignored = true; });
}

void thr_ignore() { thread_ignore(); }

}  // namespace entry
}  // namespace collector
