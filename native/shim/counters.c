/* Keeps the values of Python's counters, and sends them by the calls that suit their types. */
#include <string.h>

#include "binding.h"
#include "itt_calls.h"
#include "locks.h"
#include "shim.h"

typedef __int128_t Whole;

/* Up to here a double holds every integer. */
static const Whole EXACT_IN_DOUBLE = (Whole)1 << 53;

/* Converting all 128 bits is a slow call into the compiler's library, and is rarely needed. */
static inline double as_double(Whole whole) {
  return whole == (int64_t)whole ? (double)(int64_t)whole : (double)whole;
}

static IttCounter* handle_of(SharedCounter* counter, int type, int v3) {
  IttCounter** handle = &counter->handles[v3][type];
  if (*handle) return *handle;
  const IttTable* table = &bound_table;
  if (v3 && table->counter_create_v3) {
    *handle = table->counter_create_v3(counter->domain, counter->name, type);
  } else if (!v3 && type == ITT_TYPE_U64 && table->counter_create) {
    *handle = table->counter_create(counter->name, counter->domain_name);
  } else if (!v3 && type != ITT_TYPE_U64 && table->counter_create_typed) {
    *handle = table->counter_create_typed(counter->name, counter->domain_name, type);
  }
  return *handle;
}

/* The collector adds to a u64 counter itself, so that native code can share the counter. ITT has
   such calls for no other type. */
static void send_change(SharedCounter* counter, Whole change, int v3) {
  const IttTable* table = &bound_table;
  const uint64_t size = (uint64_t)(change < 0 ? -change : change);
  if (v3) {
    const IttDomain* domain = counter->domain;
    IttString* name = counter->name_handle;
    if (change == 1) ITT_CALL(table, counter_inc_v3, domain, name);
    if (change == -1) ITT_CALL(table, counter_dec_v3, domain, name);
    if (size != 1 && change >= 0) ITT_CALL(table, counter_inc_delta_v3, domain, name, size);
    if (size != 1 && change < 0) ITT_CALL(table, counter_dec_delta_v3, domain, name, size);
    return;
  }
  IttCounter* handle = handle_of(counter, ITT_TYPE_U64, 0);
  if (!handle) return;
  if (change == 1) ITT_CALL(table, counter_inc, handle);
  if (change == -1) ITT_CALL(table, counter_dec, handle);
  if (size != 1 && change >= 0) ITT_CALL(table, counter_inc_delta, handle, size);
  if (size != 1 && change < 0) ITT_CALL(table, counter_dec_delta, handle, size);
}

/* For a counter that takes any number. */
static int type_for(int is_real, Whole whole) {
  /* Another's collector may show each type as a separate counter, so it gets doubles if they fit.
   */
  const int fits_double = -EXACT_IN_DOUBLE <= whole && whole <= EXACT_IN_DOUBLE;
  if (is_real || (fits_double && !own_collector.active)) return ITT_TYPE_DOUBLE;
  if (INT64_MIN <= whole && whole <= INT64_MAX) return ITT_TYPE_S64;
  return 0 <= whole && whole <= UINT64_MAX ? ITT_TYPE_U64 : ITT_TYPE_DOUBLE;
}

static inline void send_value(SharedCounter* counter, Whole whole, int v3, const TimeGiven* when) {
  const int type = counter->type ? counter->type : type_for(counter->is_real, whole);
  /* A narrower integer is the first bytes of `integer`, and so wraps around as it would in C. */
  union {
    uint64_t integer;
    float single;
    double real;
  } value = {(uint64_t)whole};
  if (type >= ITT_TYPE_FLOAT) value.real = counter->is_real ? counter->real : as_double(whole);
  if (type == ITT_TYPE_FLOAT) value.single = (float)value.real;
  IttCounter* handle = handle_of(counter, type, v3);
  if (handle && v3 && !when) {
    ITT_CALL(&bound_table, counter_set_value_v3, handle, &value);
  } else if (handle) {
    const TimeGiven given = when ? *when : (TimeGiven){NULL, 0};
    ITT_CALL_AT(&bound_table, counter_set_value, handle, given.clock, given.timestamp, &value);
  }
}

static inline void count(SharedCounter* counter, int flags, Whole whole, double real,
                         const TimeGiven* when) {
  const int v3 = !!(flags & COUNT_V3),
            is_on = flags & COUNT_ENABLED && itt_domain_on(counter->domain);
  int is_real = !!(flags & COUNT_IS_REAL);
  if (flags & COUNT_ADDS) {
    if (counter->type == ITT_TYPE_U64) {
      if (is_on) send_change(counter, whole, v3);
      return;
    }
    Whole total;
    memcpy(&total, counter->whole, sizeof total);
    if (is_real || counter->is_real) {
      real = (is_real ? real : as_double(whole)) +
             (counter->is_real ? counter->real : as_double(total));
      is_real = 1;
    }
    whole = (Whole)((__uint128_t)whole + (__uint128_t)total);
  }
  counter->is_real = is_real;
  counter->real = real;
  memcpy(counter->whole, &whole, sizeof whole);
  /* A u64 counter is sent even while nothing records, since the collector keeps its total. */
  const int is_wanted =
      !own_collector.active || *own_collector.active || counter->type == ITT_TYPE_U64;
  if (is_on && is_wanted) send_value(counter, whole, v3, when);
}

static Turn* turn_of(const SharedCounter* counter) {
  static Turn turns[31];
  return &turns[(uintptr_t)counter % (sizeof turns / sizeof *turns)];
}

void pyittbind_count(SharedCounter* counter, int flags, int64_t high, uint64_t low, double real,
                     const TimeGiven* when) {
  Turn* taken = take_turn(turn_of(counter));
  count(counter, flags, (Whole)((__uint128_t)high << 64 | low), real, when);
  end_turn(taken);
}

void pyittbind_counter_destroy(SharedCounter* counter) {
  Turn* taken = take_turn(turn_of(counter));
  const SharedCounter old = *counter;
  memset(&counter->is_real, 0, sizeof *counter - offsetof(SharedCounter, is_real));
  for (int type = 0; type <= ITT_TYPE_DOUBLE; type++) {
    IttCounter *plain = old.handles[0][type], *v3 = old.handles[1][type];
    if (plain) ITT_CALL(&bound_table, counter_destroy, plain);
    if (v3 && v3 != plain) ITT_CALL(&bound_table, counter_destroy, v3);
  }
  end_turn(taken);
}
