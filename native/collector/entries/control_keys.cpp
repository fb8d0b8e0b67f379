#include "entries/control_keys.h"

#include "recordings/pauses.h"
#include "recordings/recordings.h"

namespace collector {
namespace {

// Splits an open pause: it ends in the old output, and begins again in the new one.
void split_open_pause() {
  // If this call came from a profiler that we forward to, the thread's connections are in use and
  // must not be renewed.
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
    split_open_pause();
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

}  // namespace collector
