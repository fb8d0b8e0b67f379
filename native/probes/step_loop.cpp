// Makes the Loop of steps.h a Python class.
#include "steps.h"
// Python.h, which that includes, must come first.
#include <new>
#include <type_traits>
#include <utility>

namespace probes::steps {
namespace {

struct LoopObject {
  PyObject ob_base;
  Loop loop;
};

Loop& loop_in(PyObject* self) { return reinterpret_cast<LoopObject*>(self)->loop; }

template <class Work>
PyObject* guarded(Work work) {
  try {
    return work();
  } catch (const PythonError&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
}

template <class Parameter>
Parameter converted(PyObject* argument) {
  if constexpr (std::is_same_v<Parameter, bool>) {
    const int truth = PyObject_IsTrue(argument);
    return truth >= 0 ? truth : throw PythonError();
  } else {
    return argument;
  }
}

template <class... Parameters, size_t... kAt>
void call(void (Loop::*member)(Parameters...), PyObject* self,
          [[maybe_unused]] PyObject* const* args, std::index_sequence<kAt...>) {
  (loop_in(self).*member)(converted<Parameters>(args[kAt])...);
}

template <class... Parameters>
constexpr size_t parameter_count(void (Loop::*)(Parameters...)) {
  return sizeof...(Parameters);
}

// Further arguments are ignored, so that `end_phase` can itself be a `Leave` of _hooks.py.
template <auto kMember>
PyMethodDef method(const char* name) {
  auto from_python = +[](PyObject* self, PyObject* const* args, Py_ssize_t count) {
    constexpr Py_ssize_t kCount = parameter_count(kMember);
    if (count < kCount) return PyErr_Format(PyExc_TypeError, "expected %zd arguments", kCount);
    return guarded([&] {
      return call(kMember, self, args, std::make_index_sequence<kCount>()), Py_NewRef(Py_None);
    });
  };
  return {name, as_method(from_python), METH_FASTCALL, nullptr};
}

PyObject* create(PyTypeObject* type, PyObject*, PyObject*) {
  PyObject* self = type->tp_alloc(type, 0);
  if (self) new (&loop_in(self)) Loop;
  return self;
}

void destroy(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  loop_in(self).~Loop();
  type->tp_free(self);
  Py_DECREF(type);
}

PyObject* phase_of(PyObject* self, void*) {
  const char* name = kPhaseNames[loop_in(self).phase];
  return name ? PyUnicode_FromString(name) : Py_NewRef(Py_None);
}

PyObject* make_class() {
#define METHOD(name) method<&Loop::name>(#name)
  static PyMethodDef methods[] = {METHOD(begin_data),
                                  METHOD(end_data),
                                  METHOD(run_out_of_data),
                                  METHOD(begin_forward),
                                  METHOD(begin_backward),
                                  METHOD(begin_optimizer),
                                  METHOD(end_optimizer),
                                  METHOD(note_skipped_update),
                                  METHOD(pause_phase),
                                  METHOD(resume_optimizer),
                                  METHOD(end_phase),
                                  METHOD(abandon_step),
                                  METHOD(finish),
                                  METHOD(start_anew),
                                  {}};
  static PyGetSetDef attributes[] = {{"phase", phase_of, nullptr, nullptr, nullptr}, {}};
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(create)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                         {Py_tp_methods, methods},
                         {Py_tp_getset, attributes},
                         {}};
  PyType_Spec spec{"pyittbind._auto._probes.Loop", sizeof(LoopObject), 0, Py_TPFLAGS_DEFAULT,
                   slots};
  return PyType_FromSpec(&spec);
}

}  // namespace

PyObject* prepare(PyObject*, PyObject* given) {
#define TAKE_LINK(name) \
  if (!(links.name = PyObject_GetAttrString(given, #name))) return nullptr;
  STEP_LINKS(TAKE_LINK)
  return guarded([&] { return prepare_rules(), make_class(); });
}

}  // namespace probes::steps
