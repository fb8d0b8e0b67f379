/* The bridge: turns omnitrace's calls into ITT tasks and markers in the domain "omnitrace". */
#include "bridge.h"

#include <errno.h>
#include <stdatomic.h>

#include "connection.h"
#include "hub.h"
#include "itt_calls.h"
#include "metadata.h"
#include "open_regions.h"
#include "sender.h"

static const IttId NO_ID = {0, 0, 0};

_Thread_local int bridge_suspended;
_Thread_local int bridge_is_a_callback;
_Thread_local Overlapped bridge_overlapped;

/* As in omnitrace, start_thread_trace overrides an earlier stop_trace for that thread, and the next
   stop_trace overrides it in turn. */
static atomic_bool all_stopped;
static atomic_uint global_stops;
static _Thread_local struct {
  enum { FOLLOWING, STARTED, STOPPED } choice;
  unsigned stops_when_started;
} thread;

static void start_thread(void) {
  thread.choice = STARTED;
  thread.stops_when_started = global_stops;
}

static int is_started(void) {
  if (thread.choice == STOPPED) return 0;
  return !all_stopped || (thread.choice == STARTED && thread.stops_when_started == global_stops);
}

static int is_collecting(const Connection* itt) { return itt && (!itt->active || *itt->active); }

static int is_wanted(const Connection* itt) {
  return is_collecting(itt) && is_started() && itt_domain_on(itt->domain);
}

static void begin_task(const Connection* itt, const char* name) {
  ITT_CALL(&itt->table, task_begin, itt->domain, NO_ID, NO_ID, string_handle(itt, name));
}

static void push(const Connection* itt, const OmniCall* call) {
  const int wanted = is_wanted(itt);
  /* A region that is not recorded is remembered only while others are open, so that its pop does
     not close an older region of the same name. */
  if (!wanted && open_regions_count() == 0) return;
  if (!open_regions_push(call->name, wanted) || !wanted) return;
  begin_task(itt, call->name);
  add_annotations(itt, call, ITT_SCOPE_TASK, NULL);
}

static uint32_t count_recorded_inside(size_t index) {
  uint32_t inner = 0;
  while (++index < open_regions_count()) inner += open_regions_at(index)->recorded;
  return inner;
}

static void end_task(const Connection* itt, size_t index, const OmniCall* call) {
  const uint32_t inner = count_recorded_inside(index);
  if (inner && itt->end_task) {
    /* ITT can annotate only the innermost task, which this is not. */
    add_annotations(itt, call, ITT_SCOPE_THREAD, NULL);
    itt->end_task(itt->domain, inner);
    return;
  }
  /* Other collectors end only the innermost task, so the inner ones end and then begin again. */
  for (uint32_t ended = 0; ended < inner; ended++) ITT_CALL(&itt->table, task_end, itt->domain);
  add_annotations(itt, call, ITT_SCOPE_TASK, NULL);
  ITT_CALL(&itt->table, task_end, itt->domain);
  while (++index < open_regions_count())
    if (open_regions_at(index)->recorded) begin_task(itt, open_regions_at(index)->name);
}

static void pop(const Connection* itt, const OmniCall* call) {
  for (size_t index = open_regions_count(); index-- > 0;) {
    const OpenRegion* region = open_regions_at(index);
    if (strcmp(region->name, call->name) != 0) continue;
    if (region->recorded) end_task(itt, index, call);
    open_regions_remove(index);
    return;
  }
}

static IttId overlapped_id(uint64_t number) { return (IttId){(uintptr_t)&all_stopped, number, 0}; }

static void push_overlapped(const Connection* itt, const OmniCall* call, uint64_t* number) {
  static atomic_uint_least64_t last_number;
  if (!is_wanted(itt)) return;
  const IttId id = overlapped_id(*number = ++last_number);
  if (!itt->active) ITT_CALL(&itt->table, id_create, itt->domain, id);
  ITT_CALL(&itt->table, task_begin_overlapped, itt->domain, id, NO_ID,
           string_handle(itt, call->name));
  add_annotations(itt, call, ITT_SCOPE_TASK, &id);
}

static void pop_overlapped(const Connection* itt, const OmniCall* call, uint64_t* number) {
  if (!*number) return;
  const IttId id = overlapped_id(*number);
  *number = 0;
  add_annotations(itt, call, ITT_SCOPE_TASK, &id);
  ITT_CALL(&itt->table, task_end_overlapped, itt->domain, id);
  if (!itt->active) ITT_CALL(&itt->table, id_destroy, itt->domain, id);
}

static void mark(const Connection* itt, const OmniCall* call) {
  if (!is_wanted(itt)) return;
  itt_mark(&itt->table, itt->domain, NULL, 0, NO_ID, string_handle(itt, call->name),
           ITT_SCOPE_THREAD);
  add_annotations(itt, call, ITT_SCOPE_MARKER, NULL);
}

static void perform(const Connection* itt, const OmniCall* call) {
  uint64_t* overlapped = bridge_overlapped.name == call->name ? bridge_overlapped.id : NULL;
  switch (omni_without_annotations(call->operation)) {
    case OMNI_START_TRACE:
      all_stopped = 0;
      thread.choice = FOLLOWING;
      break;
    case OMNI_STOP_TRACE:
      global_stops++;
      all_stopped = 1;
      break;
    case OMNI_START_THREAD_TRACE:
      start_thread();
      break;
    case OMNI_STOP_THREAD_TRACE:
      thread.choice = STOPPED;
      break;
    case OMNI_PUSH_REGION:
      overlapped ? push_overlapped(itt, call, overlapped) : push(itt, call);
      break;
    case OMNI_POP_REGION:
      overlapped ? pop_overlapped(itt, call, overlapped) : pop(itt, call);
      break;
    default:
      mark(itt, call);
  }
}

int pyittbind_omnitrace_bridge(const OmniCall* given) {
  if (bridge_suspended) return OMNI_NO_BINDING;
  const int saved = errno;
  OmniCall call = *given;
  if (!call.name) call.name = "";
  int is_taken = sender_takes(&call);
  if (!is_taken) {
    const Connection* itt = connection();
    perform(itt, &call);
    is_taken = is_collecting(itt) || bridge_is_a_callback || sender_is_served();
  }
  errno = saved;
  return is_taken ? OMNI_SUCCESS : OMNI_NO_BINDING;
}

/* These always return 0. Any other result means a failure, and it is none if nothing is recording.
 */
#define CALLBACK(function, parameters, ...)               \
  static int function parameters {                        \
    pyittbind_omnitrace_bridge(&(OmniCall){__VA_ARGS__}); \
    return 0;                                             \
  }
#define ANNOTATED (const char* name, OmniAnnotation* annotations, size_t count)

CALLBACK(on_start, (void), OMNI_START_TRACE, NULL, NULL, 0)
CALLBACK(on_stop, (void), OMNI_STOP_TRACE, NULL, NULL, 0)
CALLBACK(on_start_thread, (void), OMNI_START_THREAD_TRACE, NULL, NULL, 0)
CALLBACK(on_stop_thread, (void), OMNI_STOP_THREAD_TRACE, NULL, NULL, 0)
CALLBACK(on_push, (const char* name), OMNI_PUSH_REGION, name, NULL, 0)
CALLBACK(on_pop, (const char* name), OMNI_POP_REGION, name, NULL, 0)
CALLBACK(on_progress, (const char* name), OMNI_PROGRESS, name, NULL, 0)
CALLBACK(on_annotated_push, ANNOTATED, OMNI_PUSH_ANNOTATED_REGION, name, annotations, count)
CALLBACK(on_annotated_pop, ANNOTATED, OMNI_POP_ANNOTATED_REGION, name, annotations, count)
CALLBACK(on_annotated_progress, ANNOTATED, OMNI_ANNOTATED_PROGRESS, name, annotations, count)

const OmniTable* pyittbind_omnitrace_bridge_callbacks(void) {
  static const OmniTable callbacks = {
      {(OmniFunction)on_start, (OmniFunction)on_stop, (OmniFunction)on_start_thread,
       (OmniFunction)on_stop_thread, (OmniFunction)on_push, (OmniFunction)on_pop,
       (OmniFunction)on_progress, (OmniFunction)on_annotated_push, (OmniFunction)on_annotated_pop,
       (OmniFunction)on_annotated_progress}};
  return &callbacks;
}
