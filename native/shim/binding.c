/* Fills the shim's table, from one of Intel's static parts or straight from our collector. */
#include "binding.h"

#include <dlfcn.h>

#include "itt_calls.h"
#include "shim.h"
#include "warning.h"

enum { ALL_GROUPS = -1 };

IttTable bound_table;
OwnCollector own_collector;

/* Only our collector says when it is recording. Any other is taken to record all the time. */
static const volatile uint32_t always = 1;

const IttTable* itt_table(void) { return &bound_table; }
const IttTable* pyittbind_table(void) { return &bound_table; }
const volatile uint32_t* pyittbind_listening(void) {
  return own_collector.active ? own_collector.active : &always;
}

void* pyittbind_open(const char* path, const char** error) {
  void* library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  *error = library ? NULL : dlerror();
  return library;
}

void* pyittbind_symbol(void* library, const char* name) { return dlsym(library, name); }

/* The collector's function behind one of the static part's pointers. NULL if the collector left the
   pointer alone, in which case it still leads to a stub inside the static part. */
static void* collector_function(void* library, const char* pointer_name, Dl_info* collector) {
  void** pointer = dlsym(library, pointer_name);
  Dl_info home, target;
  if (!pointer || !*pointer || !dladdr(pointer, &home)) return NULL;
  if (dladdr(*pointer, &target)) {
    if (target.dli_fbase == home.dli_fbase) return NULL;
    if (!collector->dli_fname) *collector = target;
  }
  return *pointer;
}

const char* pyittbind_bind_static_part(void* library) {
  int (*initialize)(const char*, int) = dlsym(library, "__itt_init_ittlib");
  if (!initialize) return NULL;
  initialize(NULL, ALL_GROUPS);

  Dl_info collector = {0};
#define BIND(result, name, parameters) \
  bound_table.name = collector_function(library, "__itt_" #name "_ptr__3_0", &collector);
  ITT_ENTRY_POINTS(BIND)
#undef BIND
  return collector.dli_fname;
}

void pyittbind_bind_directly(void* collector) {
  pyittbind_copy_table(collector, &bound_table);
  own_collector = (OwnCollector){FIND_FUNCTION(collector, pyittbind_collector_paused),
                                 FIND_FUNCTION(collector, pyittbind_collector_active)(),
                                 FIND_FUNCTION(collector, pyittbind_collector_begin),
                                 FIND_FUNCTION(collector, pyittbind_collector_begin_plain)};
  dlerror();
}

void pyittbind_marker(const IttDomain* domain, IttClockDomain* clock, uint64_t timestamp, IttId id,
                      IttString* name, int scope) {
  if (itt_domain_on(domain)) itt_mark(&bound_table, domain, clock, timestamp, id, name, scope);
}
