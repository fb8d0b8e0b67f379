// PyTorch's layers, forward and backward. A small model calls a module every few microseconds, so
// this part is not in Python. pyittbind/_auto/torch/_layers.py gives it all that it knows of
// PyTorch.
#pragma once

#include "probes.h"
// Python.h, which that includes, must come first.
#include <string>
#include <utility>
#include <vector>

namespace probes::layers {

// Layers and chains are never freed. There is one for each distinct name and path of calls.
struct Layer {
  IttString *name, *backward_name;
  std::string kind;
};

// The layers whose calls are under way, by the innermost. Null is none.
struct Chain {
  const Chain* outer;
  const Layer* layer;
  size_t depth;
};
const Chain* chain_of(const Chain* outer, const Layer* layer);

struct ThreadLayers {
  const Chain* chain = nullptr;
  // Autograd numbers the nodes that a thread makes. Each entry has the first that was made within
  // its chain.
  std::vector<std::pair<uint64_t, const Chain*>> first_nodes;
};
ThreadLayers& this_thread();

// The attributes of the object that `prepare_layers` was given. _layers.py makes it.
/* clang-format off */
#define LAYER_LINKS(X) \
  X(module_call) X(outermost_call) X(engine_call) X(tensor) X(parameter) X(next_number) \
  X(tracing_state) X(has_mode) X(queue_callback) X(describe) X(name) X(plan) X(warn) X(edges) \
  X(register_hook)
/* clang-format on */
#define LINK_FIELD(name) PyObject* name;
inline struct Links {
  LAYER_LINKS(LINK_FIELD)
} links;

inline IttDomain* domain;
inline IttString* class_key;

// In backward.cpp.
void prepare_backward();

// These are functions of the module, which _auto/_probes.pyi describes.
PyObject* prepare(PyObject* module, PyObject* given);
PyObject* want(PyObject* module, PyObject* arguments);
PyObject* add(PyObject* module, PyObject* arguments);
PyObject* forget(PyObject* module, PyObject* address);
PyObject* is_inside(PyObject* module, PyObject* unused);
PyObject* call_module(PyObject* module, PyObject* const* args, Py_ssize_t count, PyObject* names);
PyObject* call_layer(PyObject* module, PyObject* const* args, Py_ssize_t count, PyObject* names);
PyObject* register_hook(PyObject* module, PyObject* const* args, Py_ssize_t count);
PyObject* call_engine(PyObject* module, PyObject* args, PyObject* keywords);

inline bool wants_layers, notes_edges;

}  // namespace probes::layers
