// Records each call of a module as a task.
#include "layers.h"
// Python.h, which that includes, must come first.
#include <map>
#include <mutex>
#include <unordered_map>

namespace probes::layers {
namespace {

// A graph may span half this many begins and ends of layers.
constexpr size_t kMostFirstNodes = 1 << 18;

struct Named {
  const Layer* layer;
  // The module itself or, for a wrapper such as DDP, the one inside.
  const void* inner;
};

struct Tables {
  // With a GIL this is never contended. No Python runs while it is held.
  std::mutex mutex;
  std::map<std::pair<IttString*, std::string>, Layer> layers;
  std::map<std::pair<const Chain*, const Layer*>, Chain> chains;
  std::unordered_map<const void*, Named> modules;
};
// It is never destroyed, since modules are still freed at exit.
Tables* tables;

bool wants_steps;
IttString* shapes_key;
PyObject* shape_attribute;

// The innermost module whose call is under way on this thread. These are only compared, since a
// switch of greenlets may leave them behind.
struct Caller {
  const void *module, *inner;
};
thread_local Caller caller;

Named find(PyObject* module) {
  std::lock_guard lock(tables->mutex);
  auto found = tables->modules.find(module);
  return found == tables->modules.end() ? Named{} : found->second;
}

bool returns_true(PyObject* function) {
  const Owned result(PyObject_CallNoArgs(function));
  if (!result) PyErr_Clear();
  return !result || (result.get() != Py_None && result.get() != Py_False);
}

bool append_shape(PyObject* tensor, PyObject* keyword, std::string& text) {
  const Owned shape(PyObject_GetAttr(tensor, shape_attribute));
  const char* key = shape && keyword ? PyUnicode_AsUTF8(keyword) : "";
  if (!shape || !key || !PyTuple_Check(shape.get())) return PyErr_Clear(), false;
  text.append(text.empty() ? "" : ", ").append(key).append(keyword ? "=[" : "[");
  for (Py_ssize_t axis = 0; axis < PyTuple_GET_SIZE(shape.get()); ++axis) {
    PyObject* size = PyTuple_GET_ITEM(shape.get(), axis);
    if (!PyLong_CheckExact(size)) return false;
    text.append(axis ? ", " : "").append(std::to_string(PyLong_AsLongLong(size)));
  }
  return text += ']', true;
}

// Returns false for all but plain tensors and simple values. Python's `describe` then takes over.
bool plain_shapes(PyObject* const* args, Py_ssize_t count, PyObject* names, std::string& text) {
  if (returns_true(links.tracing_state) || returns_true(links.has_mode)) return false;
  for (Py_ssize_t at = 1; at < count + (names ? PyTuple_GET_SIZE(names) : 0); ++at) {
    PyObject *value = args[at], *type = reinterpret_cast<PyObject*>(Py_TYPE(value));
    if (type == links.tensor || type == links.parameter) {
      PyObject* keyword = at < count ? nullptr : PyTuple_GET_ITEM(names, at - count);
      if (!append_shape(value, keyword, text)) return false;
    } else if (value != Py_None && !PyLong_Check(value) && !PyFloat_Check(value)) {
      return false;
    }
  }
  return true;
}

// Returns whether the call is to be recorded, or -1 with the exception of a signal's handler.
int look_at(PyObject* const* args, Py_ssize_t count, PyObject* names, std::string& shapes,
            Named& named) {
  if (!plain_shapes(args, count, names, shapes)) {
    const Owned text(PyObject_Vectorcall(links.describe, args, count, names));
    if (!text || !PyBytes_Check(text.get())) return text ? 0 : -1;
    shapes = PyBytes_AS_STRING(text.get());
  }
  if (!(named = find(args[0])).layer) {
    if (!Owned(PyObject_CallFunction(links.name, "On", args[0],
                                     reinterpret_cast<Py_ssize_t>(caller.module))))
      return -1;
    named = find(args[0]);
  }
  // A wrapper has the task for the module inside it.
  return named.layer && !(caller.inner == named.inner && caller.module != args[0]);
}

// Notes that the thread's next nodes are made within `chain`.
void change_chain(ThreadLayers& thread, const Chain* chain) {
  thread.chain = chain;
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  if (const Owned number{PyObject_CallNoArgs(links.next_number)}) {
    auto& nodes = thread.first_nodes;
    const uint64_t first = PyLong_AsUnsignedLongLong(number.get());
    if (!nodes.empty() && nodes.back().first == first) nodes.pop_back();
    if (nodes.size() == kMostFirstNodes) nodes.erase(nodes.begin(), nodes.end() - nodes.size() / 2);
    nodes.emplace_back(first, chain);
  }
  PyErr_Restore(type, value, traceback);
}

PyObject* call_as(Caller inner, PyObject* const* args, Py_ssize_t count, PyObject* names) {
  const Caller outer = std::exchange(caller, inner);
  PyObject* result = PyObject_Vectorcall(links.module_call, args, count, names);
  caller = outer;
  return result;
}

}  // namespace

ThreadLayers& this_thread() {
  thread_local ThreadLayers thread;
  return thread;
}

const Chain* chain_of(const Chain* outer, const Layer* layer) {
  std::lock_guard lock(tables->mutex);
  const Chain chain{outer, layer, outer ? outer->depth + 1 : 1};
  return &tables->chains.try_emplace({outer, layer}, chain).first->second;
}

PyObject* call_module(PyObject* module, PyObject* const* args, Py_ssize_t count, PyObject* names) {
  if (wants_steps && !caller.module) {
    return PyObject_Vectorcall(links.outermost_call, args, count, names);
  }
  if (wants_layers) return call_layer(module, args, count, names);
  return PyObject_Vectorcall(links.module_call, args, count, names);
}

PyObject* call_layer(PyObject*, PyObject* const* args, Py_ssize_t count, PyObject* names) {
  if (!count) return PyObject_Vectorcall(links.module_call, args, count, names);
  if (!wants_layers) return call_as({args[0], args[0]}, args, count, names);
  std::string shapes;
  Named named;
  const int is_recorded = look_at(args, count, names, shapes, named);
  if (is_recorded < 0) return nullptr;
  if (!is_recorded) return call_as(caller, args, count, names);

  ThreadLayers& thread = this_thread();
  const Chain* outer = thread.chain;
  change_chain(thread, chain_of(outer, named.layer));
  collector.enter(domain, named.layer->name, 0, {});
  collector.describe(domain, class_key, named.layer->kind.c_str(), 0);
  collector.describe(domain, shapes_key, shapes.c_str(), 0);
  PyObject* result = call_as({args[0], named.inner}, args, count, names);
  collector.leave(domain, 0);
  change_chain(thread, outer);
  return result;
}

PyObject* prepare(PyObject*, PyObject* given) {
#define TAKE_LINK(name) \
  if (!(links.name = PyObject_GetAttrString(given, #name))) return nullptr;
  LAYER_LINKS(TAKE_LINK)
  if (!tables) tables = new Tables;
  domain = itt->domain_create("torch.module");
  class_key = itt->string_handle_create("class");
  shapes_key = itt->string_handle_create("shapes");
  prepare_backward();
  return (shape_attribute = PyUnicode_InternFromString("shape")) ? Py_NewRef(Py_None) : nullptr;
}

PyObject* want(PyObject*, PyObject* arguments) {
  int steps, layers, edges;
  if (!PyArg_ParseTuple(arguments, "ppp", &steps, &layers, &edges)) return nullptr;
  wants_steps = steps, wants_layers = layers, notes_edges = edges;
  Py_RETURN_NONE;
}

PyObject* add(PyObject*, PyObject* arguments) {
  PyObject *module, *inner;
  const char *name, *kind;
  if (!PyArg_ParseTuple(arguments, "OOyy", &module, &inner, &name, &kind)) return nullptr;
  const Layer layer{itt->string_handle_create(name),
                    itt->string_handle_create((std::string(name) + " backward").c_str()), kind};
  std::lock_guard lock(tables->mutex);
  const Layer& kept = tables->layers.try_emplace({layer.name, kind}, layer).first->second;
  tables->modules[module] = {&kept, inner};
  Py_RETURN_NONE;
}

PyObject* forget(PyObject*, PyObject* address) {
  const void* module = PyLong_AsVoidPtr(address);
  if (!module) return nullptr;
  std::lock_guard lock(tables->mutex);
  tables->modules.erase(module);
  Py_RETURN_NONE;
}

PyObject* is_inside(PyObject*, PyObject*) { return PyBool_FromLong(caller.module != nullptr); }

}  // namespace probes::layers
