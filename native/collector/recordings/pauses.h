// Pause, resume and detach. They stop new events; tasks that are open still get their ends.
#pragma once

#include "core/thread.h"

namespace collector {

void pause(Thread& thread);
void resume(Thread& thread);
void detach();
// Hold the Lock.
bool is_detached();

// Writes nothing yet, so that a process which never records leaves no file. Hold the Lock.
void start_paused();

// Ends the pause's span in the outputs, which are about to finish or change, and stays paused.
void show_pause_so_far(Thread& thread);

// In a forked child.
void disown_pause();

}  // namespace collector
