#include "steps.h"
// Python.h, which that includes, must come first.
#include <iterator>
#include <utility>

namespace probes::steps {
namespace {

IttDomain* domain;
IttString *step_name, *first_key, *phase_names[std::size(kPhaseNames)];
PyObject *parameters_attribute, *heard_attribute;

Owned checked(PyObject* result) { return result ? Owned(result) : throw PythonError(); }
bool checked(int result) { return result >= 0 ? result : throw PythonError(); }
bool is_true(const Owned& value) { return checked(PyObject_IsTrue(value.get())); }
Owned new_set() { return checked(PySet_New(nullptr)); }
bool holds(const Owned& items, PyObject* item) {
  return checked(PySequence_Contains(items.get(), item));
}
void add(const Owned& set, PyObject* item) { checked(PySet_Add(set.get(), item)); }

template <class... Arguments>
Owned call(PyObject* function, const char* format, Arguments... arguments) {
  return checked(PyObject_CallFunction(function, format, arguments...));
}

// The place of the open step on the thread's stack of tasks, from 1, or 0 if it is not there.
uint32_t place_of_step() { return step_calls.tie(domain, false); }
void end_task() { collector.leave(domain, 0); }

// The collector estimates the time, to within a microsecond or two. So an end at a time that we
// have read keeps this distance from its records before and after, or tasks would not nest.
void end_task_after(uint64_t past_ns) {
  constexpr uint64_t kDistanceNs = 5000;
  if (read_clock() - past_ns < 2 * kDistanceNs) return end_task();
  itt->task_end_ex(domain, nullptr, past_ns + kDistanceNs);
}

}  // namespace

struct Step {
  bool has_models() const { return PyDict_GET_SIZE(models.get()); }
  bool has_loaders() const { return PySet_GET_SIZE(loaders.get()); }
  bool has_optimizers() const { return PySet_GET_SIZE(optimizers.get()); }
  bool is_real() const { return has_models() || has_backward || has_optimizers(); }
  bool is_inference() const {
    return has_models() && !(is_learning || has_backward || has_optimizers());
  }
  void note_update() { is_trained = is_updated = true, is_accumulating = false; }

  // Whether one of its models has an optimizer that is yet to step, as in a GAN.
  bool awaits_optimizer() const {
    if (!has_optimizers() || PyDict_Size(links.known) <= PySet_GET_SIZE(optimizers.get()))
      return false;
    return is_true(call(links.awaits, "OOi", models.get(), optimizers.get(), has_repeat));
  }

  // Whether this call of a model begins the next step.
  bool is_over(PyObject* model, bool learns) const {
    const bool is_repeat = holds(models, model);
    if (!is_trained) return is_inference() && is_repeat && !(learns && has_loaders());
    if (awaits_optimizer() || (has_loaders() && !is_repeat)) return false;
    // A call that does not learn still belongs to this step, unless the step began with the like.
    return learns || model == first_without_learning || holds(checked_models, model);
  }

  size_t number = 0;
  uint32_t place = 0;
  uint64_t last_ns = 0;
  // The loaders that have given it a batch.
  const Owned loaders = new_set();
  // For each model that has run: whether a backward pass was to follow its first call.
  const Owned models = checked(PyDict_New());
  // `models` keeps these alive. The first is the model that began the step, if it did not learn.
  PyObject *first_without_learning = nullptr, *last_model = nullptr;
  bool is_learning = false, has_backward = false, has_training_mode = false;
  // A backward pass has left gradients for an optimizer, which has yet to step.
  bool is_accumulating = false;
  const Owned optimizers = new_set();
  // An optimizer has stepped twice.
  bool has_repeat = false;
  // The weights have been updated at all, and since the latest pass that learns.
  bool is_trained = false, is_updated = false;
  // The models that have run without learning since the update, as for an accuracy.
  const Owned checked_models = new_set();
  // The versions of the unheard optimizers' weights, from a backward pass to the next phase.
  Owned versions;
};

void Loop::begin_data(PyObject* loader, bool is_first) {
  bool is_next = false;
  if (const Shared step = open_step(); step && step->is_real()) {
    const bool is_midway =
        step->is_learning && !step->has_backward && !holds(step->loaders, loader);
    is_next = step->is_trained || !(step->is_accumulating || is_midway);
  }
  begin(kData, is_next);
  if (is_first) collector.describe(domain, first_key, nullptr, 1);
}

void Loop::end_data(PyObject* loader) {
  end_phase();
  if (const Shared step = step_) add(step->loaders, loader);
}

void Loop::run_out_of_data() {
  pause_phase(false);
  if (!step_) return;
  // The optimizer may yet step, but the next batch is another epoch's.
  step_->is_accumulating = false;
  if (!step_->is_real()) end_step();
}

void Loop::begin_forward(PyObject* model, bool is_training, bool has_gradients) {
  Shared step = open_step();
  const bool learns = has_gradients && may_learn(model, is_training);
  step = begin(kForward, step && step->is_over(model, learns));
  const bool is_first = !step->has_models();
  if (!PyDict_SetDefault(step->models.get(), model, learns ? Py_True : Py_False))
    throw PythonError();
  if (is_first && !learns) step->first_without_learning = model;
  step->last_model = model;
  if (learns) {
    step->is_learning = true, step->is_updated = false;
    step->has_training_mode |= is_training;
  } else if (step->is_updated) {
    add(step->checked_models, model);
  }
}

void Loop::begin_backward(bool accumulates) {
  Shared step = open_step();
  step = begin(kBackward,
               step && step->has_optimizers() && step->is_updated && !step->awaits_optimizer());
  step->has_backward = true, step->is_updated = false;
  const Owned own = optimizers_of(*step);
  // With none, the program updates its weights itself, or wants only the gradients.
  if (!PyList_GET_SIZE(own.get())) return step->note_update();
  if (!accumulates) return;
  step->is_accumulating = step->is_learning || !step->has_models();
  for (Py_ssize_t at = 0; at < PyList_GET_SIZE(own.get()); ++at) {
    if (is_true(checked(PyObject_GetAttr(PyList_GET_ITEM(own.get(), at), heard_attribute))))
      continue;
    step->versions = call(links.versions, "O", own.get());
    break;
  }
}

void Loop::begin_optimizer(PyObject* optimizer) {
  const Shared step = open_step();
  begin(kOptimizer, step && step->is_updated && holds(step->optimizers, optimizer));
}

void Loop::end_optimizer(PyObject* optimizer) {
  if (const Shared step = step_) {
    step->has_repeat |= holds(step->optimizers, optimizer);
    add(step->optimizers, optimizer);
    step->note_update();
  }
  end_phase();
}

void Loop::note_skipped_update() {
  if (step_ && step_->is_accumulating) step_->note_update();
}

void Loop::pause_phase(bool has_run) {
  if (std::exchange(phase, kNoPhase)) has_run ? end_task() : step_calls.withdraw(domain);
}

void Loop::resume_optimizer() {
  open_step();
  begin(kOptimizer, false);
}

void Loop::end_phase() {
  const Phase ended = std::exchange(phase, kNoPhase);
  if (!ended) return;  // The recording has stopped meanwhile.
  end_task();
  const Shared step = step_;
  if (!step || ended == kData) return;
  step->last_ns = read_clock();
  // What follows may be a server's wait for its next request.
  if (step->last_model == closing_model_.get() && is_lone_inference(*step)) return end_step();
  // A step must not outlast a task of the program's around it. That task's next call would lie
  // within this step, and so on ever deeper.
  if (step->place > 1 && may_be_complete(*step) && step_calls.tie(domain, true) < step->place)
    end_step();
}

void Loop::abandon_step() {
  phase = kNoPhase;
  while (place_of_step()) end_task();
  end_step();
}

void Loop::finish() {
  if (thread_ != PyThread_get_thread_ident()) return;
  end_phase();
  end_step(true);
  call(links.finish, "n", count_);
  count_ = 0, previous_ = nullptr;
}

void Loop::start_anew() {
  // The parent's tasks are still on the stack here, though nothing of them will be recorded.
  while (place_of_step()) end_task();
  *this = Loop();
}

Loop::Shared Loop::open_step() {
  // It may have ended with a task around it.
  if (step_ && step_->place > 1 && !place_of_step()) end_step();
  const Shared step = step_;
  if (!step || !step->versions) return step;
  const Owned before = std::move(step->versions);
  const Owned changed = call(links.changed, "O", before.get());
  for (Py_ssize_t at = 0; at < PyList_GET_SIZE(changed.get()); ++at) {
    add(step->optimizers, PyList_GET_ITEM(changed.get(), at));
    step->note_update();
  }
  return step;
}

Loop::Shared Loop::begin(Phase next, bool is_next_step) {
  if (is_next_step) end_step();
  Shared step = step_;
  if (!step) {
    call(links.before_step, "n", count_);
    step_ = step = std::make_shared<Step>();
    step->number = count_;
    collector.enter(domain, step_name, 0, {});
    collector.describe(domain, step_name, nullptr, count_);
    step->place = place_of_step();
  }
  collector.enter(domain, phase_names[next], 0, {});
  phase = next;
  return step;
}

void Loop::end_step(bool is_last) {
  const Shared step = std::move(step_);
  if (!step) return;
  const bool is_lone = is_lone_inference(*step);
  if (step->is_real()) {
    const bool has_ended = step->last_ns && (is_last || (is_lone && !closing_model_));
    has_ended ? end_task_after(step->last_ns) : end_task();
    ++count_;
    previous_ = step;
    closing_model_.reset(is_lone ? Py_NewRef(step->last_model) : nullptr);
  } else {
    step_calls.withdraw(domain);
  }
  call(links.after_step, "ni", step->number, step->is_real());
}

// Returns a list.
Owned Loop::optimizers_of(const Step& step) {
  Owned known = checked(PyDict_Values(links.known));
  // This is the usual case, and also finds an optimizer whose weights are in no model.
  if (const Shared last = previous_;
      last && checked(PyObject_RichCompareBool(last->models.get(), step.models.get(), Py_EQ))) {
    Owned same = checked(PyList_New(0));
    for (Py_ssize_t at = 0; at < PyList_GET_SIZE(known.get()); ++at) {
      PyObject* one = PyList_GET_ITEM(known.get(), at);
      if (holds(last->optimizers, one)) checked(PyList_Append(same.get(), one));
    }
    if (PyList_GET_SIZE(same.get())) return same;
  }
  return step.has_models() ? call(links.of_models, "O", step.models.get()) : std::move(known);
}

// Whether a backward pass is likely to follow a call of this model with gradients on.
bool Loop::may_learn(PyObject* model, bool is_training) {
  const Shared last = step_ && step_->has_backward ? step_ : previous_;
  if (!is_true(checked(PyObject_GetAttr(model, parameters_attribute)))) return false;
  // Some programs train in `eval()` mode, and others validate without `no_grad`.
  if (last && last->has_backward) return is_training || !last->has_training_mode;
  return (is_training || !count_) && is_true(call(links.of_models, "([O])", model));
}

bool Loop::may_be_complete(const Step& step) {
  return step.is_trained ? !step.awaits_optimizer() : step.is_inference() && !follows_training();
}

bool Loop::follows_training() const { return previous_ && previous_->has_backward; }

// Whether it has no loader, and is no part of training.
bool Loop::is_lone_inference(const Step& step) {
  if (!step.is_inference() || step.has_loaders() || follows_training()) return false;
  return !is_true(call(links.of_models, "O", step.models.get()));
}

void prepare_rules() {
  domain = itt->domain_create("torch.step");
  step_name = itt->string_handle_create("step");
  first_key = itt->string_handle_create("first");
  for (size_t at = kData; at < std::size(kPhaseNames); ++at)
    phase_names[at] = itt->string_handle_create(kPhaseNames[at]);
  parameters_attribute = checked(PyUnicode_InternFromString("parameters")).release();
  heard_attribute = checked(PyUnicode_InternFromString("is_heard")).release();
}

}  // namespace probes::steps
