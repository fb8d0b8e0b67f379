/* AMD changed the user library's interface several times; each form is a "generation". This lets
   the hub use a loaded copy of any generation as if it were of the last. */
#ifndef PYITTBIND_OMNITRACE_GENERATIONS_H
#define PYITTBIND_OMNITRACE_GENERATIONS_H

#include "calls.h"

/* Named for how each is configured. docs/omnitrace.md lists the releases. */
typedef enum Generation { SIX_ARGUMENTS, THREE_PAIRS, STRUCT_OF_EIGHT, STRUCT_OF_TEN } Generation;

typedef struct Copy {
  const void* identity; /* Libraries that share their callbacks are one copy. */
  Generation generation;
  OmniFunction functions[OMNI_OPERATIONS];
  OmniFunction configure;
  int returns_results;
  int (*get_pair)(int category, OmniFunction* begin, OmniFunction* end);
  int (*is_configured)(void); /* Only ours have it. */
  int keeps_names;
  _Atomic int was_bridged;
  OmniTable written;
} Copy;

/* Returns 0 if the library is not a user library. */
int copy_recognise(void* handle, Copy* copy);

void copy_read(const Copy* copy, OmniTable* callbacks);
void copy_write(Copy* copy, const OmniTable* callbacks);

/* An annotated call that the copy lacks, or has no callback for, is made as the plain one. */
int copy_call(const Copy* copy, OmniCall call);

#endif
