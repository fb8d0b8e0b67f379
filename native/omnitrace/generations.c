#include "generations.h"

#include <dlfcn.h>
#include <stdio.h>

static const char* const FUNCTIONS[OMNI_OPERATIONS] = {
    "start_trace",          "stop_trace",        "start_thread_trace", "stop_thread_trace",
    "push_region",          "pop_region",        "progress",           "push_annotated_region",
    "pop_annotated_region", "annotated_progress"};

enum { PAIRS = 3, EIGHT = 8 };

typedef struct EightCallbacks {
  OmniFunction entries[EIGHT];
} EightCallbacks;

static const OmniOperation EIGHT_OPERATIONS[EIGHT] = {
    OMNI_START_TRACE, OMNI_STOP_TRACE, OMNI_START_THREAD_TRACE,    OMNI_STOP_THREAD_TRACE,
    OMNI_PUSH_REGION, OMNI_POP_REGION, OMNI_PUSH_ANNOTATED_REGION, OMNI_POP_ANNOTATED_REGION};

typedef void (*ConfigureSix)(OmniFunction, OmniFunction, OmniFunction, OmniFunction, OmniFunction,
                             OmniFunction);
typedef int (*ConfigurePair)(int category, OmniFunction begin, OmniFunction end);
typedef int (*ConfigureEight)(int mode, EightCallbacks, EightCallbacks* previous);
typedef int (*ConfigureTen)(int mode, OmniTable, OmniTable* previous);

static void* find(void* handle, const char* prefix, const char* name) {
  char symbol[64];
  snprintf(symbol, sizeof symbol, "%s_user_%s", prefix, name);
  return dlsym(handle, symbol);
}

/* This goes by the exports, since no generation has a version function, and two share a SONAME. */
static Generation generation_of(const Copy* copy) {
  if (copy->is_configured || copy->functions[OMNI_PROGRESS]) return STRUCT_OF_TEN;
  if (copy->functions[OMNI_PUSH_ANNOTATED_REGION]) return STRUCT_OF_EIGHT;
  return copy->get_pair ? THREE_PAIRS : SIX_ARGUMENTS;
}

int copy_recognise(void* handle, Copy* copy) {
  const int renamed = find(handle, "rocprofsys", "configure") != NULL;
  const char* prefix = renamed ? "rocprofsys" : "omnitrace";
  const void* (*start)(void) = find(handle, "pyittbind_omnitrace", "start");
  *copy = (Copy){.identity = start ? start() : handle, .was_bridged = start != NULL};
  for (int operation = 0; operation < OMNI_OPERATIONS; operation++)
    copy->functions[operation] = find(handle, prefix, FUNCTIONS[operation]);
  copy->get_pair = find(handle, prefix, "get_callbacks");
  copy->is_configured = find(handle, "pyittbind_omnitrace", "is_configured");
  copy->configure = find(handle, copy->is_configured ? "pyittbind_omnitrace" : prefix, "configure");
  copy->generation = generation_of(copy);
  copy->returns_results = copy->get_pair || copy->functions[OMNI_PUSH_ANNOTATED_REGION];
  copy->keeps_names = !copy->is_configured && !renamed;
  /* The symbols that were missing must not turn up in the program's next dlerror(). */
  dlerror();
  return copy->configure != NULL;
}

/* Stands for "no callback" in THREE_PAIRS, where passing NULL keeps the old callback. */
static int do_nothing(void) { return 0; }

static OmniFunction settable(OmniFunction callback) {
  return callback ? callback : (OmniFunction)do_nothing;
}

void copy_read(const Copy* copy, OmniTable* callbacks) {
  *callbacks = (OmniTable){{NULL}};
  OmniFunction* entries = callbacks->entries;
  EightCallbacks eight = {{NULL}};
  switch (copy->generation) {
    case SIX_ARGUMENTS:
      *callbacks = copy->written;
      break;
    case THREE_PAIRS:
      for (int pair = 0; pair < PAIRS; pair++)
        copy->get_pair(pair, &entries[2 * pair], &entries[2 * pair + 1]);
      for (int index = 0; index < 2 * PAIRS; index++)
        if (entries[index] == settable(NULL)) entries[index] = NULL;
      break;
    case STRUCT_OF_EIGHT:
      ((ConfigureEight)copy->configure)(OMNI_UNION, eight, &eight);
      for (int index = 0; index < EIGHT; index++)
        entries[EIGHT_OPERATIONS[index]] = eight.entries[index];
      break;
    case STRUCT_OF_TEN:
      ((ConfigureTen)copy->configure)(OMNI_UNION, *callbacks, callbacks);
      break;
  }
}

void copy_write(Copy* copy, const OmniTable* callbacks) {
  const OmniFunction* entries = callbacks->entries;
  EightCallbacks eight;
  switch (copy->generation) {
    case SIX_ARGUMENTS:
      copy->written = *callbacks;
      ((ConfigureSix)copy->configure)(entries[0], entries[1], entries[2], entries[3], entries[4],
                                      entries[5]);
      break;
    case THREE_PAIRS:
      for (int pair = 0; pair < PAIRS; pair++)
        ((ConfigurePair)copy->configure)(pair, settable(entries[2 * pair]),
                                         settable(entries[2 * pair + 1]));
      break;
    case STRUCT_OF_EIGHT:
      for (int index = 0; index < EIGHT; index++)
        eight.entries[index] = entries[EIGHT_OPERATIONS[index]];
      ((ConfigureEight)copy->configure)(OMNI_REPLACE, eight, NULL);
      break;
    case STRUCT_OF_TEN:
      ((ConfigureTen)copy->configure)(OMNI_REPLACE, *callbacks, NULL);
      break;
  }
}

/* Whether the library would only hand the call to do_nothing(), and then claim success. */
static int is_cleared(const Copy* copy, OmniOperation operation) {
  if (copy->generation != THREE_PAIRS) return 0;
  OmniTable callbacks;
  copy_read(copy, &callbacks);
  return !callbacks.entries[operation];
}

static int call_exactly(const Copy* copy, const OmniCall* call) {
  OmniFunction function = copy->functions[call->operation];
  if (!function || is_cleared(copy, call->operation)) return OMNI_NO_BINDING;
  const int result = omni_invoke(function, call);
  return copy->returns_results ? result : OMNI_SUCCESS;
}

int copy_call(const Copy* copy, OmniCall call) {
  const int result = call_exactly(copy, &call);
  if (result != OMNI_NO_BINDING || !omni_is_annotated(call.operation)) return result;
  call.operation = omni_without_annotations(call.operation);
  return call_exactly(copy, &call);
}
