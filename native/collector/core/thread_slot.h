// The collector's only thread-local variable.
#pragma once

#include <features.h>

namespace collector {

struct Thread;

struct ThreadSlot {
  // This is null until the thread first records, and again once it has begun to exit.
  Thread* thread;
  // The number of calls into the collector that are under way on this thread.
  unsigned depth;
};

// With glibc, every other TLS model allocates memory on a thread's first access. A malloc that
// reports to ITT would then call the collector again, before `depth` could stop the recursion.
// musl allocates nothing then, and refuses to open a library that uses this model.
#ifdef __GLIBC__
[[gnu::tls_model("initial-exec")]]
#endif
inline thread_local ThreadSlot this_thread;

}  // namespace collector
