/* Each thread's open tasks, which keep begins and ends paired whatever the collector is. */
#include <pthread.h>
#include <stdlib.h>

#include "binding.h"
#include "itt_calls.h"
#include "shim.h"
#include "warning.h"

enum { FIRST_CAPACITY = 16, MAX_DEPTH = 1 << 20 };

/* A value for an outer task. Without an id, ITT can annotate only the innermost task, so the value
   waits here until the inner tasks have ended. */
typedef struct Waiting {
  struct Waiting* next;
  IttString* key;
  int type;
  size_t count;
  _Alignas(uint64_t) char data[];
} Waiting;

typedef struct Entry {
  const IttDomain* domain;
  IttTrack* track;
  uintptr_t owner, frame;
  IttId id;
  Waiting *first_waiting, *last_waiting;
  char* summary;
  int sent;
} Entry;

typedef struct Stack {
  Entry* entries;
  int depth, capacity;
  int entries_waiting;
  int has_sent;
  uint64_t refused; /* Begins that found no room, and whose ends are still to come. */
  IttTrack* track;
} Stack;

static const IttId NO_ID;
static __thread Stack thread_stack;
static pthread_key_t release_key;
static int has_release_key;

/* The empty asm makes the compiler keep the address in a register. Otherwise it would look up the
   thread-local variable again after every call, and in a shared library that is a call itself. */
static inline Stack* this_stack(void) {
  Stack* stack = &thread_stack;
  __asm__("" : "+r"(stack));
  return stack;
}

static void release(void* argument) {
  Stack* stack = argument;
  for (Entry* entry = stack->entries; entry < stack->entries + stack->depth; entry++) {
    for (Waiting *value = entry->first_waiting, *next; value; value = next) {
      next = value->next;
      free(value);
    }
    free(entry->summary);
  }
  free(stack->entries);
  *stack = (Stack){0};
}

__attribute__((constructor)) static void create_release_key(void) {
  has_release_key = pthread_key_create(&release_key, release) == 0;
}

__attribute__((cold)) static int grow(Stack* stack) {
  int capacity = stack->capacity ? 2 * stack->capacity : FIRST_CAPACITY;
  Entry* entries = capacity > MAX_DEPTH ? NULL : realloc(stack->entries, capacity * sizeof(Entry));
  if (!entries) {
    WARN_ONCE("a thread has %d open tasks; deeper ones are not recorded", stack->depth);
    return 0;
  }
  if (has_release_key) pthread_setspecific(release_key, stack);
  stack->entries = entries;
  stack->capacity = capacity;
  return 1;
}

static inline Entry* push(Stack* stack, const IttDomain* domain, uintptr_t owner, int sent) {
  Entry* entry = &stack->entries[stack->depth++];
  /* Field by field, since an initializer compiles to a slow string instruction. */
  entry->domain = domain;
  entry->track = stack->track;
  entry->owner = owner;
  entry->frame = 0;
  entry->id = NO_ID;
  entry->first_waiting = NULL;
  entry->summary = NULL;
  entry->sent = sent;
  return entry;
}

static void send_begin(const IttDomain* domain, IttString* name, const TaskDetails* details) {
  if (details->function) {
    ITT_CALL_AT(&bound_table, task_begin_fn, domain, details->clock, details->timestamp,
                details->id, details->parent, details->function);
  } else {
    ITT_CALL_AT(&bound_table, task_begin, domain, details->clock, details->timestamp, details->id,
                details->parent, name);
  }
}

void pyittbind_begin(const IttDomain* domain, IttString* name, uintptr_t owner, uintptr_t frame,
                     const TaskDetails* details) {
  Stack* stack = this_stack();
  if (stack->depth == stack->capacity && (stack->refused || !grow(stack))) {
    stack->refused++;
    return;
  }
  int sent =
      itt_domain_on(domain) &&
      (details && details->function ? !!bound_table.task_begin_fn : name && bound_table.task_begin);
  Entry* entry = push(stack, domain, owner, sent);
  entry->frame = frame;
  if (details) entry->id = details->id;
  if (!sent) return;
  stack->has_sent |= !!bound_table.task_begin;
  send_begin(domain, name, details ? details : &(TaskDetails){0});
}

int pyittbind_begin_again(const IttDomain* domain, IttString* name, uintptr_t owner) {
  Stack* stack = this_stack();
  if (!stack->has_sent || stack->depth == stack->capacity || !itt_domain_on(domain)) return 0;
  push(stack, domain, owner, 1);
  bound_table.task_begin(domain, NO_ID, NO_ID, name);
  return 1;
}

/* Tasks nest separately in each domain and on each track. */
static inline Entry* innermost(const Stack* stack, const IttDomain* domain, const IttTrack* track) {
  for (int depth = stack->depth; depth-- > 0;) {
    Entry* entry = &stack->entries[depth];
    if (entry->domain == domain && entry->track == track) return entry;
  }
  return NULL;
}

static inline Entry* owned_by(const Stack* stack, uintptr_t owner) {
  for (int depth = stack->depth; depth-- > 0;) {
    if (!owner || stack->entries[depth].owner == owner) return &stack->entries[depth];
  }
  return NULL;
}

static void switch_track(const IttTrack* from, IttTrack* to) {
  if (from != to) ITT_CALL(&bound_table, set_track, to);
}

/* A task without an id gets the `_with_scope` calls. In the plain calls with a null id, a collector
   may take the key for one of SEA's commands, such as "__sea_cut". */
static void send_value(const Entry* entry, IttString* key, int type, size_t count,
                       const char* data) {
  const IttTable* table = &bound_table;
  int has_id = entry->id.d1 || entry->id.d2;
  if (type == SHIM_TYPE_TEXT && has_id) {
    ITT_CALL(table, metadata_str_add, entry->domain, entry->id, key, data, count);
  } else if (type == SHIM_TYPE_TEXT) {
    ITT_CALL(table, metadata_str_add_with_scope, entry->domain, ITT_SCOPE_TASK, key, data, count);
  } else if (has_id) {
    ITT_CALL(table, metadata_add, entry->domain, entry->id, key, type, count, (void*)data);
  } else {
    ITT_CALL(table, metadata_add_with_scope, entry->domain, ITT_SCOPE_TASK, key, type, count,
             (void*)data);
  }
}

__attribute__((cold)) static void send_waiting(Stack* stack, Entry* entry) {
  if (!entry || !entry->first_waiting) return;
  for (Waiting *value = entry->first_waiting, *next; value; value = next) {
    send_value(entry, value->key, value->type, value->count, value->data);
    next = value->next;
    free(value);
  }
  entry->first_waiting = NULL;
  stack->entries_waiting--;
}

__attribute__((cold)) static void send_summary(const Entry* entry) {
  ITT_CALL(&bound_table, formatted_metadata_add, entry->domain,
           bound_table.string_handle_create("%s"), entry->summary);
  free(entry->summary);
}

/* Ends `entry`, which must be the innermost task of its domain and track, with that track set. The
   domain's flags are not checked: a begin that was sent needs its end even if they have changed. */
static void close_entry(Stack* stack, Entry* entry, IttClockDomain* clock, uint64_t timestamp) {
  const IttDomain* domain = entry->domain;
  const IttTrack* track = entry->track;
  if (entry->summary) send_summary(entry);
  if (entry->sent) ITT_CALL_AT(&bound_table, task_end, domain, clock, timestamp);
  Entry* last = &stack->entries[--stack->depth];
  if (entry != last) memmove(entry, entry + 1, (last - entry) * sizeof(Entry));
  if (stack->entries_waiting) send_waiting(stack, innermost(stack, domain, track));
}

/* Whether `entry` is on top of the stack, and needs nothing but a plain `task_end`. */
static inline int is_plain_top(const Stack* stack, const Entry* entry) {
  return entry == &stack->entries[stack->depth - 1] && entry->track == stack->track &&
         entry->sent && !entry->summary && !stack->entries_waiting && bound_table.task_end;
}

static inline void close_plain_top(Stack* stack, const Entry* entry) {
  stack->depth--;
  bound_table.task_end(entry->domain);
}

static inline int was_refused(Stack* stack) {
  if (!stack->refused) return 0;
  stack->refused--;
  return 1;
}

void pyittbind_end(const IttDomain* domain, IttClockDomain* clock, uint64_t timestamp) {
  Stack* stack = this_stack();
  if (was_refused(stack)) return;
  Entry* entry = innermost(stack, domain, stack->track);
  if (!entry || entry->owner) return;
  if (!clock && !timestamp && is_plain_top(stack, entry)) {
    close_plain_top(stack, entry);
  } else {
    close_entry(stack, entry, clock, timestamp);
  }
}

int pyittbind_leave(uintptr_t owner) {
  Stack* stack = this_stack();
  if (was_refused(stack)) return 1;
  Entry* entry = owned_by(stack, owner);
  if (!entry) return 0;
  if (is_plain_top(stack, entry)) {
    close_plain_top(stack, entry);
    return 1;
  }
  IttTrack* track = entry->track;
  switch_track(stack->track, track);
  for (Entry* inner = &stack->entries[stack->depth - 1]; inner > entry; inner--) {
    if (inner->domain == entry->domain && inner->track == track) close_entry(stack, inner, NULL, 0);
  }
  close_entry(stack, entry, NULL, 0);
  switch_track(track, stack->track);
  return 1;
}

int pyittbind_find(uintptr_t owner, OpenTask* found) {
  const Stack* stack = this_stack();
  const Entry* entry = stack->refused ? NULL : owned_by(stack, owner);
  if (!entry) return -1;
  *found = (OpenTask){entry->domain, entry->owner, entry->frame, entry->sent, !!entry->summary};
  return (int)(entry - stack->entries);
}

static Entry* sent_at(const Stack* stack, int depth) {
  if (depth < 0 || depth >= stack->depth || !stack->entries[depth].sent) return NULL;
  return &stack->entries[depth];
}

void pyittbind_annotate(int depth, IttString* key, int type, size_t count, const char* data,
                        size_t size) {
  Stack* stack = this_stack();
  Entry* entry = sent_at(stack, depth);
  if (!entry) return;
  if (entry == innermost(stack, entry->domain, entry->track)) {
    switch_track(stack->track, entry->track);
    send_value(entry, key, type, count, data);
    switch_track(entry->track, stack->track);
    return;
  }
  Waiting* value = calloc(1, sizeof(Waiting) + size + 1);
  if (!value) return;
  value->key = key;
  value->type = type;
  value->count = count;
  memcpy(value->data, data, size);
  if (entry->first_waiting) {
    entry->last_waiting->next = value;
  } else {
    entry->first_waiting = value;
    stack->entries_waiting++;
  }
  entry->last_waiting = value;
}

void pyittbind_summarize(int depth, const char* text) {
  Entry* entry = sent_at(this_stack(), depth);
  if (!entry || !bound_table.string_handle_create) return;
  free(entry->summary);
  entry->summary = strdup(text);
}

void pyittbind_set_track(IttTrack* track) {
  this_stack()->track = track;
  ITT_CALL(&bound_table, set_track, track);
}
