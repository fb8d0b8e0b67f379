/* Calls through a table that choose among ITT's forms of one operation. */
#ifndef PYITTBIND_ITT_CALLS_H
#define PYITTBIND_ITT_CALLS_H

#include <string.h>

#include "itt_abi.h"

/* Calls an entry point if the collector has it. */
#define ITT_CALL(table, name, ...)                 \
  do {                                             \
    if ((table)->name) (table)->name(__VA_ARGS__); \
  } while (0)

/* Without a timestamp this uses the plain form, since VTune may ignore the `_ex` one. A collector
   that lacks the `_ex` form gets the plain one too, which keeps begins and ends paired. */
#define ITT_CALL_AT(table, name, domain, clock, timestamp, ...)    \
  do {                                                             \
    if (((timestamp) || (clock)) && (table)->name##_ex)            \
      (table)->name##_ex(domain, clock, timestamp, ##__VA_ARGS__); \
    else                                                           \
      ITT_CALL(table, name, domain, ##__VA_ARGS__);                \
  } while (0)

static inline int itt_domain_on(const IttDomain* domain) { return domain && domain->flags; }

/* For a collector without markers, such as VTune's, an event that only starts draws a tick. */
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
