#ifndef PYITTBIND_BINDING_H
#define PYITTBIND_BINDING_H

#include "itt_abi.h"

/* What itt_table() returns, named here so that the hot calls need not ask for it. */
extern __attribute__((visibility("hidden"))) IttTable bound_table;

#endif
