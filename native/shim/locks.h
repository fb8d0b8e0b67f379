/* What the shim does in place of a GIL, when CPython has none. */
#ifndef PYITTBIND_LOCKS_H
#define PYITTBIND_LOCKS_H

#pragma GCC visibility push(hidden)

extern int has_no_gil;

/* Makes threads take turns at changing some state and telling the collector, so that it hears of
   the changes in their order. The holder may take it again. */
typedef struct Turn {
  _Alignas(64) const void* holder;
} Turn;

/* Returns what `end_turn` must be given. */
Turn* wait_for_turn(Turn* turn);
void give_up_turn(Turn* turn);

static inline Turn* take_turn(Turn* turn) { return has_no_gil ? wait_for_turn(turn) : 0; }
static inline void end_turn(Turn* taken) {
  if (taken) give_up_turn(taken);
}

#pragma GCC visibility pop
#endif
