/* Which Python functions have a shortcut. */
#include "blocks.h"
#include "calls.h"

#define WITH_METHOD(name, function, kind) \
  {name, function, kind}, { "Domain." name, function, kind }

static const ShortcutRow SHORTCUTS[] = {
    WITH_METHOD("task", make_block, TASK_NESTED),
    WITH_METHOD("region", make_block, TASK_REGION),
    WITH_METHOD("frame", make_block, TASK_FRAME),
    {"event", make_block, TASK_EVENT},
    {"Block.__enter__", block_enter, 0},
    {"Block.__exit__", block_exit, 0},
    {"Holding.__enter__", holding_enter, 0},
    {"Holding.__exit__", holding_exit, 0},
    WITH_METHOD("task_begin", task_begin, 0),
    WITH_METHOD("task_end", task_end, 0),
    WITH_METHOD("task_begin_overlapped", span_begin, TASK_OVERLAPPED),
    {"region_begin", span_begin, TASK_REGION},
    {"frame_begin", span_begin, TASK_FRAME},
    WITH_METHOD("task_end_overlapped", end_by_id, TASK_OVERLAPPED),
    {"region_end", end_by_id, TASK_REGION},
    {"frame_end", end_by_id, TASK_FRAME},
    {"Span.end", span_end, 0},
    {"OverlappedTask.end", span_end, 0},
    WITH_METHOD("marker", marker, 0),
    {"annotate", annotate, OF_CURRENT_TASK},
    {"AnnotatedBlock.annotate", annotate, OF_BLOCK},
    {"Span.annotate", annotate, OF_SPAN},
    {"Counter.set", count, SETS},
    {"Counter.add", count, ADDS},
    {"Counter.increment", count, ADDS},
    {"Counter.decrement", count, SUBTRACTS},
};

const ShortcutRow* find_shortcut(const char* name) {
  for (size_t index = 0; index < sizeof SHORTCUTS / sizeof *SHORTCUTS; index++)
    if (strcmp(name, SHORTCUTS[index].name) == 0) return &SHORTCUTS[index];
  return NULL;
}
