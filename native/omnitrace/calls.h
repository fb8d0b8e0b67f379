/* The ten calls of omnitrace's user interface, in one form for every generation of it. */
#ifndef PYITTBIND_OMNITRACE_CALLS_H
#define PYITTBIND_OMNITRACE_CALLS_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In the order of the last generation's callbacks struct. */
typedef enum OmniOperation {
  OMNI_START_TRACE,
  OMNI_STOP_TRACE,
  OMNI_START_THREAD_TRACE,
  OMNI_STOP_THREAD_TRACE,
  OMNI_PUSH_REGION,
  OMNI_POP_REGION,
  OMNI_PROGRESS,
  OMNI_PUSH_ANNOTATED_REGION,
  OMNI_POP_ANNOTATED_REGION,
  OMNI_ANNOTATED_PROGRESS,
  OMNI_OPERATIONS
} OmniOperation;

enum { OMNI_SUCCESS = 0, OMNI_NO_BINDING = 1, OMNI_BAD_MODE = 3, OMNI_CALLBACK_FAILED = 4 };
enum { OMNI_UNION, OMNI_REPLACE, OMNI_INTERSECT };

typedef struct OmniAnnotation {
  const char* name;
  uintptr_t type;
  void* value;
} OmniAnnotation;

typedef struct OmniCall {
  OmniOperation operation;
  const char* name;
  OmniAnnotation* annotations;
  size_t count;
} OmniCall;

/* Stands for any of the three signatures; omni_invoke() knows which an operation has. */
typedef void (*OmniFunction)(void);

typedef struct OmniTable {
  OmniFunction entries[OMNI_OPERATIONS];
} OmniTable;

static inline int omni_is_named(OmniOperation operation) { return operation >= OMNI_PUSH_REGION; }

static inline int omni_is_annotated(OmniOperation operation) {
  return operation >= OMNI_PUSH_ANNOTATED_REGION;
}

static inline OmniOperation omni_without_annotations(OmniOperation operation) {
  const int distance = OMNI_PUSH_ANNOTATED_REGION - OMNI_PUSH_REGION;
  return omni_is_annotated(operation) ? (OmniOperation)(operation - distance) : operation;
}

static inline int omni_is_empty(const OmniTable* table) {
  for (int operation = 0; operation < OMNI_OPERATIONS; operation++)
    if (table->entries[operation]) return 0;
  return 1;
}

/* Calls `function`. In the six-callback interface all functions are void, so ignore the result. */
static inline int omni_invoke(OmniFunction function, const OmniCall* call) {
  if (omni_is_annotated(call->operation))
    return ((int (*)(const char*, OmniAnnotation*, size_t))function)(call->name, call->annotations,
                                                                     call->count);
  if (omni_is_named(call->operation)) return ((int (*)(const char*))function)(call->name);
  return ((int (*)(void))function)();
}

/* The time of a call, on the clock of Python's `time.monotonic_ns()`. */
static inline uint64_t omni_now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

typedef enum OmniKind { OMNI_SKIPPED, OMNI_TEXT, OMNI_SIGNED, OMNI_UNSIGNED, OMNI_REAL } OmniKind;

typedef struct OmniValue {
  OmniKind kind;
  union {
    const char* text;
    int64_t as_signed;
    uint64_t as_unsigned;
    double real;
  };
} OmniValue;

/* An annotation's value, widened to 64 bits. One of an unknown type is skipped, since its size is
   unknown too. */
OmniValue omni_value(const OmniAnnotation* annotation);

#ifdef __cplusplus
}
#endif
#endif
