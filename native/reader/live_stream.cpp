#include "file.h"
#include "sources.h"

namespace reader {

bool LiveStream::fill() {
  // With batches this small, Python frees the objects for one before its garbage collector moves
  // them to an older generation, which is slower to collect.
  constexpr uint32_t kEventsAtOnce = 1500;
  while (!rest_.empty()) {
    if (matcher_.batch.full() || matcher_.batch.next_order() >= kEventsAtOnce) return true;
    packed::ChunkHeader header{};
    if (rest_.size() >= sizeof header) header = load<packed::ChunkHeader>(rest_.data());
    if (!is_chunk(header) || header.size > rest_.size()) {
      ++matcher_.status.damaged;
      break;
    }
    auto& [decoder, next_sequence] = streams_[header.stream];
    if (header.sequence != next_sequence) matcher_.lose(header.stream);
    next_sequence = header.sequence + 1;
    for (decoder.start(rest_.substr(0, header.size), packed::kFirstVersion); decoder.next();) {
      matcher_.add(decoder.record, decoder.data);
    }
    rest_.remove_prefix(header.size);
  }
  rest_ = {};
  return false;
}

}  // namespace reader
