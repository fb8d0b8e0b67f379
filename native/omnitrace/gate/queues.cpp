#include "queues.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include "admission.h"
#include "gate.h"

namespace gate {

struct Queue {
  uint32_t mask;
  uint64_t capacity;
  uint64_t dropped = 0;
  bool closed = false;
  std::deque<Call> calls{};
  std::condition_variable changed{};
};

namespace {

// Guards `routed` and every queue. It is never held while waiting for the GIL.
std::mutex mutex;
std::vector<Queue*>& routed = *new std::vector<Queue*>;
std::atomic<bool> any_routed{false};

thread_local struct {
  const Queue* queue;
  PyObject* routes;
} delivering;

void start_child() {
  // The parent delivers what is waiting, and Python gives the child new queues.
  routed.clear();
  mutex.unlock();
}

bool push(Queue& queue, const Call& call) {
  if (queue.calls.size() >= queue.capacity) {
    queue.dropped++;
    return false;
  }
  queue.calls.push_back(call);
  if (queue.calls.size() == 1) queue.changed.notify_one();
  return true;
}

}  // namespace

void open_queues() {
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, start_child);
}

void set_queues(Queue* const* queues, size_t count) {
  const std::lock_guard lock(mutex);
  routed.assign(queues, queues + count);
  any_routed = count > 0;
}

bool enqueue(const Call& call) {
  if (!any_routed) return true;
  bool accepted = true, nested = false;
  {
    const std::lock_guard lock(mutex);
    for (Queue* queue : routed) {
      if (queue->closed || !(queue->mask >> call.operation & 1)) continue;
      if (queue == delivering.queue)
        nested = true;
      else
        accepted &= push(*queue, call);
    }
  }
  // A call that a queued callback makes is served at once, where the limit on depth applies. If it
  // were queued, the callback could keep its own queue full for ever.
  return (!nested || admit(call, delivering.routes)) && accepted;
}

}  // namespace gate

using gate::Queue;

Queue* pyittbind_gate_queue_create(uint32_t mask, uint64_t capacity) {
  return new Queue{mask, capacity};
}

int pyittbind_gate_queue_wait(Queue* queue) {
  std::unique_lock lock(gate::mutex);
  queue->changed.wait(lock, [queue] { return queue->closed || !queue->calls.empty(); });
  return !queue->calls.empty();
}

void pyittbind_gate_deliver(Queue* queue, PyObject* routes) {
  gate::delivering = {queue, routes};
  for (int delivered = 0; delivered < gate::kCallsPerDelivery; delivered++) {
    std::unique_lock lock(gate::mutex);
    if (queue->calls.empty()) break;
    const gate::Call call = std::move(queue->calls.front());
    queue->calls.pop_front();
    lock.unlock();
    gate::serve(call, routes);
  }
  gate::delivering = {};
  // A call that one of these callbacks made may be late, and outlive the queue.
  if (!pyittbind_gate_has_delivered(pyittbind_gate_newest_late())) Py_IncRef(routes);
}

void pyittbind_gate_queue_close(Queue* queue) {
  const std::lock_guard lock(gate::mutex);
  queue->closed = true;
  queue->changed.notify_one();
}

uint64_t pyittbind_gate_queue_discard(Queue* queue) {
  const std::lock_guard lock(gate::mutex);
  return std::exchange(queue->calls, {}).size();
}

uint64_t pyittbind_gate_queue_dropped(Queue* queue) {
  const std::lock_guard lock(gate::mutex);
  return queue->dropped;
}

void pyittbind_gate_queue_destroy(Queue* queue) {
  const std::lock_guard lock(gate::mutex);
  gate::routed.erase(std::remove(gate::routed.begin(), gate::routed.end(), queue),
                     gate::routed.end());
  delete queue;
}
