/* Connects the bridge, which turns omnitrace's regions into ITT tasks, to an ITT collector. */
#ifndef PYITTBIND_OMNITRACE_CONNECTION_H
#define PYITTBIND_OMNITRACE_CONNECTION_H

#include "itt_abi.h"

typedef struct Connection {
  IttTable table;
  const IttDomain* domain;
  /* Only our own collector has these two, which collector_api.h describes. Otherwise NULL. */
  const volatile uint32_t* active;
  void (*end_task)(const IttDomain* domain, uint32_t inner);
} Connection;

/* Returns NULL until a collector has been reached, and from then on always the same connection. */
const Connection* connection(void);

static inline IttString* string_handle(const Connection* itt, const char* text) {
  return itt->table.string_handle_create ? itt->table.string_handle_create(text) : NULL;
}

#endif
