/* The flat ITT interface of Intel's SEA collector. Link to `pyittbind path collector`.

   Handles live until the process ends, and any of them may be NULL. A timestamp is nanoseconds on
   the clock of itt_get_timestamp(); 0 means now. An id or a parent of 0 means none. */
#ifndef PYITTBIND_ITT_H
#define PYITTBIND_ITT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each returns the one handle for a name. */
void* itt_create_domain(const char* name);
void* itt_create_string(const char* text);

/* `scope`: 0 unknown, 1 global, 2 process, 3 thread, 4 task, 5 marker. */
void itt_marker(void* domain, uint64_t id, void* name, int scope, uint64_t timestamp);

/* These tasks nest, per thread and domain. */
void itt_task_begin(void* domain, uint64_t id, uint64_t parent, void* name, uint64_t timestamp);
void itt_task_end(void* domain, uint64_t timestamp);

/* These are matched by id, of which 0 is an ordinary one, and may end on any thread. */
void itt_task_begin_overlapped(void* domain, uint64_t id, uint64_t parent, void* name,
                               uint64_t timestamp);
void itt_task_end_overlapped(void* domain, uint64_t timestamp, uint64_t id);

/* Each annotates the open task `id`. With id 0 a number is a sample of the counter `key`, while
   text and bytes go to the thread's innermost task, unless `key` is a control key such as
   "__sea_cut". A blob of size 0 stores its address as a number. */
void itt_metadata_add(void* domain, uint64_t id, void* key, double value);
void itt_metadata_add_str(void* domain, uint64_t id, void* key, const char* value);
void itt_metadata_add_blob(void* domain, uint64_t id, void* key, const void* value, uint32_t size);

void* itt_counter_create(void* domain, void* name);
void itt_set_counter(void* counter, double value, uint64_t timestamp);

/* A NULL group is this process. Setting a NULL track returns the thread to its own timeline. */
void* itt_create_track(const char* group, const char* track);
void itt_set_track(void* track);

/* 0 when no collector is attached. */
uint64_t itt_get_timestamp(void);

/* Writes the collector's time to ftrace's marker file, so that the two traces can be aligned. */
void itt_write_time_sync_markers(void);

#ifdef __cplusplus
}
#endif
#endif
