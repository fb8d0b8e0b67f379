// The collector's calls that PyTorch's hooks make from Python at every step, for which ctypes is
// too slow. Each argument is bytes, or a number such as a handle's address.
#include "probes.h"
// Python.h, which that includes, must come first.
#include <type_traits>
#include <utility>

namespace probes {
namespace {

void begin(const IttDomain* domain, IttString* name) { collector.enter(domain, name, 0, {}); }
void end(const IttDomain* domain) { collector.leave(domain, 0); }
void describe(const IttDomain* domain, IttString* key, uintptr_t number) {
  collector.describe(domain, key, nullptr, number);
}
void withdraw(const IttDomain* domain) { step_calls.withdraw(domain); }
void expect(const IttDomain* domain) { step_calls.expect_end(domain); }
uintptr_t find(const IttDomain* domain, const char* prefix) {
  return reinterpret_cast<uintptr_t>(step_calls.innermost(domain, prefix));
}

void* value_of(PyObject* argument) {
  return PyBytes_Check(argument) ? PyBytes_AS_STRING(argument) : PyLong_AsVoidPtr(argument);
}

template <class Result, class... Parameters, size_t... kAt>
PyObject* call(Result (*function)(Parameters...), PyObject* const* args,
               std::index_sequence<kAt...>) {
  void* const values[] = {value_of(args[kAt])...};
  if (PyErr_Occurred()) return nullptr;
  if constexpr (std::is_void_v<Result>) {
    return function(reinterpret_cast<Parameters>(values[kAt])...), Py_NewRef(Py_None);
  } else {
    return PyLong_FromSize_t(function(reinterpret_cast<Parameters>(values[kAt])...));
  }
}

template <auto kFunction, Py_ssize_t kCount>
PyMethodDef method(const char* name) {
  auto from_python = +[](PyObject*, PyObject* const* args, Py_ssize_t count) {
    if (count != kCount) return PyErr_Format(PyExc_TypeError, "expected %zd arguments", kCount);
    return call(kFunction, args, std::make_index_sequence<kCount>());
  };
  return {name, as_method(from_python), METH_FASTCALL, nullptr};
}

}  // namespace

int add_task_calls(PyObject* module) {
  static PyMethodDef methods[] = {method<begin, 2>("begin_task"),
                                  method<end, 1>("end_task"),
                                  method<describe, 3>("describe_task"),
                                  method<withdraw, 1>("withdraw_task"),
                                  method<expect, 1>("expect_end"),
                                  method<find, 2>("innermost_task"),
                                  {}};
  return PyModule_AddFunctions(module, methods);
}

}  // namespace probes
