// pyittbind._auto._probes. pyittbind/_auto/_probes.pyi describes its functions.
#include "probes.h"
// Python.h, which that includes, must come first.
#include <pthread.h>

#include <utility>

#include "layers.h"
#include "memory.h"
#include "steps.h"
#include "warning.h"

namespace probes {

ProbeTable collector;
StepCalls step_calls;
const IttTable* itt;
const volatile uint32_t* is_recording;
CodePlaces code_places;
PyInterpreterState* interpreter;

namespace {

void* collector_library;

void forget_parent() { forget_background(), forget_gil_waits(), forget_loops(); }

PyObject* attach(PyObject* module, PyObject* arguments) {
  PyObject* handle;
  if (!PyArg_ParseTuple(arguments, "O!(yyp)", &PyLong_Type, &handle, &code_places.standard_library,
                        &code_places.package, &code_places.runs_a_string))
    return nullptr;
  Py_INCREF(arguments);  // Its texts are needed for good.
  collector_library = PyLong_AsVoidPtr(handle);
  if (!bind_probes(collector_library, &collector)) Py_RETURN_FALSE;
  step_calls = {FIND_FUNCTION(collector_library, pyittbind_collector_withdraw),
                FIND_FUNCTION(collector_library, pyittbind_collector_innermost),
                FIND_FUNCTION(collector_library, pyittbind_collector_expect_end),
                FIND_FUNCTION(collector_library, pyittbind_collector_tie)};
  itt = FIND_FUNCTION(collector_library, pyittbind_collector_table)();
  is_recording = FIND_FUNCTION(collector_library, pyittbind_collector_active)();
  interpreter = PyInterpreterState_Get();
  pthread_atfork(nullptr, nullptr, forget_parent);
  return add_task_calls(module) < 0 ? nullptr : Py_NewRef(Py_True);
}

PyObject* configure(PyObject*, PyObject* arguments, PyObject* keywords) {
  static const char* names[] = {"period_ns", "gc", "gil", "asyncio", "resources", nullptr};
  unsigned long long period_ns;
  int gc, gil, loops, resources;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "Kpppp", const_cast<char**>(names),
                                   &period_ns, &gc, &gil, &loops, &resources))
    return nullptr;
  if ((period_ns || gil) && !notice_gil_waits())
    WARN_ONCE_THROUGH(collector_library, "in this build of Python, waits for the GIL are not seen");
  if ((period_ns || gil) && !prepare_thread_ids() && std::exchange(period_ns, 0))
    warn("this system lets a process read neither its memory nor /proc/self/mem, so no samples");
  record_gil_waits(gil);
  record_blocked_loops(loops);
  auto domain = [](bool is_on, const char* name) {
    return is_on ? itt->domain_create(name) : nullptr;
  };
  const Watchers watchers{{domain(gc, kGcDomain), domain(gil && notice_gil_waits(), kGilDomain),
                           domain(loops, kLoopDomain)}};
  run_in_background(period_ns, resources, watchers);
  return watch_gc(gc) ? Py_NewRef(Py_None) : nullptr;
}

PyObject* name_thread(PyObject*, PyObject* arguments) {
  unsigned tid;
  const char* name;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(arguments, "Iz#", &tid, &name, &size)) return nullptr;
  collector.suggest_name(tid, name);
  Py_RETURN_NONE;
}

// Each number is for one function.
template <int kNumber>
void park_around(PyObject* function) {
  static PyCFunction original;
  auto replacement = [](PyObject* module, PyObject* unused) {
    park_background();
    PyObject* result = original(module, unused);
    unpark_background();
    return result;
  };
  replace_builtin(function, METH_NOARGS, replacement, original);
}

PyObject* park_for_forks(PyObject*, PyObject* arguments) {
  PyObject *fork, *forkpty;
  if (!PyArg_ParseTuple(arguments, "OO", &fork, &forkpty)) return nullptr;
  park_around<0>(fork), park_around<1>(forkpty);
  Py_RETURN_NONE;
}

PyMethodDef functions[] = {
    {"add_layer", layers::add, METH_VARARGS, nullptr},
    {"adopt_loop", adopt_loop, METH_O, nullptr},
    {"attach", attach, METH_VARARGS, nullptr},
    {"call_engine", as_method(layers::call_engine), METH_VARARGS | METH_KEYWORDS, nullptr},
    {"call_layer", as_method(layers::call_layer), METH_FASTCALL | METH_KEYWORDS, nullptr},
    {"call_module", as_method(layers::call_module), METH_FASTCALL | METH_KEYWORDS, nullptr},
    {"configure", as_method(configure), METH_VARARGS | METH_KEYWORDS, nullptr},
    {"follow_loops", follow_loops, METH_VARARGS, nullptr},
    {"forget_layer", layers::forget, METH_O, nullptr},
    {"is_inside_module", layers::is_inside, METH_NOARGS, nullptr},
    {"name_thread", name_thread, METH_VARARGS, nullptr},
    {"park_for_forks", park_for_forks, METH_VARARGS, nullptr},
    {"prepare_layers", layers::prepare, METH_O, nullptr},
    {"prepare_steps", steps::prepare, METH_O, nullptr},
    {"register_hook", as_method(layers::register_hook), METH_FASTCALL, nullptr},
    {"want_layers", layers::want, METH_VARARGS, nullptr},
    {"watch_polls_of", watch_polls_of, METH_O, nullptr},
    {}};

PyModuleDef definition = {PyModuleDef_HEAD_INIT,
                          "pyittbind._auto._probes",
                          nullptr,
                          0,
                          functions,
                          nullptr,
                          nullptr,
                          nullptr,
                          nullptr};

}  // namespace

void warn(const char* message) { warn_through(collector_library, "%s", message); }

bool replace_builtin(PyObject* function, int flags, PyCFunction replacement,
                     PyCFunction& original) {
  if (!PyCFunction_CheckExact(function) || PyCFunction_GET_FLAGS(function) != flags) return false;
  PyMethodDef*& method = reinterpret_cast<PyCFunctionObject*>(function)->m_ml;
  if (method->ml_meth == replacement) return true;
  original = method->ml_meth;
  method = new PyMethodDef{method->ml_name, replacement, flags, method->ml_doc};
  return true;
}

}  // namespace probes

PyMODINIT_FUNC PyInit__probes() {
  // The module's state is in C globals, and it follows the threads of one interpreter.
  if (PyInterpreterState_Get() != PyInterpreterState_Main())
    return PyErr_Format(PyExc_ImportError, "only the main interpreter can be sampled");
  PyObject* module = PyModule_Create(&probes::definition);
#ifdef Py_GIL_DISABLED
  if (module) PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
  return module;
}
