/* Decides whether a copy of our collector, which may be of another release, can be used. */
#include "shim.h"
#include "sibling.h"
#include "warning.h"

static const CollectorVersion FIRST_RELEASE = {"0.1.0", 1, 1, ITT_FIRST_ENTRY_POINTS};

/* What the package and the omnitrace bridge call on an attached collector. */
static const char* const NEEDED_EXPORTS[] = {
    "pyittbind_collector_table",   "pyittbind_collector_active",    "pyittbind_collector_paused",
    "pyittbind_collector_note",    "pyittbind_collector_start",     "pyittbind_collector_stop",
    "pyittbind_collector_control", "pyittbind_collector_subscribe", "pyittbind_collector_drain",
    "pyittbind_collector_end_task"};

static const CollectorVersion* version_of(void* collector) {
  __typeof__(&pyittbind_collector_version) ask =
      FIND_FUNCTION(collector, pyittbind_collector_version);
  return ask ? ask() : &FIRST_RELEASE;
}

static int is_usable(void* collector) {
  const CollectorVersion* version = version_of(collector);
  if (version->interface < PYITTBIND_OLDEST_COLLECTOR) return 0;
  if (version->oldest_package > PYITTBIND_INTERFACE) return 0;
  for (size_t index = 0; index < sizeof NEEDED_EXPORTS / sizeof *NEEDED_EXPORTS; index++)
    if (!dlsym(collector, NEEDED_EXPORTS[index])) return 0;
  return 1;
}

void* pyittbind_usable_collector(void* library) {
  void* usable = NULL;
  if (FIND_FUNCTION(library, pyittbind_collector_table) ||
      FIND_FUNCTION(library, pyittbind_collector_version)) {
    usable = is_usable(library) ? library : open_sibling(PYITTBIND_COLLECTOR_FILE);
    if (usable != library) {
      const CollectorVersion* theirs = version_of(library);
      WARN_ONCE_THROUGH(usable,
                        "pyittbind %s (interface %d) cannot use the collector of pyittbind %s "
                        "(interface %u), so it records with its own, apart from other libraries' "
                        "events; install one release in both environments",
                        PYITTBIND_RELEASE, PYITTBIND_INTERFACE, theirs->release, theirs->interface);
    }
  }
  dlerror();
  return usable;
}

void pyittbind_copy_table(void* collector, IttTable* copy) {
  const size_t size = version_of(collector)->entry_points * sizeof(void*);
  const IttTable* table = FIND_FUNCTION(collector, pyittbind_collector_table)();
  IttTable whole = {0};
  memcpy(&whole, table, size < sizeof whole ? size : sizeof whole);
  *copy = whole;
  dlerror();
}
