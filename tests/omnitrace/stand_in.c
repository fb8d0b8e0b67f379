/* Stands in for AMD's user library of GENERATION 'A' to 'E', and for its runtime, which prints each
   call. It shares no header with ours, so that it checks our idea of the ABI. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#if GENERATION == 'E'
#define API(name) rocprofsys_user_##name
#else
#define API(name) omnitrace_user_##name
#endif

typedef struct {
  const char* name;
  uintptr_t type;
  void* value;
} Annotation;

typedef struct {
  int (*start_trace)(void), (*stop_trace)(void);
  int (*start_thread_trace)(void), (*stop_thread_trace)(void);
  int (*push_region)(const char*), (*pop_region)(const char*);
#if GENERATION >= 'D'
  int (*progress)(const char*);
#endif
#if GENERATION >= 'C'
  int (*push_annotated_region)(const char*, Annotation*, size_t);
  int (*pop_annotated_region)(const char*, Annotation*, size_t);
#endif
#if GENERATION >= 'D'
  int (*annotated_progress)(const char*, Annotation*, size_t);
#endif
} Callbacks;

enum { SLOTS = sizeof(Callbacks) / sizeof(void*) };
static union {
  Callbacks named;
  void* slots[SLOTS];
} table;

#if GENERATION == 'A'
#define FUNCTION(name, parameters, arguments)         \
  void API(name) parameters {                         \
    if (table.named.name) table.named.name arguments; \
  }
#else
#define FUNCTION(name, parameters, arguments) \
  int API(name) parameters { return !table.named.name ? 1 : table.named.name arguments ? 4 : 0; }
const char* API(error_string)(int error) { return error ? "failed" : "fine"; }
#endif

#define ANNOTATED (const char* label, Annotation* items, size_t count)
FUNCTION(start_trace, (void), ())
FUNCTION(stop_trace, (void), ())
FUNCTION(start_thread_trace, (void), ())
FUNCTION(stop_thread_trace, (void), ())
FUNCTION(push_region, (const char* label), (label))
FUNCTION(pop_region, (const char* label), (label))
#if GENERATION >= 'C'
FUNCTION(push_annotated_region, ANNOTATED, (label, items, count))
FUNCTION(pop_annotated_region, ANNOTATED, (label, items, count))
#endif
#if GENERATION >= 'D'
FUNCTION(progress, (const char* label), (label))
FUNCTION(annotated_progress, ANNOTATED, (label, items, count))
#endif

#if GENERATION == 'A'
void API(configure)(void* a, void* b, void* c, void* d, void* e, void* f) {
  memcpy(table.slots, (void*[]){a, b, c, d, e, f}, sizeof table);
}
#elif GENERATION == 'B'
int API(configure)(int category, void* begin, void* end) {
  if (category < 0 || category > 2) return 3;
  if (begin) table.slots[2 * category] = begin;
  if (end) table.slots[2 * category + 1] = end;
  return 0;
}
int API(get_callbacks)(int category, void** begin, void** end) {
  if (category < 0 || category > 2) return 3;
  *begin = table.slots[2 * category];
  *end = table.slots[2 * category + 1];
  return 0;
}
#else
int API(configure)(int mode, Callbacks given, Callbacks* previous) {
  void* slots[SLOTS];
  memcpy(slots, &given, sizeof slots);
  if (previous) *previous = table.named;
  for (int slot = 0; slot < SLOTS; slot++)
    if (mode == 1 || slots[slot]) table.slots[slot] = slots[slot];
  return 0;
}
#endif

static const char* first_name;

static int show(const char* what, const char* label, const Annotation* items, size_t count) {
  if (!first_name) first_name = label;
  printf("%s%s%s", what, label ? " " : "", label ? label : "");
  for (const Annotation* item = items; count--; item++) {
    printf(" %s=", item->name);
    if (item->type == 1) printf("%s", (char*)item->value);
    if (item->type == 3) printf("%ld", *(int64_t*)item->value);
    if (item->type == 4) printf("%luu", *(uint64_t*)item->value);
    if (item->type == 5) printf("%g", *(double*)item->value);
  }
  putchar('\n');
  return fflush(stdout);
}

static int on_start(void) { return show("start", NULL, NULL, 0); }
static int on_stop(void) { return show("stop", NULL, NULL, 0); }
static int on_start_thread(void) { return show("start-thread", NULL, NULL, 0); }
static int on_stop_thread(void) { return show("stop-thread", NULL, NULL, 0); }
static int on_push(const char* label) { return show("push", label, NULL, 0); }
static int on_pop(const char* label) { return show("pop", label, NULL, 0); }
static int on_progress(const char* label) { return show("progress", label, NULL, 0); }
static int on_annotated_push ANNOTATED { return show("push", label, items, count); }
static int on_annotated_pop ANNOTATED { return show("pop", label, items, count); }
static int on_annotated_progress ANNOTATED { return show("progress", label, items, count); }

void bind_runtime(void) {
  table.named = (Callbacks){on_start, on_stop, on_start_thread, on_stop_thread, on_push, on_pop};
#if GENERATION >= 'C'
  table.named.push_annotated_region = on_annotated_push;
  table.named.pop_annotated_region = on_annotated_pop;
#endif
#if GENERATION >= 'D'
  table.named.progress = on_progress;
  table.named.annotated_progress = on_annotated_progress;
#endif
}

/* Early runtimes read a name long after the call. */
const char* kept_name(void) { return first_name; }
