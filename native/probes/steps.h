// Divides a thread's work into steps, from the phases that it goes through.
//
// A step lasts until the next begins, so that it includes the loop's logging and saving. Only the
// next phase tells whether it belongs to a new step. docs/pytorch.md has the rules in words.
//
// Each pass empties the processor's caches, after which these rules would take 1% of a 20 ms step
// in Python. They call Python only for what a plain loop does not ask at every step.
#pragma once

#include "probes.h"
// Python.h, which that includes, must come first.
#include <memory>

namespace probes::steps {

// This is thrown with Python's exception set, which may be that of a signal's handler.
struct PythonError {};

// The attributes of the object that `prepare_steps` was given. _steps.py makes it.
#define STEP_LINKS(X) \
  X(known) X(of_models) X(awaits) X(versions) X(changed) X(before_step) X(after_step) X(finish)
#define STEP_LINK_FIELD(name) PyObject* name;
inline struct Links {
  STEP_LINKS(STEP_LINK_FIELD)
} links;

enum Phase { kNoPhase, kData, kForward, kBackward, kOptimizer };
inline constexpr const char* kPhaseNames[] = {nullptr, "data", "forward", "backward", "optimizer"};

struct Step;

// One thread's steps. A model is a `Layer` of _names.py, and an optimizer a `Known` of
// _known_optimizers.py. A call of Python may enter the loop again, for example from a signal's
// handler that stops the recording. So whoever uses a step shares its ownership.
class Loop {
 public:
  // `loader` is an id.
  void begin_data(PyObject* loader, bool is_first);
  void end_data(PyObject* loader);
  void run_out_of_data();
  void begin_forward(PyObject* model, bool is_training, bool has_gradients);
  void begin_backward(bool accumulates);
  void begin_optimizer(PyObject* optimizer);
  void end_optimizer(PyObject* optimizer);
  // GradScaler calls no optimizer after an overflow, but the step is over all the same.
  void note_skipped_update();
  void pause_phase(bool has_run);
  void resume_optimizer();
  void end_phase();
  // Ends all that is open, when our own record of it cannot be trusted.
  void abandon_step();
  // Ends what is open. The last step ends with its last phase.
  void finish();
  // In a forked child, forgets the parent's steps.
  void start_anew();

  Phase phase = kNoPhase;

 private:
  using Shared = std::shared_ptr<Step>;

  Shared open_step();
  Shared begin(Phase next, bool is_next_step);
  void end_step(bool is_last = false);
  Owned optimizers_of(const Step& step);
  bool may_learn(PyObject* model, bool is_training);
  bool may_be_complete(const Step& step);
  bool follows_training() const;
  bool is_lone_inference(const Step& step);

  Shared step_, previous_;
  size_t count_ = 0;
  // The model that ended the latest inference step which had no data.
  Owned closing_model_;
  unsigned long thread_ = PyThread_get_thread_ident();
};

void prepare_rules();

// In step_loop.cpp. This is the module's `prepare_steps`, which _auto/_probes.pyi describes.
PyObject* prepare(PyObject* module, PyObject* given);

}  // namespace probes::steps
