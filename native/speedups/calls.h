/* The shortcuts that are not the two halves of a `with` statement. */
#ifndef PYITTBIND_SPEEDUPS_CALLS_H
#define PYITTBIND_SPEEDUPS_CALLS_H

#include "speedups.h"

#pragma GCC visibility push(hidden)

/* The kinds of `annotate` and of `count`. The other shortcuts' kind is a TaskKind. */
enum { OF_CURRENT_TASK, OF_BLOCK, OF_SPAN };
enum { SETS, ADDS, SUBTRACTS };

SHORTCUT(make_block);
SHORTCUT(task_begin);
SHORTCUT(task_end);
SHORTCUT(span_begin);
SHORTCUT(span_end);
SHORTCUT(end_by_id);
SHORTCUT(marker);
SHORTCUT(annotate);
SHORTCUT(count);

#pragma GCC visibility pop
#endif
