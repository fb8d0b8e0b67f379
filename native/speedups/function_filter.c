/* Keeps the requests to trace functions, and decides for each code object whether one covers it. */
#include "functions.h"
/* Python.h, which that includes, must come first. */
#include <fnmatch.h>

#include "own_code.h"

struct Tracing tracing;
ATOMIC uint64_t requests_version = 1;
ATOMIC size_t request_count;

static CodePlaces places;
/* A list of (patterns, shortest_ns), in which equal ones may repeat. */
static PyObject* requests;
/* Until a collector is attached, requests are only listed. */
static ATOMIC int is_prepared;
static SpinLock storing;
static ATOMIC uint64_t functions_judged;

void warn_of_functions(const char* message) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  start_hiding();
  Py_XDECREF(PyObject_CallFunction(tracing.warn, "s", message));
  stop_hiding();
  PyErr_Restore(type, value, traceback);
}

static PyObject* as_bytes(PyObject* text) {
  if (!text || !PyUnicode_Check(text)) return PyBytes_FromString("?");
  return PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace");
}

/* A pattern also covers the modules below a package that it matches. */
static int matches(const char* pattern, const char* module) {
  char outer[512];
  snprintf(outer, sizeof outer, "%s", module);
  for (char* dot = outer + strlen(outer); dot; dot = strrchr(outer, '.')) {
    *dot = '\0';
    if (fnmatch(pattern, outer, 0) == 0) return 1;
  }
  return 0;
}

/* The main module also answers to the name by which it would be imported. */
static PyObject* import_name_of_main(PyObject* globals, const char* file) {
  PyObject* spec = PyDict_GetItemString(globals, "__spec__");
  PyObject* name = spec && spec != Py_None ? PyObject_GetAttrString(spec, "name") : NULL;
  PyErr_Clear();
  const char* stem = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
  PyObject* bytes = name ? as_bytes(name) : PyBytes_FromStringAndSize(stem, strcspn(stem, "."));
  Py_XDECREF(name);
  return bytes;
}

/* Returns the shortest duration that any request for this code wants, or -1 if none covers it. */
static int64_t shortest_wanted(PyObject* all, const char* file, const char* module,
                               const char* other_name) {
  int64_t shortest = -1;
  if (starts_with(file, places.package)) return shortest;
  for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(all); index++) {
    PyObject* patterns = PyTuple_GET_ITEM(PyTuple_GET_ITEM(all, index), 0);
    int covers = !PyTuple_GET_SIZE(patterns) && !is_library_file(file, &places);
    for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(patterns) && !covers; at++) {
      const char* pattern = PyBytes_AS_STRING(PyTuple_GET_ITEM(patterns, at));
      covers = matches(pattern, module) || (other_name && matches(pattern, other_name));
    }
    const int64_t wanted = PyLong_AsLongLong(PyTuple_GET_ITEM(PyTuple_GET_ITEM(all, index), 1));
    if (covers && (shortest < 0 || wanted < shortest)) shortest = wanted;
  }
  return shortest;
}

static IttString* name_function(PyCodeObject* code, const char* file, const char* module) {
#if PY_VERSION_HEX < 0x030B0000
  start_hiding();
  PyObject* qualified = PyObject_CallOneArg(tracing.qualified_name, (PyObject*)code);
  stop_hiding();
#else
  PyObject* qualified = Py_NewRef(code->co_qualname);
#endif
  PyObject* bytes = qualified ? as_bytes(qualified) : NULL;
  PyObject* whole = bytes ? PyBytes_FromFormat("%s.%s", module, PyBytes_AS_STRING(bytes)) : NULL;
  IttString* name = NULL;
  if (whole && tracing.probes.function) {
    name = tracing.probes.function(PyBytes_AS_STRING(whole), file, code->co_firstlineno,
                                   is_library_file(file, &places));
  } else if (whole && shim.table()->string_handle_create) {
    name = shim.table()->string_handle_create(PyBytes_AS_STRING(whole));
  }
  Py_XDECREF(qualified);
  Py_XDECREF(bytes);
  Py_XDECREF(whole);
  return name;
}

static Function* stored_function(PyObject* code) {
  lock(&storing);
  Function* function = known_function(code);
  if (!function && (function = calloc(1, sizeof *function)) &&
      PyUnstable_Code_SetExtra(code, tracing.slot, function) < 0) {
    free(function);
    function = NULL;
  }
  unlock(&storing);
  return function ? function : (Function*)PyErr_NoMemory();
}

__attribute__((noinline)) Function* judge_function(PyCodeObject* code, PyObject* globals) {
  functions_judged++;
  const uint64_t version = requests_version;
  Function* function = stored_function((PyObject*)code);
  PyObject* all = function ? PyList_AsTuple(requests) : NULL;
  PyObject* path = all ? as_bytes(code->co_filename) : NULL;
  PyObject* name = path ? as_bytes(PyDict_GetItemString(globals, "__name__")) : NULL;
  if (name) {
    const char *file = PyBytes_AS_STRING(path), *module = PyBytes_AS_STRING(name);
    /* A process that multiprocessing has spawned runs the main module under this name. */
    if (strcmp(module, "__mp_main__") == 0) module = "__main__";
    PyObject* other = strcmp(module, "__main__") == 0 ? import_name_of_main(globals, file) : NULL;
    const int64_t shortest =
        shortest_wanted(all, file, module, other ? PyBytes_AS_STRING(other) : NULL);
    Py_XDECREF(other);
    if (shortest >= 0 && !function->name && !PyErr_Occurred())
      function->name = name_function(code, file, module);
    function->shortest_ns = shortest;
    function->is_wanted = shortest >= 0 && function->name;
  }
  Py_XDECREF(all);
  Py_XDECREF(path);
  Py_XDECREF(name);
  if (PyErr_Occurred()) return NULL;
  function->version = version;
  return function;
}

PyObject* prepare_functions(PyObject* Py_UNUSED(module), PyObject* arguments) {
  PyObject* collector;
  if (!PyArg_ParseTuple(arguments, "O!(yyp)OOO", &PyLong_Type, &collector, &places.standard_library,
                        &places.package, &places.runs_a_string, &tracing.domain,
                        &tracing.qualified_name, &tracing.warn))
    return NULL;
  Py_INCREF(arguments); /* Its members are needed for good. */
  void* library = PyLong_AsVoidPtr(collector);
  if (library) bind_probes(library, &tracing.probes);
  const IttTable* table = shim.table();
  tracing.can_defer = table->get_timestamp && table->task_begin_ex && table->task_end_ex;
  if ((tracing.slot = PyUnstable_Eval_RequestCodeExtraIndex(free)) < 0)
    return PyErr_Format(PyExc_OSError, "other tools have taken every slot of a code object");
  is_prepared = 1;
  return request_count && install_hook() < 0 ? NULL : Py_NewRef(Py_None);
}

size_t threads_too_deep;

/* Another tool can replace our hook without telling us. So run new code, and see if it is met. */
static int check_hook(void) {
  const uint64_t before = functions_judged;
  PyObject* globals = PyDict_New();
  PyObject* code = globals ? Py_CompileString("0", "<pyittbind>", Py_eval_input) : NULL;
  Function* probe = code ? stored_function(code) : NULL;
  PyObject* result = probe ? PyEval_EvalCode(code, globals, globals) : NULL;
  if (result && functions_judged == before && !PyThreadState_Get()->tracing && !threads_too_deep)
    warn_of_functions("another tool took the hook for Python's calls away, so some are missing");
  Py_XDECREF(globals);
  Py_XDECREF(code);
  Py_XDECREF(result);
  return result ? 0 : -1;
}

static PyObject* change_requests(PyObject* request, int adds) {
  if (!requests && !(requests = PyList_New(0))) return NULL;
  const Py_ssize_t equals = PySequence_Count(requests, request);
  if (equals < 0 || (!adds && !equals)) return equals ? NULL : Py_NewRef(Py_None);
  if (adds ? PyList_Append(requests, request)
           : PySequence_DelItem(requests, PySequence_Index(requests, request)))
    return NULL;
  request_count = PyList_GET_SIZE(requests);
  if (equals > !adds) Py_RETURN_NONE; /* An equal request is in force, so nothing changes. */
  requests_version++;
  if (!is_prepared) Py_RETURN_NONE;
  return (request_count ? install_hook() : remove_hook()) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject* change_in_turn(PyObject* request, int adds) {
#ifdef Py_GIL_DISABLED
  static PyMutex turn;
  PyMutex_Lock(&turn);
  PyObject* result = change_requests(request, adds);
  PyMutex_Unlock(&turn);
  return result;
#else
  return change_requests(request, adds);
#endif
}

PyObject* add_request(PyObject* Py_UNUSED(module), PyObject* request) {
  return change_in_turn(request, 1);
}

PyObject* remove_request(PyObject* Py_UNUSED(module), PyObject* request) {
  /* The check runs bytecode, and so a signal's handler may raise. The request must still end. */
  PyObject *type = NULL, *value = NULL, *traceback = NULL;
  if (request_count == 1 && is_prepared && check_hook() < 0) {
    if (PyErr_ExceptionMatches(PyExc_RecursionError)) PyErr_Clear();
    PyErr_Fetch(&type, &value, &traceback);
  }
  PyObject* result = change_in_turn(request, 0);
  if (!type) return result;
  Py_XDECREF(result);
  PyErr_Restore(type, value, traceback);
  return NULL;
}
