/* Finds ROCTx, which has replaced the user library. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "hub.h"
#include "loaded.h"

/* The newer first, as AMD recommends. */
static const char* const PREFIXES[][2] = {{"librocprofiler-sdk-roctx", NULL}, {"libroctx64", NULL}};
static const char* const FILES[] = {"librocprofiler-sdk-roctx.so.1", "libroctx64.so.4"};
enum { VERSIONS = 2 };

static _Atomic(const Roctx*) found;
static atomic_ullong loads_searched;
static atomic_bool tried_loading;

static void consider(void* library, void* context) {
  (void)context;
  if (!library) return;
  const Roctx functions = {dlsym(library, "roctxRangePushA"), dlsym(library, "roctxRangePop"),
                           dlsym(library, "roctxMarkA"), dlsym(library, "roctxRangeStartA"),
                           dlsym(library, "roctxRangeStop")};
  Roctx* kept = functions.push && functions.pop ? malloc(sizeof *kept) : NULL;
  if (kept) *kept = functions;
  const Roctx* none = NULL;
  if (!atomic_compare_exchange_strong(&found, &none, kept)) free(kept);
}

static void load(const char* file) {
  consider(dlopen(file, RTLD_LAZY | RTLD_LOCAL), NULL);
  const char* rocm = getenv("ROCM_PATH");
  char* path;
  if (found || asprintf(&path, "%s/lib/%s", rocm && *rocm ? rocm : "/opt/rocm", file) < 0) return;
  consider(dlopen(path, RTLD_LAZY | RTLD_LOCAL), NULL);
  free(path);
}

const Roctx* pyittbind_omnitrace_roctx(void) {
  if (found) return found;
  const unsigned long long loads = loaded_count();
  if (loads == loads_searched) return found;
  for (int version = 0; version < VERSIONS && !found; version++)
    loaded_find(PREFIXES[version], consider, NULL);
  for (int version = 0; version < VERSIONS && !found && !tried_loading; version++)
    load(FILES[version]);
  dlerror();
  tried_loading = 1;
  loads_searched = loads;
  return found;
}
