/* What the rest of the hub needs of the bridge, beside its exports. */
#ifndef PYITTBIND_OMNITRACE_BRIDGE_H
#define PYITTBIND_OMNITRACE_BRIDGE_H

#include "calls.h"

/* While this is not 0, the thread's calls came from ITT, and the bridge ignores them. */
extern _Thread_local int bridge_suspended;

/* While this is not 0, the bridge does not report that nothing is recording. A copy whose callbacks
   have just been cleared would pass that on, and the hub would then make the call a second time. */
extern _Thread_local int bridge_is_a_callback;

/* Marks a call as the push or pop of a region in a coroutine or generator, which need not nest or
   stay on its thread. This goes in a thread-local variable, because the call may pass through
   callbacks on its way to the bridge, and those have no parameter for it. */
typedef struct Overlapped {
  const char* name; /* Its address tells this call from others that a callback makes meanwhile. */
  uint64_t* id;     /* Set by the push if that is recorded, and cleared by the pop. */
} Overlapped;

extern _Thread_local Overlapped bridge_overlapped;

#endif
