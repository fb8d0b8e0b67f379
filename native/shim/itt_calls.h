/* Helpers that call through an IttTable, and choose among ITT's forms of the same operation. */
#ifndef PYITTBIND_ITT_CALLS_H
#define PYITTBIND_ITT_CALLS_H

#include <string.h>

#include "itt_abi.h"

/* Calls an entry point if the collector has it. */
#define ITT_CALL(table, name, ...)                 \
  do {                                             \
    if ((table)->name) (table)->name(__VA_ARGS__); \
  } while (0)

/* Calls `name_ex`, the form that takes a timestamp, only if there is a timestamp, since VTune may
   ignore that form. A collector that lacks it gets the plain form, so that no begin or end is lost.
 */
#define ITT_CALL_AT(table, name, domain, clock, timestamp, ...)    \
  do {                                                             \
    if (((timestamp) || (clock)) && (table)->name##_ex)            \
      (table)->name##_ex(domain, clock, timestamp, ##__VA_ARGS__); \
    else                                                           \
      ITT_CALL(table, name, domain, ##__VA_ARGS__);                \
  } while (0)

static inline int itt_domain_on(const IttDomain* domain) { return domain && domain->flags; }

/* Sends a marker. A collector without markers, such as VTune's, gets an event that starts and never
   ends, which it draws as a tick. */
static inline void itt_mark(const IttTable* table, const IttDomain* domain, IttClockDomain* clock,
                            uint64_t timestamp, IttId id, IttString* name, int scope) {
  if (table->marker) {
    ITT_CALL_AT(table, marker, domain, clock, timestamp, id, name, scope);
  } else if (table->event_create && table->event_start && name && name->text) {
    table->event_start(table->event_create(name->text, (int)strlen(name->text)));
  }
}

static inline void itt_count(const IttTable* table, IttCounter* counter, IttClockDomain* clock,
                             uint64_t timestamp, void* value) {
  ITT_CALL_AT(table, counter_set_value, counter, clock, timestamp, value);
}

#endif
