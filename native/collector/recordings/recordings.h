// Starts, steers and ends recordings. A recording is one set of settings with the outputs that they
// ask for. The environment gives the first, and each call of record() in Python adds another.
#pragma once

#include <string>
#include <vector>

#include "core/settings.h"

namespace collector {

// Starts the recordings that the environment asks for. Call it once, before any other starts.
void start_from_environment();

// Makes the environment's recording forward to the NVTX tool, if one is named and the recording has
// no other target. Returns the tool's path if it then does, and otherwise null.
const char* forward_to_nvtx_tool();

// Returns the number for a new recording or subscription. The two share one series of numbers.
uint64_t next_owner();

// Returns the recording's number, or 0 if there are too many outputs. The `problems` are given as
// warnings once the outputs are open, so that the new trace holds them.
uint64_t start_recording(const Settings& settings, std::vector<std::string> problems);

// Returns whether this recording's settings asked for it to start paused.
bool started_paused(uint64_t number);

// Ends a recording or a subscription.
void stop_recording(uint64_t number);

// Leaves every trace complete. The outputs stay on, because events still arrive during exit.
void finish_recordings_at_exit();

// Gives each recording new outputs in a forked child, in place of the parent's.
void restart_recordings_in_child();

// Reads the launchers' variables again, and writes the rank into every trace. The arguments and the
// result are those of `offer_rank`.
std::string update_rank(int32_t rank = -1, int32_t size = 0);

// Starts a new part, with this name, in every recording.
void cut(const std::string& name);

// Makes the cut that `autocut_due` asks for.
void cut_automatically();

// Makes every recording keep only its latest `seconds`.
void set_ring(const std::string& seconds);

// Moves the newest recording's files to `path`. An empty path stops them.
void move_output(const std::string& path);

// Writes the current time into ftrace's marker file, so that a kernel trace can be aligned with
// ours.
void write_time_sync();

// Prints the message if any recording is verbose.
void explain(const std::string& message);

}  // namespace collector
