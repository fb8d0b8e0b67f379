/* SEA's sixteen itt_* functions over itt_table(). The shim and the collector both compile this. */
#include "itt_calls.h"

#pragma GCC visibility push(default)
#include "pyittbind_itt.h"
#pragma GCC visibility pop

static IttClockDomain* const NO_CLOCK = NULL;

static IttId any_id(const void* domain, uint64_t id) { return (IttId){(uintptr_t)domain, id, 0}; }

static IttId optional_id(const void* domain, uint64_t id) {
  return id ? any_id(domain, id) : (IttId){0, 0, 0};
}

PYITTBIND_EXPORT void* itt_create_domain(const char* name) {
  const IttTable* table = itt_table();
  return name && table->domain_create ? table->domain_create(name) : NULL;
}

PYITTBIND_EXPORT void* itt_create_string(const char* text) {
  const IttTable* table = itt_table();
  return text && table->string_handle_create ? table->string_handle_create(text) : NULL;
}

PYITTBIND_EXPORT void itt_marker(void* domain, uint64_t id, void* name, int scope,
                                 uint64_t timestamp) {
  if (!itt_domain_on(domain)) return;
  itt_mark(itt_table(), domain, NO_CLOCK, timestamp, optional_id(domain, id), name, scope);
}

PYITTBIND_EXPORT void itt_task_begin(void* domain, uint64_t id, uint64_t parent, void* name,
                                     uint64_t timestamp) {
  if (!itt_domain_on(domain)) return;
  const IttTable* table = itt_table();
  ITT_CALL_AT(table, task_begin, domain, NO_CLOCK, timestamp, optional_id(domain, id),
              optional_id(domain, parent), name);
}

PYITTBIND_EXPORT void itt_task_end(void* domain, uint64_t timestamp) {
  if (!itt_domain_on(domain)) return;
  const IttTable* table = itt_table();
  ITT_CALL_AT(table, task_end, domain, NO_CLOCK, timestamp);
}

PYITTBIND_EXPORT void itt_task_begin_overlapped(void* domain, uint64_t id, uint64_t parent,
                                                void* name, uint64_t timestamp) {
  if (!itt_domain_on(domain)) return;
  const IttTable* table = itt_table();
  ITT_CALL_AT(table, task_begin_overlapped, domain, NO_CLOCK, timestamp, any_id(domain, id),
              optional_id(domain, parent), name);
}

PYITTBIND_EXPORT void itt_task_end_overlapped(void* domain, uint64_t timestamp, uint64_t id) {
  if (!itt_domain_on(domain)) return;
  const IttTable* table = itt_table();
  ITT_CALL_AT(table, task_end_overlapped, domain, NO_CLOCK, timestamp, any_id(domain, id));
}

static void add_metadata(void* domain, uint64_t id, void* key, int type, size_t count,
                         const void* data) {
  if (!itt_domain_on(domain) || !key) return;
  const IttTable* table = itt_table();
  ITT_CALL(table, metadata_add, domain, optional_id(domain, id), key, type, count, (void*)data);
}

PYITTBIND_EXPORT void itt_metadata_add(void* domain, uint64_t id, void* key, double value) {
  if (id) {
    add_metadata(domain, id, key, ITT_TYPE_DOUBLE, 1, &value);
  } else if (itt_domain_on(domain)) {
    itt_set_counter(itt_counter_create(domain, key), value, 0);
  }
}

PYITTBIND_EXPORT void itt_metadata_add_str(void* domain, uint64_t id, void* key,
                                           const char* value) {
  if (!itt_domain_on(domain) || !value) return;
  const IttTable* table = itt_table();
  ITT_CALL(table, metadata_str_add, domain, optional_id(domain, id), key, value, strlen(value));
}

PYITTBIND_EXPORT void itt_metadata_add_blob(void* domain, uint64_t id, void* key, const void* value,
                                            uint32_t size) {
  uint64_t address = (uintptr_t)value;
  if (size == 0) {
    add_metadata(domain, id, key, ITT_TYPE_U64, 1, &address);
  } else if (value) {
    add_metadata(domain, id, key, ITT_TYPE_UNKNOWN, size, value);
  }
}

PYITTBIND_EXPORT void* itt_counter_create(void* domain, void* name) {
  const IttTable* table = itt_table();
  if (!name || !table->counter_create_typed) return NULL;
  return table->counter_create_typed(((IttString*)name)->text,
                                     domain ? ((IttDomain*)domain)->name : NULL, ITT_TYPE_DOUBLE);
}

PYITTBIND_EXPORT void itt_set_counter(void* counter, double value, uint64_t timestamp) {
  if (counter) itt_count(itt_table(), counter, NO_CLOCK, timestamp, &value);
}

PYITTBIND_EXPORT void* itt_create_track(const char* group, const char* track) {
  const IttTable* table = itt_table();
  if (!track || !table->track_create) return NULL;
  IttTrackGroup* owner = group && table->track_group_create
                             ? table->track_group_create(itt_create_string(group), 0)
                             : NULL;
  return table->track_create(owner, itt_create_string(track), 0);
}

PYITTBIND_EXPORT void itt_set_track(void* track) {
  const IttTable* table = itt_table();
  ITT_CALL(table, set_track, track);
}

PYITTBIND_EXPORT uint64_t itt_get_timestamp(void) {
  const IttTable* table = itt_table();
  return table->get_timestamp ? table->get_timestamp() : 0;
}

PYITTBIND_EXPORT void itt_write_time_sync_markers(void) {
  /* The domain's flags are not checked: a filter that drops its events must not disable this. */
  const IttTable* table = itt_table();
  IttDomain* domain = itt_create_domain("IntelSEAPI");
  IttString* key = itt_create_string("__sea_ftrace_sync");
  if (domain && key) ITT_CALL(table, metadata_str_add, domain, optional_id(domain, 0), key, "1", 1);
}
