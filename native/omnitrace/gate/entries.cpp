// The functions that user libraries call: one per operation for each copy, since each copy has its
// own callbacks to chain to.
#include <array>
#include <atomic>
#include <cerrno>
#include <new>
#include <utility>

#include "admission.h"
#include "gate.h"
#include "late.h"
#include "queues.h"

namespace gate {
namespace {

std::atomic<PyObject*> synchronous_routes;
std::atomic<uint32_t> synchronous_operations;
std::atomic<OmniFunction> chained[OMNI_MAX_COPIES][OMNI_OPERATIONS];

thread_local const OmniCall* passing_on;

// Whether this is the call that we are passing on. The program may have set a callback that chains
// to the gate, and Python may then have chained the gate to that callback, which makes a loop.
bool came_back(const OmniCall& call) {
  return passing_on && passing_on->name == call.name &&
         omni_without_annotations(passing_on->operation) ==
             omni_without_annotations(call.operation);
}

bool pass_to_python(const OmniCall& borrowed) {
  if (!interpreter_is_usable()) return true;
  if (is_unwinding()) return false;
  try {
    const Call call(borrowed);
    const bool queued = enqueue(call);
    const bool synchronous = synchronous_operations >> call.operation & 1;
    return (!synchronous || admit(call, synchronous_routes)) && queued;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

bool pass_on(int copy, const OmniCall& call) {
  const OmniFunction next = chained[copy][call.operation];
  if (!next) return true;
  const OmniCall* outer = std::exchange(passing_on, &call);
  const int result = omni_invoke(next, &call);
  passing_on = outer;
  return result == 0;
}

__attribute__((noinline)) int enter(int copy, OmniOperation operation, const char* name,
                                    OmniAnnotation* annotations, size_t count) {
  const OmniCall call{operation, name, annotations, count};
  if (came_back(call)) return 0;
  const int saved = errno;
  const bool served = pass_to_python(call);
  errno = saved;
  return !(pass_on(copy, call) && served);
}

template <int copy, OmniOperation operation>
OmniFunction entry() {
  if constexpr (operation >= OMNI_PUSH_ANNOTATED_REGION)
    return reinterpret_cast<OmniFunction>(
        +[](const char* name, OmniAnnotation* annotations, size_t count) {
          return enter(copy, operation, name, annotations, count);
        });
  else if constexpr (operation >= OMNI_PUSH_REGION)
    return reinterpret_cast<OmniFunction>(
        +[](const char* name) { return enter(copy, operation, name, nullptr, 0); });
  else
    return reinterpret_cast<OmniFunction>(
        +[] { return enter(copy, operation, nullptr, nullptr, 0); });
}

template <int copy, int... operations>
OmniTable entries_of(std::integer_sequence<int, operations...>) {
  return {{entry<copy, static_cast<OmniOperation>(operations)>()...}};
}

template <int... copies>
std::array<OmniTable, OMNI_MAX_COPIES> all_entries(std::integer_sequence<int, copies...>) {
  return {entries_of<copies>(std::make_integer_sequence<int, OMNI_OPERATIONS>())...};
}

const auto kEntries = all_entries(std::make_integer_sequence<int, OMNI_MAX_COPIES>());

}  // namespace
}  // namespace gate

void pyittbind_gate_open(PyObject* routes, PyObject* stops_program, PyObject* unreported) {
  // These are never released, since C code may still call after their module has been torn down.
  Py_IncRef(routes);
  Py_IncRef(stops_program);
  Py_IncRef(unreported);
  gate::synchronous_routes = routes;
  gate::set_exception_judge(stops_program, unreported);
  gate::open_admission();
  gate::open_late_calls();
  gate::open_queues();
}

void pyittbind_gate_limit_waits() { gate::prepare_gil_waits(); }

const OmniTable* pyittbind_gate_entries(int copy) { return &gate::kEntries[copy]; }

void pyittbind_gate_chain(int copy, const OmniTable* next) {
  for (int operation = 0; operation < OMNI_OPERATIONS; operation++)
    gate::chained[copy][operation] = next->entries[operation];
}

void pyittbind_gate_route(uint32_t synchronous_mask, gate::Queue* const* queues, size_t count) {
  gate::synchronous_operations = synchronous_mask;
  gate::set_queues(queues, count);
}
