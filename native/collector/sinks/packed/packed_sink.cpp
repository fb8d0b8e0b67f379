#include "sinks/packed/packed_sink.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/cursor.h"
#include "core/registry.h"
#include "core/spans.h"
#include "core/thread.h"
#include "core/warnings.h"
#include "sinks/packed/packed_file.h"
#include "sinks/process_header.h"

namespace collector {
namespace {

constexpr size_t kMaxRepeatedBegins = 256;

// Writes one stream of the file: a thread's events or, if `thread` is null, the definitions.
class StreamWriter final : public Writer {
 public:
  StreamWriter(std::shared_ptr<PackedFile> file, uint32_t stream, Thread* thread, const Sink* sink)
      : file_(std::move(file)), thread_(thread), sink_(sink) {
    next_.stream = stream;
    next_.tid = thread ? thread->tid : 0;
    // Chunks start small and grow, so that a short-lived thread takes little space.
    next_.size = thread ? packed::kChunkAlignment : 16 * packed::kChunkAlignment;
  }

  ~StreamWriter() override { chunk_.retire(cursor_.time()); }

  bool write(const Event& event) override {
    auto put = [&](const Event& record) {
      return cursor_.put(record) || (next_chunk(record) && cursor_.put(record));
    };
    if (thread_ && thread_->fast_path.cursor != &cursor_) lend_cursor();
    if (!file_->is_stopped() && in_pieces(event, put)) return true;
    if (thread_ && event.kind != Kind::kThreadName) file_->count_dropped();
    return false;
  }

 private:
  // Gives the cursor to the thread's fast path. The thread drops it whenever the epoch advances, so
  // this runs again after the file has stopped or its ring has been switched on. In both cases the
  // rest of the current chunk must stay unused: for a ring, it lacks the opening records.
  void lend_cursor() {
    if (file_->is_stopped() || (file_->is_ring() && !chunk_stands_alone_)) cursor_.exhaust();
    thread_->fast_path.cursor = &cursor_;
    thread_->fast_path.has_forms = file_->version() > packed::kFirstVersion;
  }

  // Returns the records that open each chunk of a ring: the thread's name, and the begins of the
  // open tasks and spans again. A reader needs them once the ring has overwritten the earlier
  // chunks. The result points into `spans`.
  std::vector<Event> opening_records(uint64_t time, std::vector<Span>& spans) const {
    OutputSet ours = thread_->output_of(sink_);
    std::vector<Event> events{thread_->name_event()};
    auto repeat_begin = [&](const auto& task) {
      if (!(thread_->outputs_with_begin(task) & ours)) return;
      Event& event = events.emplace_back(begin_event(task));
      event.fields.began = task.began;
      event.fields.flags |= packed::kCarried;
    };
    const std::vector<Task>& stack = thread_->stack;
    std::for_each(stack.end() - std::min(stack.size(), kMaxRepeatedBegins), stack.end(),
                  repeat_begin);
    spans = oldest_open_spans(kMaxRepeatedBegins);
    std::for_each(spans.begin(), spans.end(), repeat_begin);
    for (Event& event : events) event.time = time;
    return events;
  }

  bool next_chunk(const Event& first) {
    chunk_.retire(cursor_.time());
    cursor_ = {};
    chunk_stands_alone_ = thread_ && file_->is_ring();
    std::vector<Span> spans;
    std::vector<Event> opening;
    if (chunk_stands_alone_) opening = opening_records(first.time, spans);
    size_t needed = sizeof next_ + record_size(first);
    for (const Event& event : opening) needed += record_size(event);
    while (next_.size < std::min<size_t>(needed, kBlockSize)) grow();

    next_.time = first.time;
    chunk_ = file_->allocate(next_, extent_);
    if (!chunk_.header) return false;
    char* start = reinterpret_cast<char*>(chunk_.header);
    cursor_ = Cursor(start + sizeof next_, start + next_.size, first.time);
    for (const Event& event : opening) cursor_.put(event);
    ++next_.sequence;
    grow();
    return true;
  }

  void grow() { next_.size = std::min(4 * next_.size, kBlockSize); }

  std::shared_ptr<PackedFile> file_;
  Thread* thread_;
  const Sink* sink_;
  packed::ChunkHeader next_{};
  PackedFile::Extent extent_;
  PackedFile::Chunk chunk_;
  Cursor cursor_;
  // The current chunk began with the opening records, so it can be read without the earlier ones.
  bool chunk_stands_alone_ = false;
};

class PackedSink final : public FileSink {
 public:
  explicit PackedSink(const Settings& settings) : settings_(settings) {}

  std::unique_ptr<Writer> open(uint32_t) override {
    if (!std::exchange(tried_, true)) create_file();
    return file_ ? std::make_unique<StreamWriter>(file_, ++streams_, &current_thread(), this)
                 : nullptr;
  }

  void define(const Event& definition) override {
    if (definitions_) definitions_->write(definition);
  }

  void note(const std::string& message) override {
    // The warning must reach the report even if no event ever follows.
    if (!std::exchange(tried_, true)) create_file();
    if (file_) file_->note(message);
  }

  void cut(const std::string& name, uint64_t time) override {
    cut_ = {name, time};
    if (file_) write_cut();
  }

  void set_ring(uint64_t period_ns) override {
    settings_.ring_ns = period_ns;
    if (file_) file_->set_ring(period_ns);
  }

  void set_rank(int32_t rank) override {
    if (file_) file_->set_rank(rank);
  }

  void end(Ending ending) override {
    if (file_) ending == Ending::kForked ? file_->abandon() : file_->finish();
    if (ending != Ending::kStopped) return;
    tried_ = true;
    definitions_.reset();
    if (file_) file_->close();
    file_.reset();
  }

 private:
  void create_file() {
    if (!(file_ = PackedFile::create(settings_))) return;
    definitions_.emplace(file_, packed::kDefinitionStream, nullptr, this);
    replay_definitions([&](const Event& definition) { define(definition); });
    if (cut_) write_cut();
  }

  void write_cut() {
    Event event(Kind::kCut);
    set_data_or_warn(event, cut_->first);
    event.time = cut_->second;
    define(event);
    file_->restart_autocut();
  }

  Settings settings_;
  bool tried_ = false;
  std::shared_ptr<PackedFile> file_;
  std::optional<StreamWriter> definitions_;
  uint32_t streams_ = 0;
  std::optional<std::pair<std::string, uint64_t>> cut_;
};

}  // namespace

std::shared_ptr<FileSink> make_packed_sink(const Settings& settings) {
  return std::make_shared<PackedSink>(settings);
}

}  // namespace collector
