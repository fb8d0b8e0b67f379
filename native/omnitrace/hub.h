/* The hub: one library in a process, which knows every loaded copy of the user library and holds
   the state of the bridge to ITT. It needs no constructor to have run. */
#ifndef PYITTBIND_OMNITRACE_HUB_H
#define PYITTBIND_OMNITRACE_HUB_H

#include "calls.h"
#include "itt_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

#define OMNI_HUB_FILE "libpyittbind-omnitrace.so"

enum { OMNI_MAX_COPIES = 16 };

/* Sends a call to the ITT collector. OMNI_NO_BINDING if nothing is collecting. */
PYITTBIND_EXPORT int pyittbind_omnitrace_bridge(const OmniCall* call);

/* The bridge as callbacks. */
PYITTBIND_EXPORT const OmniTable* pyittbind_omnitrace_bridge_callbacks(void);

/* Looks for newly loaded copies, and returns how many are known. They keep their numbers, from 0,
   and stay loaded. */
PYITTBIND_EXPORT int pyittbind_omnitrace_copies(void);

/* Whether a copy is ours rather than AMD's. */
PYITTBIND_EXPORT int pyittbind_omnitrace_is_ours(int copy);

/* A copy's callbacks. AMD's six-callback library cannot be read: it gives what we last wrote. */
PYITTBIND_EXPORT void pyittbind_omnitrace_read(int copy, OmniTable* callbacks);
PYITTBIND_EXPORT void pyittbind_omnitrace_write(int copy, const OmniTable* callbacks);

/* Gives the bridge's callbacks to each of AMD's copies that has none, once. */
PYITTBIND_EXPORT void pyittbind_omnitrace_adopt(void);

/* Added to a result: omnitrace before 1.9 keeps the name's address, so it must stay valid. */
enum { OMNI_KEEP_NAME = 0x100 };

/* Makes a call on the first copy that takes it, AMD's before ours, or else on the bridge, which
   alone also reads the annotations of a plain call. For a region that need not nest, the push and
   the pop pass the same `overlapped`, at first 0; otherwise NULL. */
PYITTBIND_EXPORT int pyittbind_omnitrace_emit(OmniOperation operation, const char* name,
                                              OmniAnnotation* annotations, size_t count,
                                              uint64_t* overlapped);

/* The same without the last three arguments, each of which costs time through ctypes. */
PYITTBIND_EXPORT int pyittbind_omnitrace_emit_plain(OmniOperation operation, const char* name);

/* For a call that came from ITT, and so must not return there. Returns whether a copy took it. */
PYITTBIND_EXPORT int pyittbind_omnitrace_forward(OmniOperation operation, const char* name);

/* The last three may be NULL. */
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
