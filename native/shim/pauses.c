/* Pauses. One `resume` undoes any number of ITT's pauses, so `paused()` blocks are counted here. */
#include "itt_calls.h"
#include "open_tasks.h"

static int open_blocks, paused_by_call;
static Turn turn;

void pyittbind_pause(int paused, int scope) {
  Turn* taken = take_turn(&turn);
  if (scope != ITT_COLLECTION_OFFLOAD) paused_by_call = paused;
  if (scope && paused) ITT_CALL(&bound_table, pause_scoped, scope);
  if (scope && !paused) ITT_CALL(&bound_table, resume_scoped, scope);
  if (!scope && paused) ITT_CALL(&bound_table, pause);
  if (!scope && !paused) ITT_CALL(&bound_table, resume);
  end_turn(taken);
}

void enter_pause(void) {
  Turn* taken = take_turn(&turn);
  /* Our collector also knows if the recording started paused, or a library paused it. */
  if (__atomic_fetch_add(&open_blocks, 1, __ATOMIC_SEQ_CST) == 0 && own_collector.paused)
    paused_by_call = own_collector.paused();
  ITT_CALL(&bound_table, pause);
  end_turn(taken);
}

void leave_pause(void) {
  Turn* taken = take_turn(&turn);
  if (__atomic_sub_fetch(&open_blocks, 1, __ATOMIC_SEQ_CST) == 0 && !paused_by_call)
    ITT_CALL(&bound_table, resume);
  end_turn(taken);
}
