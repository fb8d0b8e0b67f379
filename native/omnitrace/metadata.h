/* omnitrace's annotations as ITT's metadata. */
#ifndef PYITTBIND_OMNITRACE_METADATA_H
#define PYITTBIND_OMNITRACE_METADATA_H

#include "calls.h"
#include "connection.h"

/* Adds the call's annotations to the overlapped task `id`, or with NULL to ITT's `scope`. */
void add_annotations(const Connection* itt, const OmniCall* call, int scope, const IttId* id);

#endif
