/* Sends a task's values, at once if ITT can reach the task, and otherwise later. */
#include <stdlib.h>

#include "itt_calls.h"
#include "open_tasks.h"
#include "warning.h"

/* The longest string that VTune documents for formatted metadata. */
enum { LONGEST_LINE = 256 };
static const char EXCEPTION[] = "exception=";

/* A task without an id gets the `_with_scope` calls. In the plain calls with a null id, a collector
   may take the key for one of SEA's commands, such as "__sea_cut", or a double for a counter. */
static inline void send_value(const IttDomain* domain, IttId id, IttString* key, int type,
                              size_t count, const char* data) {
  const IttTable* table = &bound_table;
  if (type == SHIM_TYPE_TEXT && has_id(id)) {
    ITT_CALL(table, metadata_str_add, domain, id, key, data, count);
  } else if (type == SHIM_TYPE_TEXT) {
    ITT_CALL(table, metadata_str_add_with_scope, domain, ITT_SCOPE_TASK, key, data, count);
  } else if (has_id(id)) {
    /* For empty bytes, a collector would record the pointer itself. */
    if (type == ITT_TYPE_UNKNOWN && !count) data = NULL;
    ITT_CALL(table, metadata_add, domain, id, key, type, count, (void*)data);
  } else {
    ITT_CALL(table, metadata_add_with_scope, domain, ITT_SCOPE_TASK, key, type, count, (void*)data);
  }
}

static void append(char* line, const char* text) {
  const size_t length = strlen(line);
  snprintf(line + length, LONGEST_LINE + 2 - length, "%s%s", length ? ", " : "", text);
}

/* `values` are oldest first. The exception goes first, so that it is not lost if the line is cut.
 */
static void send_words(const Task* task, const Value* values) {
  char line[LONGEST_LINE + 2] = "";
  for (int wants_exception = 1; wants_exception >= 0; wants_exception--)
    for (const Value* value = values; value; value = value->older)
      if ((strncmp(value->data, EXCEPTION, sizeof EXCEPTION - 1) == 0) == wants_exception)
        append(line, value->data);
  if (strlen(line) > LONGEST_LINE) {
    size_t cut = LONGEST_LINE - 3;
    while ((line[cut] & 0xC0) == 0x80) cut--; /* Not inside a character of UTF-8. */
    strcpy(line + cut, "...");
  }
  if (!bound_table.string_handle_create) return;
  IttString* format = bound_table.string_handle_create("%s");
  if (task->kind == TASK_NESTED) {
    ITT_CALL(&bound_table, formatted_metadata_add, task->domain, format, line);
  } else {
    ITT_CALL(&bound_table, formatted_metadata_add_overlapped, task->domain, task->id, format, line);
  }
}

void send_values(const Task* task, Value* values) {
  Value* oldest = NULL;
  for (Value* next; values; values = next) {
    next = values->older;
    values->older = oldest;
    oldest = values;
  }
  if (oldest->type == SHIM_TYPE_WORDS) send_words(task, oldest);
  for (Value* next; oldest; oldest = next) {
    if (oldest->type != SHIM_TYPE_WORDS)
      send_value(task->domain, task->id, oldest->key, oldest->type, oldest->count, oldest->data);
    next = oldest->older;
    free(oldest);
  }
}

/* Words replace earlier ones with the same key, and no more are kept than can fit in a line. */
static void keep(Task* task, Value* value) {
  if (task->thread && !task->values) add_untidy(task->thread, 1);
  size_t kept = 0;
  for (Value** link = &task->values; *link && value->type == SHIM_TYPE_WORDS; kept++) {
    Value* earlier = *link;
    if (earlier->key == value->key || kept == LONGEST_LINE) {
      value->older = earlier->older;
      *link = value;
      free(earlier);
      return;
    }
    link = &earlier->older;
  }
  value->older = task->values;
  task->values = value;
}

/* Without an id, ITT can annotate only the innermost task of the calling thread. */
static inline int can_reach(const Task* task, const ThreadTasks* thread) {
  if (!task->thread) return 1;
  return task->thread == thread && !task->values && task->detail == (uintptr_t)thread->track &&
         (task == thread->top || task == innermost_nested(thread, task->domain, task->detail));
}

void pyittbind_annotate(TaskHandle handle, IttString* key, int type, size_t count, const char* data,
                        size_t size) {
  ThreadTasks* thread = this_thread();
  const int is_top = thread->top && thread->top->handle == handle;
  is_top ? lock_stack(thread) : lock_table();
  const Task* seen = open_task(handle);
  const int is_wanted = seen && seen->sent;
  const int sends_now = is_wanted && type != SHIM_TYPE_WORDS && can_reach(seen, thread);
  const IttDomain* domain = sends_now ? seen->domain : NULL;
  const IttId id = sends_now ? seen->id : (IttId){0, 0, 0};
  is_top ? unlock_stack(thread) : unlock_table();
  if (sends_now) send_value(domain, id, key, type, count, data);
  if (sends_now || !is_wanted) return;

  Value* value = calloc(1, sizeof(Value) + size + 1);
  if (!value) {
    WARN_ONCE("out of memory: some values are not recorded");
    return;
  }
  value->key = key;
  value->type = type;
  value->count = count;
  memcpy(value->data, data, size);
  lock_table();
  Task* task = open_task(handle);
  if (task) keep(task, value);
  unlock_table();
  if (!task) free(value);
}
