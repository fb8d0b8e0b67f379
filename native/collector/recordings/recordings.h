// Starts, steers and ends recordings, and carries them through fork and exit.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "core/settings.h"

namespace collector {

// Starts what the environment asks for, once.
void start_from_environment();
inline std::atomic<bool> initialized{false};
inline void initialize() {
  if (!initialized.load(std::memory_order_acquire)) start_from_environment();
}

// Recordings and subscriptions share one series of numbers.
uint64_t next_owner();

// Returns its number, or 0 if there are too many outputs.
uint64_t start_recording(const Settings& settings, std::vector<std::string> problems);
void stop_recording(uint64_t number);

// The control keys.
void cut(const std::string& name);
void cut_automatically();
void set_ring(const std::string& seconds);
void move_output(const std::string& path);
void write_time_sync();

// Says it if a recording is verbose.
void explain(const std::string& message);

}  // namespace collector
