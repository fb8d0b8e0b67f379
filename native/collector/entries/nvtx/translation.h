// An NVTX call is read first, and is then passed on as ITT's calls. So it reaches every output in
// the same way as those do.
#pragma once

#include "core/registry.h"
#include "entries/call.h"

namespace collector::from_nvtx {

// Runs `read` as the body of with_thread, where it may allocate and warn. If that returns true, it
// runs `send` with ITT's entry points, whose events skip the outputs that take nothing from NVTX.
template <class Read, class Send>
void translate(Read read, Send send) {
  Thread* caller = nullptr;
  with_thread([&](Thread& thread) {
    if (!read(thread)) return;
    caller = &thread;
    thread.serves_nvtx = true;
    if (thread.uninterested()) thread.close_fast_path();
  });
  if (!caller) return;
  send(*itt_table());
  caller->serves_nvtx = false;
}

}  // namespace collector::from_nvtx
