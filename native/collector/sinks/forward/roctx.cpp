// Forwards to ROCTx, the annotation library of AMD's ROCm profilers.

#include "sinks/forward/amd_function.h"
#include "sinks/forward/back_end.h"

namespace collector::forward {
namespace {

class RoctxBackEnd final : public BackEnd {
 public:
  bool push(const Item& task) override {
    const Roctx* roctx = find();
    if (roctx) roctx->push(task.lasting_text());
    return roctx;
  }

  void pop(const Item&) override { find()->pop(); }

  std::optional<uint64_t> start(const Item& span) override {
    const Roctx* roctx = find();
    if (!roctx || !roctx->start || !roctx->stop) return {};
    return roctx->start(span.lasting_text());
  }

  void stop(const Item&, uint64_t range) override { find()->stop(range); }

  bool mark(const Item& marker) override {
    const Roctx* roctx = find();
    if (roctx && roctx->mark) roctx->mark(marker.lasting_text());
    return roctx;
  }

  bool is_bound() const override { return found_; }

  std::string what_is_missing() const override {
    return search_.is_missing() ? "" : "ROCTx is not found (set ROCM_PATH)";
  }

 private:
  // The program may load ROCTx late, so the search is repeated until it succeeds.
  const Roctx* find() {
    if (found_) return found_;
    auto* search = search_.get();
    if (const Roctx* roctx = search ? search() : nullptr) found_ = roctx;
    return found_;
  }

  AmdFunction<decltype(pyittbind_omnitrace_roctx)> search_{"pyittbind_omnitrace_roctx"};
  std::atomic<const Roctx*> found_{nullptr};
};

}  // namespace

std::unique_ptr<BackEnd> make_roctx() { return std::make_unique<RoctxBackEnd>(); }

}  // namespace collector::forward
