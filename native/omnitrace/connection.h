/* The bridge's way to an ITT collector. */
#ifndef PYITTBIND_OMNITRACE_CONNECTION_H
#define PYITTBIND_OMNITRACE_CONNECTION_H

#include "itt_abi.h"

typedef struct Connection {
  const IttTable* table;
  const IttDomain* domain;
  /* Only our own collector has these two. */
  const volatile uint32_t* active;
  void (*end_task)(const IttDomain* domain, uint32_t skip);
} Connection;

/* NULL until a collector is reached, and the same ever after. */
const Connection* connection(void);

static inline IttString* string_handle(const Connection* itt, const char* text) {
  return itt->table->string_handle_create ? itt->table->string_handle_create(text) : NULL;
}

#endif
