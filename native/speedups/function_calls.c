/* Sends the calls of traced functions to the collector, as tasks.

   They are not in the shim's table of open tasks. If they were, `annotate()` in a helper function
   would go to that function's call instead of to the task that the program began. */
#include "functions.h"
/* Python.h, which that includes, must come first. */
#include <time.h>

#include "itt_calls.h"

enum { GREENLET_BUCKETS = 4096 };

QUICK_PER_THREAD char is_hiding;
static QUICK_PER_THREAD Calls thread_calls;
/* A hash table of the greenlets that have open calls. */
static Calls* greenlet_calls[GREENLET_BUCKETS];
static SpinLock greenlets_lock;

void start_hiding(void) {
  is_hiding++;
#if PY_VERSION_HEX < 0x030B0000
  PyThreadState_Get()->tracing++;
#else
  PyThreadState_EnterTracing(PyThreadState_Get());
#endif
}

void stop_hiding(void) {
  is_hiding--;
#if PY_VERSION_HEX < 0x030B0000
  PyThreadState_Get()->tracing--;
#else
  PyThreadState_LeaveTracing(PyThreadState_Get());
#endif
}

/* Is called with `greenlets_lock`. Returns the link that leads to the greenlet, or would. */
static Calls** link_to(uintptr_t greenlet) {
  Calls** link = &greenlet_calls[slot_of(greenlet, GREENLET_BUCKETS)];
  while (*link && (*link)->greenlet != greenlet) link = &(*link)->next;
  return link;
}

__attribute__((noinline)) static Calls* calls_of_greenlet(int creates) {
  lock(&greenlets_lock);
  Calls** link = link_to(view.greenlet);
  if (!*link && creates && (*link = calloc(1, sizeof **link))) (*link)->greenlet = view.greenlet;
  Calls* calls = *link;
  unlock(&greenlets_lock);
  return calls;
}

static void forget_greenlet(Calls* calls) {
  lock(&greenlets_lock);
  *link_to(calls->greenlet) = calls->next;
  unlock(&greenlets_lock);
  free(calls);
}

Calls* current_calls(PyThreadState* thread) {
  look_around_in(thread);
  return view.greenlet ? calls_of_greenlet(0) : &thread_calls;
}

static uint64_t monotonic_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static IttId id_of(const Call* call) {
  return (IttId){call && call->id ? PYITTBIND_GENERATED_ID : 0, call ? call->id : 0, 0};
}

static void send_begin(Call* call) {
  const Call* outer = call->id ? call->outer : NULL;
  const CollectorBegin begin = {.kind = call->id ? TASK_OVERLAPPED : TASK_NESTED,
                                .domain = call->domain,
                                .name = call->function->name,
                                .id = id_of(call),
                                .parent = id_of(outer),
                                .timestamp = call->timestamp,
                                .within = outer ? outer->ref : call->within};
  call->ref = shim.send_begin(&begin);
  call->state = SENT;
}

/* Sends the begins that were put off, outermost first. */
static void send_deferred(Call* innermost) {
  Call* reversed = NULL;
  Call* call = innermost;
  for (Call* outer; call && call->state == DEFERRED; reversed = call, call = outer) {
    outer = call->outer;
    call->outer = reversed;
  }
  for (Call* inner; reversed; call = reversed, reversed = inner) {
    inner = reversed->outer;
    reversed->outer = call;
    send_begin(reversed);
  }
}

/* Greenlets take turns on one thread, so their calls do not nest, and become overlapped tasks.
   Those, and all calls under another collector, go through ITT's own entry points. */
__attribute__((noinline)) static void begin_through_itt(Call* call) {
  call->id = call->calls->greenlet ? shim.generate_id() : 0;
  call->timestamp = 0;
  if (call->shortest_ns && tracing.can_defer) {
    call->state = DEFERRED;
    call->began_ns = monotonic_ns();
    call->timestamp = shim.table()->get_timestamp();
    return;
  }
  send_deferred(call->outer);
  send_begin(call);
}

__attribute__((noinline)) static void end_through_itt(Call* call) {
  if (call->state == DEFERRED) {
    if (monotonic_ns() - call->began_ns < call->shortest_ns) return;
    send_deferred(call);
  }
  /* A collector that ignores begins with a timestamp must not get a plain end for one. */
  const IttTable* table = shim.table();
  const uint64_t now = call->timestamp ? table->get_timestamp() : 0;
  if (!call->id) {
    ITT_CALL_AT(table, task_end, call->domain, NULL, now);
    return;
  }
  ITT_CALL_AT(table, task_end_overlapped, call->domain, NULL, now, id_of(call));
  if (!collector_is_ours) ITT_CALL(table, id_destroy, call->domain, id_of(call));
}

__attribute__((noinline)) static int ask_python(IttDomain** domain) {
  start_hiding();
  const int is_on = introduce() < 0 ? -1 : resolve_domain(tracing.domain, domain);
  stop_hiding();
  look_around();
  return is_on;
}

__attribute__((noinline)) static TaskRef find_within(const PyCodeObject* code) {
  const Place place = find_place();
  const int is_runner = code->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR);
  return shim.find_within(&place, is_runner && place.runner_count ? place.runners[0] : 0);
}

int begin_call(PyThreadState* thread, Call* call, Function* function, PyCodeObject* code,
               const void* frame) {
  if (!*listening) return 0;
  look_around_in(thread);
  int is_on = view.introduced ? recall_domain(tracing.domain, &call->domain) : -1;
  if (is_on < 0 && (is_on = ask_python(&call->domain)) < 0) return -1;
  if (!is_on || !itt_domain_on(call->domain)) return 0;
  call->within = view.is_plain && !*flow_count ? (TaskRef){0, 0} : find_within(code);
  Calls* calls = view.greenlet ? calls_of_greenlet(1) : &thread_calls;
  if (!calls) return PyErr_NoMemory(), -1;

  call->outer = calls->innermost;
  calls->innermost = call;
  call->calls = calls;
  call->frame = frame;
  call->function = function;
  call->shortest_ns = function->shortest_ns;
  function->open_calls++;
  if (!tracing.probes.enter || calls->greenlet) return begin_through_itt(call), 1;
  call->state = ENTERED;
  tracing.probes.enter(call->domain, function->name, call->shortest_ns ? PYITTBIND_HELD : 0,
                       call->within);
  return 1;
}

void end_call(Call* call) {
  Calls* calls = call->calls;
  calls->innermost = call->outer;
  call->function->open_calls--;
  if (call->state == ENTERED) return tracing.probes.leave(call->domain, call->shortest_ns);
  end_through_itt(call);
  if (calls->greenlet && !calls->innermost) forget_greenlet(calls);
}
