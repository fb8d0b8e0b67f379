// The gate is the library through which every omnitrace call from C reaches a Python callback. The
// user libraries are given the gate's own functions, its "entries", as their callbacks. Those
// outlive the Python callbacks and the interpreter, so C never holds a pointer that can dangle.
#pragma once

#include "hub.h"
#include "python_abi.h"

namespace gate {
struct Queue;
struct Receiver;
}  // namespace gate

// `routes` is a list that holds, for each operation, a tuple of the callables that serve it. A mask
// has one bit for each operation.
extern "C" {

// These need the GIL.

// `stops_program(exception, traceback)` says whether to raise a callback's exception in the program
// rather than report it. An exception of the type `unreported` only ends the callback.
PYITTBIND_EXPORT void pyittbind_gate_open(PyObject* routes, PyObject* stops_program,
                                          PyObject* unreported);
// Passes some of the waiting calls to `routes`.
PYITTBIND_EXPORT void pyittbind_gate_deliver(gate::Queue* queue, PyObject* routes);
// Passes some of the calls that wait in the channel to `routes`, and returns how many.
PYITTBIND_EXPORT int pyittbind_gate_receive(gate::Receiver* receiver, PyObject* routes);
// When and where the call now being served was made. `pid` is 0 for this process. Returns 0 outside
// a callback.
PYITTBIND_EXPORT int pyittbind_gate_origin(uint64_t* time_ns, int* pid, int* tid);
// Drops the late calls, raises SystemExit in the one being delivered, and returns their number.
PYITTBIND_EXPORT uint64_t pyittbind_gate_discard_late();
// Raises SystemExit in the callbacks that other threads are running.
PYITTBIND_EXPORT void pyittbind_gate_evict();

// These do not, and those that wait must be called without it.

// Gives the callers' waits for the GIL a time limit. Call it once, before setting any route.
PYITTBIND_EXPORT void pyittbind_gate_limit_waits();
// Sends all other waits for the GIL to `function`, in place of pthread_cond_timedwait.
PYITTBIND_EXPORT void pyittbind_gate_pass_waits_to(void* function);
// Calls whose callers gave up that wait are "late", and are numbered from 1.
PYITTBIND_EXPORT uint64_t pyittbind_gate_newest_late();
// Whether the late calls up to that number are delivered. Inside their callbacks it is always true.
PYITTBIND_EXPORT int pyittbind_gate_has_delivered(uint64_t late);

// The entries to give to one copy of the user library.
PYITTBIND_EXPORT const OmniTable* pyittbind_gate_entries(int copy);
// Sets the native callbacks that this copy's entries call after Python's.
PYITTBIND_EXPORT void pyittbind_gate_chain(int copy, const OmniTable* next);
// Sets which operations run Python on the caller's thread, and which queues get the calls.
PYITTBIND_EXPORT void pyittbind_gate_route(uint32_t synchronous_mask, gate::Queue* const* queues,
                                           size_t count);

PYITTBIND_EXPORT gate::Queue* pyittbind_gate_queue_create(uint32_t mask, uint64_t capacity);
// Waits for a call. Returns 0 once the queue is closed and empty.
PYITTBIND_EXPORT int pyittbind_gate_queue_wait(gate::Queue* queue);
PYITTBIND_EXPORT void pyittbind_gate_queue_close(gate::Queue* queue);
// Drops the waiting calls, and returns how many there were.
PYITTBIND_EXPORT uint64_t pyittbind_gate_queue_discard(gate::Queue* queue);
PYITTBIND_EXPORT uint64_t pyittbind_gate_queue_dropped(gate::Queue* queue);
// The queue must be closed, and its thread must have ended.
PYITTBIND_EXPORT void pyittbind_gate_queue_destroy(gate::Queue* queue);

// Makes a channel (see channel.h) and its receiver. Returns 0, or an errno.
PYITTBIND_EXPORT int pyittbind_gate_receiver_create(uint32_t mask, uint64_t capacity, int chains,
                                                    gate::Receiver** made);
// The value for CHANNEL_VARIABLE.
PYITTBIND_EXPORT const char* pyittbind_gate_receiver_address(gate::Receiver* receiver);
// Refuses further calls, and returns how many have been dropped. It may be called again.
PYITTBIND_EXPORT uint64_t pyittbind_gate_receiver_close(gate::Receiver* receiver);
PYITTBIND_EXPORT void pyittbind_gate_receiver_destroy(gate::Receiver* receiver);

PYITTBIND_EXPORT void pyittbind_gate_before_fork();
PYITTBIND_EXPORT void pyittbind_gate_after_fork();

// From now on only the calling thread may enter Python.
PYITTBIND_EXPORT void pyittbind_gate_close();
// How many calls of other threads are still in their callbacks.
PYITTBIND_EXPORT size_t pyittbind_gate_others_inside();
}
