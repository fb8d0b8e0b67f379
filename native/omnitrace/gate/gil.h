// A wait for the GIL that can be abandoned.
#pragma once

namespace gate {

// Decides when a thread stops waiting. It is asked before each round of the wait. A round lasts for
// Python's switch interval, but at most about a second.
struct Patience {
  // After its first round, a waiting thread asks the holder to give up the GIL, and CPython then
  // stops the holder until some other thread has taken it. So if `has_waited` is set, this may
  // return true only once another thread is certain to take the GIL.
  virtual bool gives_up(bool has_waited) = 0;
};

constexpr int kGaveUp = -1;

// As PyGILState_Ensure, but returns kGaveUp if `patience` did.
int take_gil(Patience& patience);

// Call this once. Until then, or if it fails and warns, `take_gil` never gives up. It also makes an
// import wait for a running callback whose caller may hold the dynamic loader's lock.
void prepare_gil_waits();

}  // namespace gate
