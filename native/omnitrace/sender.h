/* The sending end of the channel, in a process that `omnitrace.serve` runs. */
#ifndef PYITTBIND_OMNITRACE_SENDER_H
#define PYITTBIND_OMNITRACE_SENDER_H

#include "calls.h"

/* Whether this process has a channel. The first call opens it. */
int sender_is_served(void);

/* Sends the call, if there is a channel. Returns whether the call must go no further. */
int sender_takes(const OmniCall* call);

#endif
