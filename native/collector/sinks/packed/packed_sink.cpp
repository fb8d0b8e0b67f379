#include "sinks/packed/packed_sink.h"

#include <optional>
#include <utility>

#include "base/lock.h"
#include "core/warnings.h"
#include "sinks/packed/stream_writer.h"

namespace collector {
namespace {

struct Cut {
  std::string name;
  uint64_t time;
};

// Any thread may write a cut, so their stream needs a mutex.
class CutStream {
 public:
  explicit CutStream(std::shared_ptr<PackedFile> file)
      : writer_(std::move(file), packed::kDefinitionStream, nullptr, nullptr) {}

  void write(const Cut& cut) {
    Event event(Kind::kCut);
    set_data_or_warn(event, cut.name);
    event.time = cut.time;
    std::lock_guard guard(mutex_);
    writer_.write(event);
  }

 private:
  std::mutex mutex_;
  StreamWriter writer_;
};

class PackedSink final : public FileSink {
 public:
  explicit PackedSink(const Settings& settings) : settings_(settings) {}

  std::unique_ptr<Writer> open(uint32_t) override {
    if (!std::exchange(begun_, true)) begin();
    return file_ ? std::make_unique<StreamWriter>(file_, ++streams_, &current_thread(), this)
                 : nullptr;
  }

  void note(const std::string& message) override {
    if (!std::exchange(begun_, true)) begin();
    afterwards([message](PackedFile& file) { file.note(message); });
  }

  void cut(const std::string& name, uint64_t time) override {
    if (!begun_) early_cut_ = Cut{name, time};
    afterwards([cuts = cuts_, cut = Cut{name, time}](PackedFile& file) {
      cuts->write(cut);
      file.restart_autocut();
    });
  }

  void create_for_others() override {
    if (!std::exchange(begun_, true)) begin();
  }

  void set_ring(uint64_t period_ns) override {
    settings_.ring_ns = period_ns;
    afterwards([period_ns](PackedFile& file) { file.set_ring(period_ns); });
  }

  void set_rank(int32_t rank) override {
    afterwards([rank](PackedFile& file) { file.set_rank(rank); });
  }

  void end(Ending ending) override {
    if (ending == Ending::kForked) return file_ ? file_->abandon() : void();
    // The work holds on to the cuts, because letting go of them unmaps their chunk.
    afterwards([ending, cuts = cuts_](PackedFile& file) {
      file.finish();
      if (ending == Ending::kStopped) file.close();
    });
    if (ending != Ending::kStopped) return;
    begun_ = true;
    cuts_.reset();
    file_.reset();
  }

 private:
  void begin() {
    file_ = std::make_shared<PackedFile>(settings_);
    cuts_ = std::make_shared<CutStream>(file_);
    if (early_cut_) cut(early_cut_->name, early_cut_->time);
  }

  template <class Work>
  void afterwards(Work work) {
    if (file_) Lock::afterwards([file = file_, work] { work(*file); });
  }

  Settings settings_;
  bool begun_ = false;
  std::shared_ptr<PackedFile> file_;
  std::shared_ptr<CutStream> cuts_;
  uint32_t streams_ = 0;
  std::optional<Cut> early_cut_;
};

}  // namespace

std::shared_ptr<FileSink> make_packed_sink(const Settings& settings) {
  return std::make_shared<PackedSink>(settings);
}

}  // namespace collector
