// Records each garbage collection as a task, on the thread that ran it.
#include "probes.h"

namespace probes {
namespace {

struct Watcher {
  PyObject *callbacks, *callback, *generation_word, *collected_word;
  IttDomain* domain;
  IttString *name, *generation, *collected;
  bool is_on, is_listed, is_collecting;
} watcher;

void describe(PyObject* facts, PyObject* word, IttString* key) {
  PyObject* number = PyDict_GetItem(facts, word);
  if (number && PyLong_Check(number))
    collector.describe(watcher.domain, key, nullptr, PyLong_AsUnsignedLongLongMask(number));
}

// Only one collection runs at a time, even without a GIL.
PyObject* on_collection(PyObject*, PyObject* const* args, Py_ssize_t count) {
  if (count != 2 || !PyUnicode_Check(args[0]) || !PyDict_Check(args[1])) Py_RETURN_NONE;
  const bool starts = PyUnicode_CompareWithASCIIString(args[0], "start") == 0;
  if (starts && watcher.is_on && !watcher.is_collecting) {
    watcher.is_collecting = true;
    collector.enter(watcher.domain, watcher.name, 0, {});
    describe(args[1], watcher.generation_word, watcher.generation);
  } else if (!starts && watcher.is_collecting) {
    watcher.is_collecting = false;
    describe(args[1], watcher.collected_word, watcher.collected);
    collector.leave(watcher.domain, 0);
  }
  Py_RETURN_NONE;
}

bool prepare() {
  static PyMethodDef method = {
      "pyittbind_gc_watcher", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(on_collection)),
      METH_FASTCALL, nullptr};
  PyObject* module = PyImport_ImportModule("gc");
  watcher.callbacks = module ? PyObject_GetAttrString(module, "callbacks") : nullptr;
  Py_XDECREF(module);
  watcher.domain = itt->domain_create(kGcDomain);
  watcher.name = itt->string_handle_create("gc");
  watcher.generation = itt->string_handle_create("generation");
  watcher.collected = itt->string_handle_create("collected");
  return watcher.callbacks &&
         (watcher.generation_word = PyUnicode_InternFromString("generation")) &&
         (watcher.collected_word = PyUnicode_InternFromString("collected")) &&
         (watcher.callback = PyCFunction_New(&method, nullptr));
}

}  // namespace

bool watch_gc(bool is_on) {
  watcher.is_on = is_on;
  if (!watcher.callback && (!is_on || !prepare())) return !is_on;
  const Py_ssize_t position = PySequence_Index(watcher.callbacks, watcher.callback);
  PyErr_Clear();
  if (position < 0 && watcher.is_listed)
    warn("the program took our function out of gc.callbacks, so some collections are missing");
  // A finalizer may have brought us here, and the collection that runs it still needs its end.
  watcher.is_listed = is_on || (position >= 0 && watcher.is_collecting);
  if (position < 0) return !is_on || PyList_Append(watcher.callbacks, watcher.callback) == 0;
  return watcher.is_listed || PySequence_DelItem(watcher.callbacks, position) == 0;
}

}  // namespace probes
