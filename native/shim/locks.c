#include "locks.h"

#include <sched.h>
#include <time.h>

#include "open_tasks.h"

enum { LONGEST_WAIT_SECONDS = 2 };

int has_no_gil;

void pyittbind_expect_no_gil(void) { has_no_gil = 1; }

static time_t seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec;
}

static int pass_turn(Turn* turn, const void* from, const void* to) {
  return __atomic_compare_exchange_n(&turn->holder, &from, to, 0, __ATOMIC_ACQ_REL,
                                     __ATOMIC_RELAXED);
}

/* The holder may be in an omnitrace callback that waits for this thread, or be lost in a fork. So
   the turn is taken from one that has kept it for 1 to 2 seconds. */
Turn* wait_for_turn(Turn* turn) {
  const void *self = this_thread(), *waited_for = NULL;
  time_t deadline = 0;
  while (!pass_turn(turn, NULL, self)) {
    const void* holder = __atomic_load_n(&turn->holder, __ATOMIC_RELAXED);
    if (holder == self) return NULL;
    if (holder != waited_for) waited_for = holder, deadline = seconds_now() + LONGEST_WAIT_SECONDS;
    if (holder && seconds_now() >= deadline && pass_turn(turn, holder, self)) break;
    sched_yield();
  }
  return turn;
}

void give_up_turn(Turn* turn) { pass_turn(turn, this_thread(), NULL); }
