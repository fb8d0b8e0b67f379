// Calls that steer the collection, and a thread's own settings.

#include "entries/itt/entries.h"
#include "recordings/pauses.h"

namespace collector {
namespace {

void name_thread(std::string_view name) {
  with_thread([&](Thread& thread) {
    if (name.size() > kMaxThreadName) warn("a thread name was cut to 1,024 bytes");
    thread.name = name.substr(0, kMaxThreadName);
    thread.named = true;
    thread.update_directory();
    Event event = thread.name_event();
    event.time = thread.clock.now();
    if (!thread.ignored) thread.send(event, active_outputs & ~thread.uninterested());
  });
}

}  // namespace

namespace entry {

const char* api_version() { return "IntelSEAPI"; }

void pause() { with_thread(collector::pause); }
void resume() { with_thread(collector::resume); }
void detach() { guarded(collector::detach); }

// ITT's scopes tell the host processor from offload devices, and we record only the host.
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
  with_thread([](Thread& thread) {
    thread.ignored = true;
    thread.update_directory();
    thread.close_fast_path();
  });
}

void thr_ignore() { thread_ignore(); }

}  // namespace entry
}  // namespace collector
