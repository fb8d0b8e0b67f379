#include "sinks/queue_sink.h"

#include <cstring>

#include "base/lock.h"
#include "core/cursor.h"
#include "sinks/process_header.h"

namespace collector {
namespace {

// Large metadata can fill a queue too. The queue holds this many bytes of data for each event of
// its capacity, and the last event that it takes may pass that limit.
constexpr uint64_t kBytesPerEvent = 256;
constexpr size_t kMaxChunkSize = kBlockSize / 2;

class QueueSink final : public Queue {
 public:
  explicit QueueSink(uint64_t capacity) : capacity_(capacity) {
    // The subscriber may be of release 0.1.0, which reads no later version.
    packed::FileHeader header = describe_process(packed::kFirstVersion);
    filling_.assign(reinterpret_cast<const char*>(&header), sizeof header);
  }

  std::unique_ptr<Writer> open(uint32_t tid) override {
    return std::make_unique<QueueWriter>(*this, ++streams_, tid);
  }

  void end(Ending ending) override { closed_ |= ending == Ending::kStopped; }

  bool drain(QueuedBytes& batch) override {
    draining_.swap(filling_);
    filling_.clear();
    current_ = nullptr;
    queued_ = queued_bytes_ = 0;
    batch = {draining_.data(), draining_.size(), dropped_};
    return !closed_ || !draining_.empty();
  }

 private:
  class QueueWriter final : public Writer {
   public:
    QueueWriter(QueueSink& sink, uint32_t stream, uint32_t tid) : sink_(sink) {
      next_.stream = stream;
      next_.tid = tid;
    }

    ~QueueWriter() override {
      Lock lock;
      if (sink_.current_ == &next_) sink_.current_ = nullptr;
    }

    bool write(const Event& event) override {
      Lock lock;
      if (!sink_.admit(event)) return false;
      sink_.append_with_definitions(next_, event);
      return true;
    }

   private:
    QueueSink& sink_;
    packed::ChunkHeader next_{};
  };

  bool admit(const Event& event) {
    if (closed_) return false;
    // A task counts once, at its begin. Its end is always admitted, so that the subscriber sees no
    // task stay open.
    if (event.kind == Kind::kTaskEnd || event.kind == Kind::kSpanEnd) return true;
    bool is_default_name = event.kind == Kind::kThreadName && event.fields.type;
    if (is_default_name) return false;
    if (queued_ >= capacity_ || queued_bytes_ / kBytesPerEvent >= capacity_) {
      ++dropped_;
      return false;
    }
    ++queued_;
    queued_bytes_ += event.data.size();
    return true;
  }

  // The subscriber reads all streams in the order of writing, so they share their definitions.
  void append_with_definitions(packed::ChunkHeader& stream, const Event& event) {
    if (cursor_.defined.suffice_for(event)) return append(stream, event);
    std::vector<Event> records;
    cursor_.defined.append(event, records);
    for (const Event& record : records) append(stream, record);
  }

  void append(packed::ChunkHeader& stream, const Event& event) {
    in_pieces(event, [&](const Event& record) {
      if (current_ != &stream || filling_.size() - chunk_at_ > kMaxChunkSize)
        start_chunk(stream, record.time);
      size_t used = filling_.size();
      filling_.resize(used + max_record_size(record));
      cursor_.move_to(&filling_[used], filling_.data() + filling_.size(), cursor_.time());
      cursor_.put(record);
      filling_.resize(cursor_.position() - filling_.data());
      uint32_t size = filling_.size() - chunk_at_;
      std::memcpy(&filling_[chunk_at_ + offsetof(packed::ChunkHeader, size)], &size, sizeof size);
      return true;
    });
  }

  void start_chunk(packed::ChunkHeader& stream, uint64_t time) {
    stream.magic = packed::kChunkMagic;
    stream.time = time;
    cursor_.move_to(nullptr, nullptr, time);
    chunk_at_ = filling_.size();
    filling_.append(reinterpret_cast<const char*>(&stream), sizeof stream);
    ++stream.sequence;
    current_ = &stream;
  }

  const uint64_t capacity_;
  std::string filling_, draining_;
  // These describe the last chunk in `filling_`: its stream and its offset.
  const packed::ChunkHeader* current_ = nullptr;
  size_t chunk_at_ = 0;
  Cursor cursor_;
  uint32_t streams_ = 0;
  uint64_t queued_ = 0, queued_bytes_ = 0, dropped_ = 0;
  bool closed_ = false;
};

}  // namespace

std::shared_ptr<Queue> make_queue_sink(uint64_t capacity) {
  return std::make_shared<QueueSink>(capacity);
}

}  // namespace collector
