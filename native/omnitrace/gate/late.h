// Late calls: those whose caller gave up waiting for the GIL. A thread of ours delivers them, in
// order, once the GIL is free.
#pragma once

#include "call.h"
#include "gil.h"

namespace gate {

// One call's turn to run its callbacks. If the turn does not come in time, the call becomes late.
class Turn final : public Patience {
 public:
  Turn(const Call& call, PyObject* routes);

  bool gives_up(bool has_waited) override;

  // Whether calls that were late before this one was made have yet to be delivered.
  bool is_behind() const;
  // Waits for those calls, within this call's time limit. The GIL must not be held.
  void wait_for_earlier() const;
  // Makes the call a late one. Returns false if no thread could be started to deliver it.
  bool leave(bool needs_replacement);

  // Whether the call was left, but too many others were late already.
  bool was_dropped() const { return was_dropped_; }

 private:
  bool is_overdue() const;

  const Call& call_;
  PyObject* routes_;
  uint64_t earlier_;
  bool was_dropped_ = false;
};

void open_late_calls();

}  // namespace gate
