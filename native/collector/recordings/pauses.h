// Pause, resume and detach, which is a pause that never ends. A pause stops new events, but tasks
// that are open still get their ends. The trace shows it as a region named PAUSE.
#pragma once

#include "core/thread.h"

namespace collector {

void pause(Thread& thread);
void resume(Thread& thread);
void detach();
// The caller must hold the Lock.
bool is_detached();

// Pauses without writing the region yet, so that a process which never records leaves no file. The
// caller must hold the Lock.
void start_paused();

// Splits an open pause before the outputs end or change. The present outputs get its region up to
// now, and the rest is written later. The process stays paused.
void show_pause_so_far(Thread& thread);

// A forked child calls this, so that its trace shows an open pause from the fork on.
void disown_pause();

}  // namespace collector
