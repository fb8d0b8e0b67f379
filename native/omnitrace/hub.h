/* The exports of the hub, libpyittbind-omnitrace.so.

   A process can hold several copies of omnitrace's user library, ours and AMD's. The hub is the one
   library that knows them all. It also holds the bridge, which turns their calls into ITT's. It may
   be called before its constructors have run. */
#ifndef PYITTBIND_OMNITRACE_HUB_H
#define PYITTBIND_OMNITRACE_HUB_H

#include "calls.h"
#include "itt_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

#define OMNI_HUB_FILE "libpyittbind-omnitrace.so"

enum { OMNI_MAX_COPIES = 16 };

/* Sends a call to the `omnitrace.serve` that runs this process, or else to the ITT collector.
   OMNI_NO_BINDING if there is neither. */
PYITTBIND_EXPORT int pyittbind_omnitrace_bridge(const OmniCall* call);

/* Callbacks that send every call to the bridge. */
PYITTBIND_EXPORT const OmniTable* pyittbind_omnitrace_bridge_callbacks(void);

/* Returns the argument of the first call. One of our user libraries is installed under several
   names, and through this all of those files use the callbacks of the first one that was loaded. */
PYITTBIND_EXPORT void* pyittbind_omnitrace_first_state(void* state);

/* Looks for newly loaded copies, and returns how many are known. They keep their numbers, from 0,
   and stay loaded. */
PYITTBIND_EXPORT int pyittbind_omnitrace_copies(void);

/* Whether a copy is ours rather than AMD's. */
PYITTBIND_EXPORT int pyittbind_omnitrace_is_ours(int copy);

/* Get and set a copy's callbacks. AMD's six-callback library has no way to read them, so for it the
   result is what we last wrote. */
PYITTBIND_EXPORT void pyittbind_omnitrace_read(int copy, OmniTable* callbacks);
PYITTBIND_EXPORT void pyittbind_omnitrace_write(int copy, const OmniTable* callbacks);

/* Gives the bridge's callbacks to each of AMD's copies that has none, once. */
PYITTBIND_EXPORT void pyittbind_omnitrace_adopt(void);

/* Makes a call on the first copy that takes it, trying AMD's before ours, or else on the bridge.
   Only the bridge reads `annotations` when the operation is not an annotated one.

   `overlapped` is NULL for a region that nests. For any other, the push and the pop pass a pointer
   to the same number, which starts as 0. */
PYITTBIND_EXPORT int pyittbind_omnitrace_emit(OmniOperation operation, const char* name,
                                              OmniAnnotation* annotations, size_t count,
                                              uint64_t* overlapped);

/* The same without the last three arguments, each of which costs time through ctypes. */
PYITTBIND_EXPORT int pyittbind_omnitrace_emit_plain(OmniOperation operation, const char* name);

/* Makes a call for an event that came from ITT, and so must not go back there through the bridge.
   Returns whether a copy took it. */
PYITTBIND_EXPORT int pyittbind_omnitrace_forward(OmniOperation operation, const char* name);

/* The functions of AMD's ROCTx library. The last three may be NULL. */
typedef struct Roctx {
  int (*push)(const char* name);
  int (*pop)(void);
  void (*mark)(const char* name);
  uint64_t (*start)(const char* name);
  void (*stop)(uint64_t range);
} Roctx;

/* The ROCTx that is loaded, or else installed. NULL if there is none. */
PYITTBIND_EXPORT const Roctx* pyittbind_omnitrace_roctx(void);

#ifdef __cplusplus
}
#endif
#endif
