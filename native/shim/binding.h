/* The shim's table of the collector's entry points, for the shim's own files. */
#ifndef PYITTBIND_BINDING_H
#define PYITTBIND_BINDING_H

#include "itt_abi.h"

/* The table that itt_table() returns. Using it by name saves the frequent calls a function call. */
extern __attribute__((visibility("hidden"))) IttTable bound_table;

#endif
