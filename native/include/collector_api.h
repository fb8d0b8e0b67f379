/* The functions that the collector exports for the Python package. It also exports the handshakes
   of ITT and NVTX, and SEA's itt_* functions. */
#ifndef PYITTBIND_COLLECTOR_API_H
#define PYITTBIND_COLLECTOR_API_H

#include "itt_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Returns ITT's entry points, for calling them without Intel's static part. Only our collector
   exports this, so its presence also tells ours from other collectors. */
PYITTBIND_EXPORT const IttTable* pyittbind_collector_table(void);

/* Returns the address of a number that is not zero while any file, subscriber or other profiler
   takes events. */
PYITTBIND_EXPORT const volatile uint32_t* pyittbind_collector_active(void);

/* Returns whether anyone has paused the recording. */
PYITTBIND_EXPORT int pyittbind_collector_paused(void);

/* Notes a warning in the traces that are being written. */
PYITTBIND_EXPORT void pyittbind_collector_note(const char* message);

/* Ends the thread's task of this domain that has `inner` more of them open inside it. ITT can end
   only the innermost task, but omnitrace can pop any open region by its name. */
PYITTBIND_EXPORT void pyittbind_collector_end_task(const IttDomain* domain, uint32_t inner);

/* Returns how the time is read: "cycle counter" or "clock_gettime". */
PYITTBIND_EXPORT const char* pyittbind_collector_clock(void);

/* Returns NULL if `value` suits the environment variable, and otherwise a description of what was
   expected. It does not start the collector. */
PYITTBIND_EXPORT const char* pyittbind_collector_check(const char* variable, const char* value);

/* Returns NULL unless a launcher's rank variable holds a rank in the current environment. Otherwise
   returns the names of that launcher's variables, ended by NULL: the rank, the number of ranks, and
   then those that identify the job. It does not start the collector. */
PYITTBIND_EXPORT const char* const* pyittbind_collector_launcher(void);

/* Reads the launchers' variables again, and offers this process's rank in a group of `size`
   processes, unless `rank` is -1. The largest group counts. `for_children` must have room for 32
   bytes. Unless it comes back empty, PYITTBIND_RANK is to be set to it. Interface 3 added this. */
PYITTBIND_EXPORT void pyittbind_collector_rank(int32_t rank, int32_t size, char* for_children);

/* Starts a recording from a NULL-terminated array of "VARIABLE=value". Returns the recording's
   number, or 0 on failure. The entry "PYITTBIND_FORMAT=2" gives the newest version of the packed
   format that the caller can read. Without it the file has version 1, which release 0.1.0 reads. */
PYITTBIND_EXPORT uint64_t pyittbind_collector_start(const char* const* settings);

/* Ends a recording or a subscription. */
PYITTBIND_EXPORT void pyittbind_collector_stop(uint64_t number);

/* From now on sends every event to the tool that NVTX_INJECTION64_PATH names, and returns its path.
   Returns NULL if there is no such tool, or PYITTBIND_FORWARD names another. Interface 5 added
   this. */
PYITTBIND_EXPORT const char* pyittbind_collector_forward_to_nvtx(void);

/* Acts on one of SEA's control keys, such as "__sea_cut". Returns 0 if there is no such key. */
PYITTBIND_EXPORT int pyittbind_collector_control(const char* key, const char* value);

/* Queues up to `capacity` events of the domains that match a NULL-terminated array of patterns.
   With no patterns it takes every domain. Returns the subscription's number, or 0 on failure. */
PYITTBIND_EXPORT uint64_t pyittbind_collector_subscribe(const char* const* domains,
                                                        uint64_t capacity);

typedef struct QueuedBytes {
  const void* bytes; /* The next part of the live stream. It is valid until the next drain. */
  uint64_t size;
  uint64_t dropped; /* The number of events dropped since the subscription began. */
} QueuedBytes;

/* Takes what is queued. Returns 0, and forgets the subscription, once it is stopped and empty. */
PYITTBIND_EXPORT int pyittbind_collector_drain(uint64_t number, QueuedBytes* batch);

#ifdef __cplusplus
}
#endif
#endif
