// The exports with which the Python package steers the collector.

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/launcher.h"
#include "base/lock.h"
#include "collector_api.h"
#include "entries/call.h"
#include "entries/control_keys.h"
#include "recordings/pauses.h"
#include "recordings/subscriptions.h"
#include "recordings/variables.h"

using namespace collector;

const volatile uint32_t* pyittbind_collector_active() {
  guarded([] {});
  static_assert(sizeof active_outputs == sizeof(uint32_t));
  return reinterpret_cast<const volatile uint32_t*>(&active_outputs);
}

int pyittbind_collector_paused() {
  guarded([] {});
  return paused;
}

void pyittbind_collector_note(const char* message) {
  guarded([&] {
    Lock lock;
    note_in_outputs(std::string(text_or_empty(message)));
  });
}

const char* pyittbind_collector_clock() {
  return cycle_counter_is_trusted() ? "cycle counter" : "clock_gettime";
}

const char* pyittbind_collector_check(const char* variable, const char* value) {
  Settings unused;
  return apply_setting(unused, text_or_empty(variable), text_or_empty(value));
}

const char* const* pyittbind_collector_launcher() { return find_launch().variables; }

void pyittbind_collector_rank(int32_t rank, int32_t size, char* for_children) {
  guarded([&] { std::strcpy(for_children, update_rank(rank, size).c_str()); });
}

uint64_t pyittbind_collector_start(const char* const* pairs) {
  auto look_up = [&](const char* variable) -> const char* {
    size_t length = std::strlen(variable);
    for (const char* const* pair = pairs; pair && *pair; ++pair)
      if (std::strncmp(*pair, variable, length) == 0 && (*pair)[length] == '=')
        return *pair + length + 1;
    return nullptr;
  };
  // Split an open pause here, so that the rest of it shows in the new recording too.
  with_thread(show_pause_so_far);
  uint64_t number = 0;
  guarded([&] {
    std::vector<std::string> problems;
    Settings settings = read_settings(look_up, problems);
    const char* readable = look_up("PYITTBIND_FORMAT");
    settings.format = std::clamp<int>(readable ? std::atoi(readable) : 0, packed::kFirstVersion,
                                      packed::kVersion);
    number = start_recording(settings, problems);
  });
  return number;
}

void pyittbind_collector_stop(uint64_t number) {
  // A pause that came with the recording ends with it. Any other pause goes on afterwards.
  bool ends_pause = false;
  guarded([&] { ends_pause = started_paused(number); });
  with_thread(ends_pause ? resume : show_pause_so_far);
  guarded([&] { stop_recording(number); });
  // Catching up makes this thread let go of its part of the files now, not at its next event.
  with_thread([](Thread&) {});
}

const char* pyittbind_collector_forward_to_nvtx() {
  const char* tool = nullptr;
  guarded([&] { tool = forward_to_nvtx_tool(); });
  return tool;
}

int pyittbind_collector_control(const char* key, const char* value) {
  bool known = false;
  guarded([&] { known = control(text_or_empty(key), text_or_empty(value)); });
  return known;
}

uint64_t pyittbind_collector_subscribe(const char* const* domains, uint64_t capacity) {
  uint64_t number = 0;
  guarded([&] {
    std::vector<std::string> patterns;
    for (const char* const* pattern = domains; pattern && *pattern; ++pattern)
      patterns.emplace_back(*pattern);
    uint64_t owner = next_owner();
    if (subscribe(owner, std::move(patterns), capacity)) number = owner;
  });
  return number;
}

int pyittbind_collector_drain(uint64_t number, QueuedBytes* batch) {
  bool open = false;
  if (batch) guarded([&] { open = drain(number, *batch); });
  return open;
}
