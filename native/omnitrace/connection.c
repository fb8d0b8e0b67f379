#include "connection.h"

#include <stdatomic.h>

#include "shim.h"
#include "sibling.h"
#include "warning.h"

static _Atomic(const Connection*) established;
/* Python fills the shim's table when it attaches a collector, which may be at any time. */
static _Atomic(const IttTable*) shim_table;
static atomic_bool searched;

static void warn(const char* collector, const char* problem) {
  WARN_ONCE("omnitrace regions do not reach %s: %s", collector, problem);
}

static void establish(const IttTable* table) {
  Connection* made = calloc(1, sizeof *made);
  if (!made) return;
  made->table = *table;
  made->domain = table->domain_create("omnitrace");
  Dl_info home;
  void* collector =
      dladdr(table->task_begin, &home) ? dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (collector && FIND_FUNCTION(collector, pyittbind_collector_active)) {
    made->active = FIND_FUNCTION(collector, pyittbind_collector_active)();
    made->end_task = FIND_FUNCTION(collector, pyittbind_collector_end_task);
  }
  dlerror();
  const Connection* none = NULL;
  if (!atomic_compare_exchange_strong(&established, &none, made)) free(made);
}

static int is_bound(const IttTable* table) {
  return table && table->domain_create && table->task_begin && table->task_end;
}

/* Returns 0 if `collector` is not a copy of ours. */
static int reach_directly(void* shim, void* collector) {
  void* usable = FIND_FUNCTION(shim, pyittbind_usable_collector)(collector);
  if (!usable) return 0;
  IttTable table;
  FIND_FUNCTION(shim, pyittbind_copy_table)(usable, &table);
  establish(&table);
  return 1;
}

static void reach_through_static_part(void* shim, const char* named, void* collector) {
  if (!dlsym(collector, "__itt_api_init") && !dlsym(collector, "__itt_task_begin")) {
    warn(named, "that library is not a collector");
    return;
  }
  void* static_part = open_sibling("libpyittbind-ittnotify.so");
  if (!static_part)
    warn(named,
         "import pyittbind first; or, for a program without Python, install pyittbind "
         "from source with VTUNE_PROFILER_DIR or ITTAPI_SOURCE_DIR set");
  else if (!FIND_FUNCTION(shim, pyittbind_bind_static_part)(static_part))
    warn(named, "it gave Intel's static part no entry points");
}

static void* open_named(const char* named) {
  if (!named || !*named) return NULL;
  void* collector = dlopen(named, RTLD_LAZY | RTLD_LOCAL);
  if (collector) return collector;
  /* Copied, because the warning calls the dynamic loader again, which frees this text. */
  char problem[512];
  snprintf(problem, sizeof problem, "%s", dlerror());
  warn(named, problem);
  return NULL;
}

/* Threads that arrive together all search. If they waited for the first, they could deadlock: the
   search needs the dynamic loader's lock, which a caller in a library's constructor holds. */
static void search(void) {
  const char* named = getenv("INTEL_LIBITTNOTIFY64");
  void* collector = open_named(named);
  void* shim = open_sibling(SHIM_FILE);
  if (!shim) {
    if (collector) warn(named, SHIM_FILE " is missing from pyittbind's libraries");
  } else if (!collector || !reach_directly(shim, collector)) {
    shim_table = FIND_FUNCTION(shim, pyittbind_table)();
    if (collector && !is_bound(shim_table)) reach_through_static_part(shim, named, collector);
  }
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
