/* The binary interface of ITT: the structs that cross it, and the entry points that we use. */
#ifndef PYITTBIND_ITT_ABI_H
#define PYITTBIND_ITT_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PYITTBIND_EXPORT __attribute__((visibility("default")))

/* Given as the end of a submitted frame, this timestamp means now. */
#define ITT_TIMESTAMP_NONE UINT64_MAX

enum IttScope {
  ITT_SCOPE_UNKNOWN,
  ITT_SCOPE_GLOBAL,
  ITT_SCOPE_PROCESS,
  ITT_SCOPE_THREAD,
  ITT_SCOPE_TASK,
  ITT_SCOPE_MARKER
};

enum IttNumberType {
  ITT_TYPE_UNKNOWN,
  ITT_TYPE_U64,
  ITT_TYPE_S64,
  ITT_TYPE_U32,
  ITT_TYPE_S32,
  ITT_TYPE_U16,
  ITT_TYPE_S16,
  ITT_TYPE_FLOAT,
  ITT_TYPE_DOUBLE
};

enum IttRelation {
  ITT_RELATION_UNKNOWN,
  ITT_RELATION_DEPENDENT_ON,
  ITT_RELATION_SIBLING_OF,
  ITT_RELATION_PARENT_OF,
  ITT_RELATION_CONTINUATION_OF,
  ITT_RELATION_CHILD_OF,
  ITT_RELATION_CONTINUED_BY,
  ITT_RELATION_PREDECESSOR_TO
};

enum IttCollectionScope { ITT_COLLECTION_HOST = 1, ITT_COLLECTION_OFFLOAD = 2 };

typedef struct IttId {
  uint64_t d1, d2, d3;
} IttId;

/* In each handle, `tag` and `owner` are the two fields that ITT leaves to the collector. */
typedef struct IttDomain {
  volatile int flags;
  const char* name;
  void* wide_name;
  int tag;
  void* owner;
  struct IttDomain* next;
} IttDomain;

typedef struct IttString {
  const char* text;
  void* wide_text;
  int tag;
  void* owner;
  struct IttString* next;
} IttString;

typedef struct IttHistogram {
  const IttDomain* domain;
  const char* name;
  void* wide_name;
  int x_type, y_type;
  int tag;
  void* owner;
  struct IttHistogram* next;
} IttHistogram;

typedef struct IttClockInfo {
  uint64_t frequency, base;
} IttClockInfo;
typedef void (*IttClockCallback)(IttClockInfo* info, void* data);

/* Opaque to callers. */
typedef struct IttClockDomain IttClockDomain;
typedef struct IttCounter IttCounter;
typedef struct IttTrackGroup IttTrackGroup;
typedef struct IttTrack IttTrack;

/* X(result, name, parameters), where a static part's pointer is `__itt_<name>_ptr__3_0`. Add new
   ones at the end: a package of another release finds each by its position in IttTable. */
/* clang-format off */
#define ITT_ENTRY_POINTS(X) \
  X(const char*, api_version, (void)) \
  X(void, pause, (void)) \
  X(void, resume, (void)) \
  X(void, pause_scoped, (int scope)) \
  X(void, resume_scoped, (int scope)) \
  X(void, detach, (void)) \
  X(uint64_t, get_timestamp, (void)) \
  X(void, thread_set_name, (const char* name)) \
  X(void, thread_ignore, (void)) \
  X(IttDomain*, domain_create, (const char* name)) \
  X(IttString*, string_handle_create, (const char* text)) \
  X(void, id_create, (const IttDomain*, IttId)) \
  X(void, id_create_ex, (const IttDomain*, IttClockDomain*, uint64_t, IttId)) \
  X(void, id_destroy, (const IttDomain*, IttId)) \
  X(void, id_destroy_ex, (const IttDomain*, IttClockDomain*, uint64_t, IttId)) \
  X(void, task_begin, (const IttDomain*, IttId id, IttId parent, IttString* name)) \
  X(void, task_begin_ex, (const IttDomain*, IttClockDomain*, uint64_t, IttId id, IttId parent, IttString* name)) \
  X(void, task_begin_fn, (const IttDomain*, IttId id, IttId parent, void* function)) \
  X(void, task_begin_fn_ex, (const IttDomain*, IttClockDomain*, uint64_t, IttId id, IttId parent, void* function)) \
  X(void, task_end, (const IttDomain*)) \
  X(void, task_end_ex, (const IttDomain*, IttClockDomain*, uint64_t)) \
  X(void, task_begin_overlapped, (const IttDomain*, IttId id, IttId parent, IttString* name)) \
  X(void, task_begin_overlapped_ex, (const IttDomain*, IttClockDomain*, uint64_t, IttId id, IttId parent, IttString* name)) \
  X(void, task_end_overlapped, (const IttDomain*, IttId)) \
  X(void, task_end_overlapped_ex, (const IttDomain*, IttClockDomain*, uint64_t, IttId)) \
  X(void, task_group, (const IttDomain*, IttId id, IttId parent, IttString* name)) \
  X(void, region_begin, (const IttDomain*, IttId id, IttId parent, IttString* name)) \
  X(void, region_end, (const IttDomain*, IttId)) \
  X(void, frame_begin_v3, (const IttDomain*, IttId*)) \
  X(void, frame_end_v3, (const IttDomain*, IttId*)) \
  X(void, frame_submit_v3, (const IttDomain*, IttId*, uint64_t begin, uint64_t end)) \
  X(int, event_create, (const char* name, int length)) \
  X(int, event_start, (int event)) \
  X(int, event_end, (int event)) \
  X(void, marker, (const IttDomain*, IttId, IttString* name, int scope)) \
  X(void, marker_ex, (const IttDomain*, IttClockDomain*, uint64_t, IttId, IttString* name, int scope)) \
  X(void, metadata_add, (const IttDomain*, IttId, IttString* key, int type, size_t count, void* data)) \
  X(void, metadata_str_add, (const IttDomain*, IttId, IttString* key, const char* text, size_t length)) \
  X(void, metadata_add_with_scope, (const IttDomain*, int scope, IttString* key, int type, size_t count, void* data)) \
  X(void, metadata_str_add_with_scope, (const IttDomain*, int scope, IttString* key, const char* text, size_t length)) \
  X(void, formatted_metadata_add, (const IttDomain*, IttString* format, ...)) \
  X(void, formatted_metadata_add_overlapped, (const IttDomain*, IttId, IttString* format, ...)) \
  X(void, relation_add, (const IttDomain*, IttId head, int relation, IttId tail)) \
  X(void, relation_add_ex, (const IttDomain*, IttClockDomain*, uint64_t, IttId head, int relation, IttId tail)) \
  X(void, relation_add_to_current, (const IttDomain*, int relation, IttId tail)) \
  X(void, relation_add_to_current_ex, (const IttDomain*, IttClockDomain*, uint64_t, int relation, IttId tail)) \
  X(IttCounter*, counter_create, (const char* name, const char* domain)) \
  X(IttCounter*, counter_create_typed, (const char* name, const char* domain, int type)) \
  X(IttCounter*, counter_create_v3, (const IttDomain*, const char* name, int type)) \
  X(void, counter_destroy, (IttCounter*)) \
  X(void, counter_set_value, (IttCounter*, void* value)) \
  X(void, counter_set_value_ex, (IttCounter*, IttClockDomain*, uint64_t, void* value)) \
  X(void, counter_set_value_v3, (IttCounter*, void* value)) \
  X(void, counter_inc, (IttCounter*)) \
  X(void, counter_dec, (IttCounter*)) \
  X(void, counter_inc_delta, (IttCounter*, uint64_t delta)) \
  X(void, counter_dec_delta, (IttCounter*, uint64_t delta)) \
  X(void, counter_inc_v3, (const IttDomain*, IttString* name)) \
  X(void, counter_dec_v3, (const IttDomain*, IttString* name)) \
  X(void, counter_inc_delta_v3, (const IttDomain*, IttString* name, uint64_t delta)) \
  X(void, counter_dec_delta_v3, (const IttDomain*, IttString* name, uint64_t delta)) \
  X(IttHistogram*, histogram_create, (const IttDomain*, const char* name, int x_type, int y_type)) \
  X(void, histogram_submit, (IttHistogram*, size_t count, void* x, void* y)) \
  X(IttClockDomain*, clock_domain_create, (IttClockCallback, void* data)) \
  X(void, clock_domain_reset, (void)) \
  X(IttTrackGroup*, track_group_create, (IttString* name, int type)) \
  X(IttTrack*, track_create, (IttTrackGroup*, IttString* name, int type)) \
  X(void, set_track, (IttTrack*)) \
  X(void, sync_create, (void* object, const char* type, const char* name, int attribute)) \
  X(void, sync_rename, (void* object, const char* name)) \
  X(void, sync_destroy, (void* object)) \
  X(void, sync_prepare, (void* object)) \
  X(void, sync_cancel, (void* object)) \
  X(void, sync_acquired, (void* object)) \
  X(void, sync_releasing, (void* object)) \
  X(void*, heap_function_create, (const char* name, const char* domain)) \
  X(void, heap_allocate_begin, (void* function, size_t size, int initialized)) \
  X(void, heap_allocate_end, (void* function, void** address, size_t size, int initialized)) \
  X(void, heap_reallocate_begin, (void* function, void* address, size_t size, int initialized)) \
  X(void, heap_reallocate_end, (void* function, void* address, void** new_address, size_t size, int initialized)) \
  X(void, heap_free_begin, (void* function, void* address)) \
  X(void, heap_free_end, (void* function, void* address))
/* clang-format on */

/* How many of those release 0.1.0 has. Its collector cannot be asked. */
enum { ITT_FIRST_ENTRY_POINTS = 82 };

/* Any pointer may be NULL: a collector need not have every entry point. */
typedef struct IttTable {
#define ITT_TABLE_FIELD(result, name, parameters) result(*name) parameters;
  ITT_ENTRY_POINTS(ITT_TABLE_FIELD)
#undef ITT_TABLE_FIELD
} IttTable;

/* The table through which the itt_* exports call. The shim and the collector each define one. */
const IttTable* itt_table(void);

#ifdef __cplusplus
}
#endif
#endif
