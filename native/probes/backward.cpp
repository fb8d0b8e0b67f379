// Records, within a backward pass, the layers whose forward calls made its nodes.
//
// Nothing is attached to a tensor or to a module, so in-place operators work as they do untraced. A
// node's number tells which layer made it, and the nodes get hooks only for the length of the pass.
#include "layers.h"
// Python.h, which that includes, must come first.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <queue>
#include <unordered_map>

namespace probes::layers {
namespace {

// PyTorch frees the nodes that Python has seen by recursion, which a longer graph could overflow.
constexpr size_t kLongestGraph = 4000;

IttDomain* operators;
PyObject *sources_attribute, *number_method, *register_method;

struct Pass {
  std::atomic<bool> has_started{false};
  std::atomic<uint64_t> ended_at{0};
};

// A pass that has tasks open on this thread. A GPU's nodes run on a thread of autograd's own.
struct OpenPass {
  std::shared_ptr<Pass> pass;
  const Chain* chain;
};
thread_local std::vector<OpenPass> open_passes;

struct Hook {
  std::shared_ptr<Pass> pass;
  const Chain* chain;
};

// `at` is the time of the ends, or 0 for now.
void change(const Chain* from, const Chain* to, uint64_t at = 0) {
  if (from == to) return;
  if (from && (!to || from->depth >= to->depth)) {
    at ? itt->task_end_ex(domain, nullptr, at) : collector.leave(domain, 0);
    return change(from->outer, to, at);
  }
  change(from, to->outer, at);
  collector.enter(domain, to->layer->backward_name, 0, {});
  collector.describe(domain, class_key, to->layer->kind.c_str(), 0);
}

void close_innermost() {
  change(open_passes.back().chain, nullptr, open_passes.back().pass->ended_at);
  open_passes.pop_back();
}

void end(Pass& pass) {
  if (!open_passes.empty() && open_passes.back().pass.get() == &pass) close_innermost();
  if (!pass.ended_at) pass.ended_at = read_clock();
}

Hook& hook_in(PyObject* capsule) {
  return *static_cast<Hook*>(PyCapsule_GetPointer(capsule, nullptr));
}

PyObject* on_end(PyObject* capsule, PyObject*) {
  return end(*hook_in(capsule).pass), Py_NewRef(Py_None);
}

// PyTorch calls this inside an operator that belongs under the layer's task. So the operator is
// withdrawn, and begun again once the layers have changed.
PyObject* on_node(PyObject* capsule, PyObject*) {
  static PyMethodDef ending{"end", on_end, METH_NOARGS, nullptr};
  const Hook& hook = hook_in(capsule);
  if (hook.pass->ended_at) Py_RETURN_NONE;
  if (!hook.pass->has_started.exchange(true)) {
    // This runs before the callback in which DDP waits for the other ranks.
    const Owned callback(PyCFunction_New(&ending, capsule));
    if (!callback || !Owned(PyObject_CallOneArg(links.queue_callback, callback.get())))
      PyErr_Clear();
  }
  const bool is_open = !open_passes.empty() && open_passes.back().pass == hook.pass;
  if (hook.chain == (is_open ? open_passes.back().chain : nullptr)) Py_RETURN_NONE;

  const IttString* enclosing =
      step_calls.innermost(operators, "autograd::engine::evaluate_function");
  if (enclosing) step_calls.withdraw(operators);
  // A pass that ended on another thread could not end its tasks on this one.
  while (!open_passes.empty() && open_passes.back().pass->ended_at) close_innermost();
  if (open_passes.empty() || open_passes.back().pass != hook.pass) {
    open_passes.push_back({hook.pass, nullptr});
  }
  change(std::exchange(open_passes.back().chain, hook.chain), hook.chain);
  if (enclosing) collector.enter(operators, const_cast<IttString*>(enclosing), 0, {});
  if (notes_edges) {
    const auto now = static_cast<unsigned long long>(itt->get_timestamp());
    const Owned edge(Py_BuildValue("lKO", syscall(SYS_gettid), now, Py_True));
    if (!edge || PyList_Append(links.edges, edge.get()) < 0) PyErr_Clear();
  }
  Py_RETURN_NONE;
}

Owned make_hook(const Hook& hook) {
  static PyMethodDef reaching{"reach", on_node, METH_O, nullptr};
  const Owned capsule(
      PyCapsule_New(new Hook(hook), nullptr, [](PyObject* self) { delete &hook_in(self); }));
  return Owned(capsule ? PyCFunction_New(&reaching, capsule.get()) : nullptr);
}

const Chain* maker_of(uint64_t number) {
  const auto& nodes = this_thread().first_nodes;
  auto after = std::partition_point(nodes.begin(), nodes.end(),
                                    [&](auto& one) { return one.first <= number; });
  return after == nodes.begin() ? nullptr : after[-1].second;
}

// A pass inside a forward call, as for a gradient penalty, has that call around it already.
const Chain* without(const Chain* chain, const Chain* outer) {
  if (!chain || !outer) return chain;
  if (chain == outer) return nullptr;
  return chain_of(without(chain->outer, outer), chain->layer);
}

// A hook, and the node's dict that holds it.
struct Added {
  Owned hooks, hook;
};

struct Node {
  Owned object;
  uint64_t number;
  size_t length = 0;
  // The node that hands it a gradient last.
  const Node* user = nullptr;
};

class Graph {
 public:
  // Lists the nodes in the order in which they run, without those that accumulate gradients, which
  // outlive the graph. Returns false if it is too long, or with an exception set.
  bool walk(PyObject* roots) {
    for (Py_ssize_t at = 0; at < PyList_GET_SIZE(roots); ++at)
      if (!reach(PyList_GET_ITEM(roots, at), nullptr)) return false;
    // A node's sources have lower numbers, so its length is known by the time of its turn.
    while (!queue_.empty()) {
      Node& node = *queue_.top().second;
      queue_.pop();
      if (node.length > kLongestGraph) return false;
      const Owned sources(PyObject_GetAttr(node.object.get(), sources_attribute));
      if (!sources || !PyTuple_Check(sources.get())) return false;
      if (PyTuple_GET_SIZE(sources.get())) order.push_back(&node);
      for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(sources.get()); ++at) {
        PyObject* source = PyTuple_GetItem(PyTuple_GET_ITEM(sources.get(), at), 0);
        if (!source || !reach(source, &node)) return false;
      }
    }
    return true;
  }

  std::vector<const Node*> order;

 private:
  bool reach(PyObject* object, const Node* user) {
    if (object == Py_None) return true;
    auto [entry, is_new] = nodes_.try_emplace(object);
    Node& node = entry->second;
    if (is_new) {
      node.object.reset(Py_NewRef(object));
      const Owned number(PyObject_CallMethodNoArgs(object, number_method));
      if (!number) return false;
      node.number = PyLong_AsUnsignedLongLong(number.get());
      if (node.number != UINT64_MAX) queue_.emplace(node.number, &node);
    }
    node.length = std::max(node.length, user ? user->length + 1 : 1);
    node.user = user;
    return !PyErr_Occurred();
  }

  std::unordered_map<PyObject*, Node> nodes_;
  std::priority_queue<std::pair<uint64_t, Node*>> queue_;
};

// Returns false with an exception set.
bool warn_of(const char* reason) {
  return Owned(PyObject_CallFunction(links.warn, "s", reason)) != nullptr;
}

// `plan` is what `_plan` in _layers.py returns. Returns false with an exception set.
bool add_hooks(PyObject* plan, const std::shared_ptr<Pass>& pass, std::vector<Added>& added) {
  PyObject* roots;
  int runs_every_node;
  unsigned long long foreign_from, foreign_to;
  if (!PyArg_ParseTuple(plan, "O!pKK", &PyList_Type, &roots, &runs_every_node, &foreign_from,
                        &foreign_to))
    return false;
  Graph graph;
  if (!graph.walk(roots)) {
    if (!PyErr_Occurred()) return warn_of("their graphs are over 4,000 operators long");
    return PyErr_Clear(), warn_of("their graphs cannot be read");
  }
  auto is_foreign = [&](const Node* one) {
    return one->number >= foreign_from && one->number < foreign_to;
  };
  if (std::any_of(graph.order.begin(), graph.order.end(), is_foreign)) {
    return warn_of("layers ran on several threads");
  }
  const Node* previous = nullptr;
  const Chain* previous_chain = nullptr;
  for (const Node* node : graph.order) {
    const Chain* chain = without(maker_of(node->number), this_thread().chain);
    const bool goes_on = previous && node->user == previous && chain == previous_chain;
    previous = node, previous_chain = chain;
    if (goes_on && runs_every_node) continue;
    Owned hook = make_hook({pass, chain});
    if (!hook) return false;
    Owned hooks(PyObject_CallMethodOneArg(node->object.get(), register_method, hook.get()));
    if (!hooks) return false;
    added.push_back({std::move(hooks), std::move(hook)});
  }
  return true;
}

void remove_hooks(const std::vector<Added>& added) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  for (const Added& one : added)
    if (PyObject_DelItem(one.hooks.get(), one.hook.get()) < 0) PyErr_Clear();
  PyErr_Restore(type, value, traceback);
}

}  // namespace

void prepare_backward() {
  operators = itt->domain_create("PyTorch");
  sources_attribute = PyUnicode_InternFromString("next_functions");
  number_method = PyUnicode_InternFromString("_sequence_nr");
  register_method = PyUnicode_InternFromString("register_prehook");
}

// PyTorch's own would take a number from the counter that also numbers the hooks in a pickle.
PyObject* register_hook(PyObject*, PyObject* const* args, Py_ssize_t count) {
  if (count != 2 || !PyCFunction_Check(args[1]) || PyCFunction_GET_FUNCTION(args[1]) != on_node) {
    return PyObject_Vectorcall(links.register_hook, args, count, nullptr);
  }
  const Owned hooks(args[0] == Py_None ? PyODict_New() : Py_NewRef(args[0]));
  if (!hooks || PyObject_SetItem(hooks.get(), args[1], args[1]) < 0) return nullptr;
  // The dict takes the place of the handle.
  return PyTuple_Pack(2, hooks.get(), hooks.get());
}

PyObject* call_engine(PyObject*, PyObject* args, PyObject* keywords) {
  const Owned plan(wants_layers ? PyObject_Call(links.plan, args, keywords) : Py_NewRef(Py_None));
  if (!plan) return nullptr;
  if (plan.get() == Py_None) return PyObject_Call(links.engine_call, args, keywords);
  const auto pass = std::make_shared<Pass>();
  std::vector<Added> added;
  const bool is_ready = add_hooks(plan.get(), pass, added);
  PyObject* result = is_ready ? PyObject_Call(links.engine_call, args, keywords) : nullptr;
  end(*pass);
  remove_hooks(added);
  return result;
}

}  // namespace probes::layers
