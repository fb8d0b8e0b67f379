/* The collector's own calls for beginning a task, which say what ITT's calls cannot: which task the
   new one lies within. Tasks are annotated and ended through ITT's calls, however they began.

   Collectors before interface 3 lack these exports, and the shim then uses ITT's calls. */
#ifndef PYITTBIND_COLLECTOR_TASKS_H
#define PYITTBIND_COLLECTOR_TASKS_H

#include "itt_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The `d1` of the ids that the package makes up for its tasks. Their `d2` counts from 1. */
#define PYITTBIND_GENERATED_ID UINT64_C(0x646e696274746970)

/* The `tag` of an IttString that the package has made for a single call, because its text may never
   come again. Whoever needs such a passing name for longer makes a copy. */
enum { PYITTBIND_PASSING_NAME = 0x70617373 };

/* How a trace refers to a task. */
typedef struct TaskRef {
  uint64_t began; /* The time of its begin record, or 0 if it was not recorded. */
  uint64_t tid;   /* The thread on whose stack it is, or 0 if it belongs to the process. */
} TaskRef;

/* The first four are in the order of the format's span types. */
typedef enum TaskKind {
  TASK_NESTED,
  TASK_OVERLAPPED,
  TASK_REGION,
  TASK_FRAME,
  /* The shim keeps these blocks in its table too, but does not begin them through this header. */
  TASK_EVENT,
  TASK_TRACK,
  TASK_PAUSE,
  TASK_OTHER
} TaskKind;

typedef struct CollectorBegin {
  TaskKind kind;
  /* This overlapped task is the rest of the nested task `within`. A reader shows the two as one,
     which ends when this one does. The nested task still gets its own end, sooner or later. */
  int continues;
  const IttDomain* domain;
  IttString* name; /* NULL for a frame without a name, or if there is a function. */
  void* function;
  IttId id, parent;
  IttClockDomain* clock;
  uint64_t timestamp;
  /* Its parent in the flow of work, which may be on another thread. If that is none, a nested task
     lies within whatever its thread has open, and any other task within nothing. */
  TaskRef within;
} CollectorBegin;

PYITTBIND_EXPORT TaskRef pyittbind_collector_begin(const CollectorBegin* begin);

/* The same for a nested task that has only a domain and a name, as fast as ITT's task_begin. */
PYITTBIND_EXPORT TaskRef pyittbind_collector_begin_plain(const IttDomain* domain, IttString* name);

#ifdef __cplusplus
}
#endif
#endif
