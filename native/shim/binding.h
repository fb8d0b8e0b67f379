/* The shim's table of the collector's entry points, for the shim's own files. */
#ifndef PYITTBIND_BINDING_H
#define PYITTBIND_BINDING_H

#include "collector_api.h"
#include "collector_tasks.h"

/* The table that itt_table() returns. Using it by name saves the frequent calls a function call. */
extern __attribute__((visibility("hidden"))) IttTable bound_table;

/* What only our collector has. All is NULL under any other, and the last two under an old one. */
typedef struct OwnCollector {
  __typeof__(&pyittbind_collector_paused) paused;
  const volatile uint32_t* active;
  __typeof__(&pyittbind_collector_begin) begin;
  __typeof__(&pyittbind_collector_begin_plain) begin_plain;
} OwnCollector;
extern __attribute__((visibility("hidden"))) OwnCollector own_collector;

#endif
