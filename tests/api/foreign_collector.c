/* A collector that is not ours. It logs each call as a line of tab-separated fields to the file
   $FOREIGN_LOG, and lacks the entry points listed in $FOREIGN_LACKS (",marker,marker_ex,"). */
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "itt_abi.h"

#define ID "%" PRIu64
#define U64 "%" PRIu64
#define LOG(format, ...) dprintf(log_file, "%s" format "\n", __func__ + 3, ##__VA_ARGS__)

typedef const IttDomain* Domain;
struct IttCounter {
  char* name;
  int type;
};

static int log_file;
static IttDomain** domain_list;
static char* event_names[64];
static int event_count;

static IttDomain* on_domain_create(const char* name) {
  IttDomain* domain = calloc(1, sizeof *domain);
  domain->flags = strcmp(name, "filtered") != 0;
  domain->name = strdup(name);
  /* Into the static part's list, as Intel's collectors do. Its owner may free them there. */
  domain->next = *domain_list;
  return *domain_list = domain;
}
static IttString* on_string_handle_create(const char* text) {
  IttString* string = calloc(1, sizeof *string);
  string->text = strdup(text);
  return string;
}
static void on_pause(void) { LOG(""); }
static void on_resume(void) { LOG(""); }
static void on_pause_scoped(int scope) { LOG("\t%d", scope); }
static void on_resume_scoped(int scope) { LOG("\t%d", scope); }
static void on_detach(void) { LOG(""); }
static uint64_t on_get_timestamp(void) { return 4242; }
static void on_thread_set_name(const char* name) { LOG("\t%s", name); }
static void on_thread_ignore(void) { LOG(""); }
static void on_id_create(Domain d, IttId id) { LOG("\t%s\t" ID, d->name, id.d2); }
static void on_id_destroy(Domain d, IttId id) { LOG("\t%s\t" ID, d->name, id.d2); }
static void on_id_create_ex(Domain d, IttClockDomain* clock, uint64_t time, IttId id) {
  LOG("\t%s\t%d\t" U64 "\t" ID, d->name, !!clock, time, id.d2);
}
static void on_id_destroy_ex(Domain d, IttClockDomain* clock, uint64_t time, IttId id) {
  LOG("\t%s\t%d\t" U64 "\t" ID, d->name, !!clock, time, id.d2);
}

#define BEGIN(function)                                                     \
  static void function(Domain d, IttId id, IttId parent, IttString* name) { \
    LOG("\t%s\t%s\t" ID "\t" ID, d->name, name->text, id.d2, parent.d2);    \
  }
#define BEGIN_EX(function)                                                                     \
  static void function(Domain d, IttClockDomain* clock, uint64_t time, IttId id, IttId parent, \
                       IttString* name) {                                                      \
    LOG("\t%s\t%d\t" U64 "\t%s\t" ID "\t" ID, d->name, !!clock, time, name->text, id.d2,       \
        parent.d2);                                                                            \
  }
BEGIN(on_task_begin)
BEGIN(on_task_begin_overlapped)
BEGIN(on_task_group)
BEGIN(on_region_begin)
BEGIN_EX(on_task_begin_ex)
BEGIN_EX(on_task_begin_overlapped_ex)

static void on_task_begin_fn(Domain d, IttId id, IttId parent, void* function) {
  LOG("\t%s\t%p", d->name, function);
}
static void on_task_end(Domain d) { LOG("\t%s", d->name); }
static void on_task_end_ex(Domain d, IttClockDomain* clock, uint64_t time) {
  LOG("\t%s\t%d\t" U64, d->name, !!clock, time);
}
static void on_task_end_overlapped(Domain d, IttId id) { LOG("\t%s\t" ID, d->name, id.d2); }
static void on_task_end_overlapped_ex(Domain d, IttClockDomain* clock, uint64_t time, IttId id) {
  LOG("\t%s\t%d\t" U64 "\t" ID, d->name, !!clock, time, id.d2);
}
static void on_region_end(Domain d, IttId id) { LOG("\t%s\t" ID, d->name, id.d2); }
static void on_frame_begin_v3(Domain d, IttId* id) { LOG("\t%s\t%d", d->name, !!id); }
static void on_frame_end_v3(Domain d, IttId* id) { LOG("\t%s\t%d", d->name, !!id); }
static void on_frame_submit_v3(Domain d, IttId* id, uint64_t begin, uint64_t end) {
  LOG("\t%s\t%d\t" U64 "\t" U64, d->name, !!id, begin, end);
}
static int on_event_create(const char* name, int length) {
  event_names[++event_count] = strndup(name, length);
  return event_count;
}
static int on_event_start(int event) { return LOG("\t%s", event_names[event]); }
static int on_event_end(int event) { return LOG("\t%s", event_names[event]); }
static void on_marker(Domain d, IttId id, IttString* name, int scope) {
  LOG("\t%s\t%s\t%d", d->name, name->text, scope);
}
static void on_marker_ex(Domain d, IttClockDomain* clock, uint64_t time, IttId id, IttString* name,
                         int scope) {
  LOG("\t%s\t%d\t" U64 "\t%s\t%d", d->name, !!clock, time, name->text, scope);
}
static void on_metadata_add_with_scope(Domain d, int scope, IttString* key, int type, size_t count,
                                       void* data) {
  LOG("\t%s\t%d\t%s\t%d\t%zu", d->name, scope, key->text, type, count);
}
static void on_metadata_str_add(Domain d, IttId id, IttString* key, const char* text, size_t size) {
  LOG("\t%s\t" ID "\t%s\t%.*s", d->name, id.d2, key->text, (int)size, text);
}

/* These two really format, so that a format made of the user's text would show or crash. */
#define FORMATTED(format)                                \
  char text[4096];                                       \
  va_list arguments;                                     \
  va_start(arguments, format);                           \
  vsnprintf(text, sizeof text, format->text, arguments); \
  va_end(arguments)
static void on_formatted_metadata_add(Domain d, IttString* format, ...) {
  FORMATTED(format);
  LOG("\t%s\t%s", d->name, text);
}
static void on_formatted_metadata_add_overlapped(Domain d, IttId id, IttString* format, ...) {
  FORMATTED(format);
  LOG("\t%s\t" ID "\t%s", d->name, id.d2, text);
}

static void on_relation_add(Domain d, IttId head, int relation, IttId tail) {
  LOG("\t%s\t" ID "\t%d\t" ID, d->name, head.d2, relation, tail.d2);
}
static void on_relation_add_to_current(Domain d, int relation, IttId tail) {
  LOG("\t%s\t%d\t" ID, d->name, relation, tail.d2);
}
static IttCounter* on_counter_create_typed(const char* name, const char* domain, int type) {
  IttCounter* counter = malloc(sizeof *counter);
  *counter = (IttCounter){strdup(name), type};
  return counter;
}
static IttCounter* on_counter_create(const char* name, const char* domain) {
  return on_counter_create_typed(name, domain, ITT_TYPE_U64);
}
static IttCounter* on_counter_create_v3(Domain d, const char* name, int type) {
  return on_counter_create_typed(name, d->name, type);
}
static double number(const IttCounter* counter, void* value) {
  if (counter->type == ITT_TYPE_DOUBLE) return *(double*)value;
  return counter->type == ITT_TYPE_S32 ? *(int32_t*)value : *(int64_t*)value;
}
static void on_counter_set_value(IttCounter* c, void* value) {
  LOG("\t%s\t%d\t%g", c->name, c->type, number(c, value));
}
static void on_counter_set_value_v3(IttCounter* c, void* value) {
  LOG("\t%s\t%d\t%g", c->name, c->type, number(c, value));
}
static void on_counter_destroy(IttCounter* c) { LOG("\t%s", c->name); }
static void on_counter_inc(IttCounter* c) { LOG("\t%s", c->name); }
static void on_counter_dec_delta(IttCounter* c, uint64_t n) { LOG("\t%s\t" U64, c->name, n); }
static void on_counter_dec_v3(Domain d, IttString* name) { LOG("\t%s", name->text); }
static void on_counter_inc_delta_v3(Domain d, IttString* name, uint64_t n) {
  LOG("\t%s\t" U64, name->text, n);
}
static IttClockDomain* on_clock_domain_create(IttClockCallback callback, void* data) {
  IttClockInfo info;
  callback(&info, data);
  LOG("\t" U64, info.frequency);
  return data;
}
static void on_sync_create(void* object, const char* type, const char* name, int attribute) {
  LOG("\t%p\t%s\t%s\t%d", object, type, name, attribute);
}
static void* on_heap_function_create(const char* name, const char* domain) { return strdup(name); }
static void on_heap_allocate_begin(void* function, size_t size, int initialized) {
  LOG("\t%s\t%zu\t%d", (char*)function, size, initialized);
}
static void on_heap_allocate_end(void* function, void** address, size_t size, int initialized) {
  LOG("\t%s\t%p\t%zu", (char*)function, *address, size);
}

/* The start of a static part's global state, on x86-64, and a row of its table. */
typedef struct Row {
  const char* name;
  void **pointer, *initial, *null;
  int group;
} Row;
typedef struct Global {
  char before[120];
  Row* rows;
  void *next, *threads;
  IttDomain* domains;
} Global;

#define HAS(name) {"__itt_" #name, on_##name},
/* clang-format off */
static const struct { const char* name; void* function; } functions[] = {
  HAS(domain_create) HAS(string_handle_create) HAS(pause) HAS(resume) HAS(pause_scoped)
  HAS(resume_scoped) HAS(detach) HAS(get_timestamp) HAS(thread_set_name) HAS(thread_ignore)
  HAS(id_create) HAS(id_destroy) HAS(id_create_ex) HAS(id_destroy_ex) HAS(task_begin)
  HAS(task_begin_overlapped) HAS(task_group) HAS(region_begin) HAS(task_begin_ex)
  HAS(task_begin_overlapped_ex) HAS(task_begin_fn) HAS(task_end) HAS(task_end_ex)
  HAS(task_end_overlapped) HAS(task_end_overlapped_ex) HAS(region_end) HAS(frame_begin_v3)
  HAS(frame_end_v3) HAS(frame_submit_v3) HAS(event_create) HAS(event_start) HAS(event_end)
  HAS(marker) HAS(marker_ex) HAS(metadata_add_with_scope) HAS(metadata_str_add)
  HAS(formatted_metadata_add) HAS(formatted_metadata_add_overlapped) HAS(relation_add)
  HAS(relation_add_to_current) HAS(counter_create_typed) HAS(counter_create) HAS(counter_create_v3)
  HAS(counter_set_value) HAS(counter_set_value_v3) HAS(counter_destroy) HAS(counter_inc)
  HAS(counter_dec_delta) HAS(counter_dec_v3) HAS(counter_inc_delta_v3) HAS(clock_domain_create)
  HAS(sync_create) HAS(heap_function_create) HAS(heap_allocate_begin) HAS(heap_allocate_end)
};
/* clang-format on */

void __itt_api_init(Global* global, int groups) {
  const char* lacks = getenv("FOREIGN_LACKS");
  domain_list = &global->domains;
  log_file = open(getenv("FOREIGN_LOG"), O_WRONLY | O_CREAT | O_APPEND, 0666);
  for (Row* row = global->rows; row->name; row++) {
    char listed[128];
    snprintf(listed, sizeof listed, ",%s,", row->name + strlen("__itt_"));
    /* One that it lacks is left alone, still pointing to the static part's stub. */
    if (lacks && strstr(lacks, listed)) continue;
    *row->pointer = row->null;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
      if (strcmp(row->name, functions[i].name) == 0) *row->pointer = functions[i].function;
    }
  }
}
