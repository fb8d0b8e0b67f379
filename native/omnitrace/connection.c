#include "connection.h"

#include <stdatomic.h>

#include "collector_api.h"
#include "shim.h"
#include "sibling.h"

#define FIND(library, function) ((__typeof__(&function))dlsym(library, #function))

static _Atomic(const Connection*) established;
/* Python fills the shim's table when it attaches a collector, which may be at any time. */
static _Atomic(const IttTable*) shim_table;
static atomic_bool searched;

static void warn(const char* collector, const char* problem) {
  static atomic_flag warned = ATOMIC_FLAG_INIT;
  if (!atomic_flag_test_and_set(&warned))
    fprintf(stderr, "pyittbind: omnitrace regions do not reach %s: %s\n", collector, problem);
}

static void establish(const IttTable* table) {
  Connection* made = calloc(1, sizeof *made);
  if (!made) return;
  made->table = table;
  made->domain = table->domain_create("omnitrace");
  Dl_info home;
  void* collector =
      dladdr(table->task_begin, &home) ? dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (collector && FIND(collector, pyittbind_collector_active)) {
    made->active = FIND(collector, pyittbind_collector_active)();
    made->end_task = dlsym(collector, "pyittbind_collector_end_task");
  }
  dlerror();
  const Connection* none = NULL;
  if (!atomic_compare_exchange_strong(&established, &none, made)) free(made);
}

static int is_bound(const IttTable* table) {
  return table && table->domain_create && table->task_begin && table->task_end;
}

static void reach_through_static_part(void* shim, const char* named, void* collector) {
  if (!dlsym(collector, "__itt_api_init") && !dlsym(collector, "__itt_task_begin")) {
    warn(named, "that library is not a collector");
    return;
  }
  void* static_part = shim ? open_sibling("libpyittbind-ittnotify.so") : NULL;
  if (!static_part)
    warn(named,
         "import pyittbind first; or, for a program without Python, install pyittbind "
         "from source with VTUNE_PROFILER_DIR or ITTAPI_SOURCE_DIR set");
  else if (!FIND(shim, pyittbind_bind_static_part)(static_part))
    warn(named, "it gave Intel's static part no entry points");
}

/* Threads that arrive together all search. Waiting for one of them could deadlock: it needs the
   loader's lock, which a caller in a library's constructor holds. */
static void search(void) {
  const char* named = getenv("INTEL_LIBITTNOTIFY64");
  void* collector = named && *named ? dlopen(named, RTLD_LAZY | RTLD_LOCAL) : NULL;
  if (collector && FIND(collector, pyittbind_collector_table)) {
    establish(FIND(collector, pyittbind_collector_table)());
    return;
  }
  if (named && *named && !collector) warn(named, dlerror());
  void* shim = open_sibling("libpyittbind-shim.so");
  if (shim) shim_table = FIND(shim, pyittbind_table)();
  if (collector && !is_bound(shim_table)) reach_through_static_part(shim, named, collector);
  dlerror();
}

const Connection* connection(void) {
  if (established) return established;
  if (!searched) {
    search();
    searched = 1;
  }
  if (!established && is_bound(shim_table)) establish(shim_table);
  return established;
}
