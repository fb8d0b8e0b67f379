#include "sinks/packed/packed_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/clock.h"
#include "core/switches.h"
#include "core/warnings.h"
#include "sinks/file_sink.h"
#include "sinks/packed/job_files.h"
#include "sinks/process_header.h"

namespace collector {
namespace {

constexpr uint64_t kMaxExtentBlocks = 16;
constexpr uint64_t kNsBetweenSweeps = 1'000'000'000;

packed::FileHeader initial_header(const Settings& settings) {
  packed::FileHeader header = describe_process(settings.format, settings.job);
  header.ring_ns = settings.ring_ns;
  if (header.version > packed::kFirstVersion) header.ring_size = settings.ring_size;
  return header;
}

}  // namespace

struct PackedFile::Block {
  ~Block() {
    auto owner = file.lock();
    if (!owner || pinned) return;
    std::lock_guard guard(owner->mutex_);
    owner->retired_.push_back({offset, last_time, chunks});
  }

  std::weak_ptr<PackedFile> file;
  std::shared_ptr<Mapping> mapping;
  char* data = nullptr;
  uint64_t offset = 0;
  // The file's mutex guards these two.
  uint64_t last_time = 0;
  uint32_t chunks = 0;
  std::atomic<bool> pinned{false};
};

void PackedFile::Place::pin() { block->pinned.store(true, std::memory_order_relaxed); }

PackedFile::PackedFile(const Settings& settings)
    : settings_(settings), header_(initial_header(settings)), ring_ns_(settings.ring_ns) {}

bool PackedFile::exists() {
  if (created_) return true;
  std::lock_guard guard(growing_);
  if (created_ || is_stopped()) return created_;
  if (create()) return created_ = true;
  stopped_ = true;
  report_stop(settings_.output, last_error());
  // An empty file needs no space, and tells the reader that this process is missing.
  if (!path_.empty() && truncate(path_.c_str(), 0) != 0) unlink(path_.c_str());
  return false;
}

bool PackedFile::create() {
  if (!make_folders(settings_.output)) return false;
  packed::FileHeader initial = header_.copy();
  std::shared_ptr<Descriptor> descriptor;
  // After an exec, or when a pid is reused, the name is already taken. A number is then added.
  for (unsigned attempt = 0; path_.empty(); ++attempt) {
    std::string path = settings_.output + "/" + file_name(initial, attempt);
    descriptor = std::make_shared<Descriptor>(path, O_RDWR | O_CREAT | O_EXCL);
    if (descriptor->is_ours())
      path_ = path;
    else if (errno != EEXIST)
      return false;
  }
  if (header_.has_checks() && !life_lock_.take(path_, *descriptor))
    header_.change([](auto& header) { header.found_closed = packed::kNeverFoundClosed; });
  initial = header_.copy();
  initial.checksum = 0;
  if (!write_all(descriptor->number(), {reinterpret_cast<const char*>(&initial), sizeof initial}))
    return false;
  first_block_ = std::make_shared<Mapping>(*descriptor, 0, kBlockSize, sizeof initial);
  if (!first_block_->data()) return false;
  header_.move_to(first_block_->data());
  header_.raise_size(kBlockSize);
  shared_ = std::make_shared<Block>();
  shared_->mapping = first_block_;
  shared_->data = first_block_->data();
  shared_used_ = sizeof initial;
  std::lock_guard guard(mutex_);
  descriptor_ = std::move(descriptor);
  size_ = kBlockSize;
  return true;
}

bool PackedFile::begin_chunk(const packed::ChunkHeader& wanted, Place& place) {
  if (!exists()) return false;
  size_t offset = 0;
  // Mapping and unmapping interrupt the process's other threads, so a busy stream maps several
  // blocks at a time.
  uint64_t blocks = std::clamp<uint64_t>(wanted.sequence / 8, 1, kMaxExtentBlocks);
  place.block = wanted.size == kBlockSize ? next_block(place.extent, blocks, wanted.time)
                                          : part_of_shared_block(wanted.size, wanted.time, offset);
  if (!place.block) return false;
  char* start = place.block->data + offset;
  place.chunk = &(*reinterpret_cast<packed::ChunkHeader*>(start) = wanted);
  __atomic_store_n(&place.chunk->magic, packed::kChunkMagic, __ATOMIC_RELEASE);
  header_.count_chunks(&packed::FileHeader::chunks_placed, 1);
  sweep_if_due(wanted.time);
  std::lock_guard guard(mutex_);
  ++place.block->chunks;
  open_chunks_[&place.cursor] = place.chunk;
  place.cursor.move_to(start + chunk_overhead(), start + wanted.size, wanted.time);
  return true;
}

void PackedFile::retire_chunk(Place& place, uint64_t time) {
  packed::ChunkHeader* chunk = std::exchange(place.chunk, nullptr);
  if (!chunk) return;
  {
    std::lock_guard guard(mutex_);
    open_chunks_.erase(&place.cursor);
    place.block->last_time = std::max(place.block->last_time, time);
  }
  seal(chunk, place.cursor);
  // A reader skips a chunk that was retired before the window, but the window may lie in a part
  // that an earlier cut began. So chunks of cuts are never marked.
  if (chunk->stream != packed::kDefinitionStream)
    __atomic_store_n(&chunk->retired, time, __ATOMIC_RELEASE);
  place.cursor.move_to(nullptr, nullptr, time);
  place.block.reset();
}

void PackedFile::seal(packed::ChunkHeader* chunk, const Cursor& cursor) const {
  const char* start = reinterpret_cast<char*>(chunk);
  const char* end = cursor.position();
  if (!header_.has_checks() || !end) return;
  __atomic_store_n(reinterpret_cast<uint64_t*>(chunk + 1), packed::seal_of(start, end - start),
                   __ATOMIC_RELEASE);
}

std::shared_ptr<PackedFile::Block> PackedFile::part_of_shared_block(size_t size, uint64_t now,
                                                                    size_t& offset) {
  std::lock_guard guard(growing_);
  if (is_stopped()) return nullptr;
  if (!shared_ || shared_used_ + size > kBlockSize) {
    shared_.reset();
    shared_used_ = 0;
    Extent single;
    shared_ = next_block(single, 1, now);
  }
  offset = std::exchange(shared_used_, shared_used_ + size);
  return shared_;
}

std::shared_ptr<PackedFile::Block> PackedFile::next_block(Extent& extent, uint64_t blocks,
                                                          uint64_t now) {
  if (!extent.mapping && !map_extent(extent, blocks * kBlockSize, now)) return nullptr;
  auto block = std::make_shared<Block>();
  block->file = weak_from_this();
  block->mapping = extent.mapping;
  block->data = extent.mapping->data() + extent.used;
  block->offset = extent.offset + extent.used;
  if ((extent.used += kBlockSize) == extent.mapping->size()) extent = {};
  if (settings_.autocut_size && (since_cut_ += kBlockSize) >= settings_.autocut_size)
    autocut_due = true;
  return block;
}

bool PackedFile::map_extent(Extent& extent, uint64_t size, uint64_t now) {
  std::shared_ptr<Descriptor> descriptor = checked_descriptor();
  if (!descriptor) return false;
  std::optional<uint64_t> offset = claim_offset(size, now);
  if (!offset) {
    stop(size_limit_reached(settings_));
    return false;
  }
  if (settings_.ring_size && *offset + size > settings_.ring_size && !overran_ring_.exchange(true))
    warn("the ring is too small for this many threads, and grows past its size");
  auto mapping = std::make_shared<Mapping>(*descriptor, *offset, size);
  if (!mapping->data()) {
    stop(last_error());
    return false;
  }
  header_.raise_size(*offset + size);
  extent = {std::move(mapping), *offset, 0};
  return true;
}

// This may lower `size` to one block. It returns nothing if the file has reached its limit.
std::optional<uint64_t> PackedFile::claim_offset(uint64_t& size, uint64_t now) {
  std::unique_lock guard(mutex_);
  auto would_pass = [&](uint64_t limit) { return limit && size_ + size > limit; };
  const uint64_t period = ring_ns_;
  const bool ring = period || settings_.ring_size;
  if (ring || would_pass(settings_.max_size)) size = kBlockSize;
  if (ring && !retired_.empty()) {
    const Retired oldest = retired_.front();
    if (would_pass(settings_.max_size) || would_pass(settings_.ring_size) ||
        (period && oldest.time + period < now)) {
      retired_.pop_front();
      guard.unlock();
      header_.count_chunks(&packed::FileHeader::chunks_evicted, oldest.chunks);
      header_.change([&](packed::FileHeader& header) {
        header.evicted_until = std::max(header.evicted_until, oldest.time);
      });
      return oldest.offset;
    }
  }
  if (would_pass(settings_.max_size)) return {};
  return std::exchange(size_, size_ + size);
}

// Returns null if the recording has stopped, or must stop.
std::shared_ptr<Descriptor> PackedFile::checked_descriptor() {
  auto current = [&] {
    std::lock_guard guard(mutex_);
    return is_stopped() ? nullptr : descriptor_;
  };
  std::shared_ptr<Descriptor> descriptor = current();
  if (descriptor && !descriptor->is_ours()) {
    std::lock_guard one_at_a_time(growing_);
    if (current() != descriptor) return current();
    auto reopened = std::make_shared<Descriptor>(path_, O_RDWR | O_NOFOLLOW);
    if (!reopened->is_ours() || !reopened->same_file(*descriptor)) {
      stop("the program closed its descriptor, and it cannot be opened again");
      return nullptr;
    }
    descriptor->forget();
    std::lock_guard guard(mutex_);
    return descriptor_ = reopened;
  }
  if (!descriptor || !descriptor->is_deleted()) return descriptor;
  stop("it was deleted");
  return nullptr;
}

void PackedFile::sweep_if_due(uint64_t now) {
  uint64_t due = next_sweep_.load(std::memory_order_relaxed);
  if (now < due || !is_ring() || !header_.has_checks()) return;
  if (next_sweep_.compare_exchange_strong(due, now + kNsBetweenSweeps))
    remove_files_before_window(path_, header_, now);
}

void PackedFile::stop(const std::string& cause) {
  if (stopped_.exchange(true)) return;
  advance_epoch();
  note(report_stop(path_, cause));
}

void PackedFile::count_dropped() {
  if (!closed_) header_.count_dropped();
}

void PackedFile::note(const std::string& message) {
  header_.note(message, is_stopped());
  // The warning must reach the report even if no event ever follows.
  exists();
}

void PackedFile::set_rank(int32_t rank) {
  header_.change([&](packed::FileHeader& header) { header.rank = rank; });
}

void PackedFile::set_ring(uint64_t period_ns) {
  header_.change([&](packed::FileHeader& header) { ring_ns_ = header.ring_ns = period_ns; });
  // The streams must begin new chunks, which a ring can read without the earlier ones.
  advance_epoch();
}

void PackedFile::finish() {
  std::lock_guard wait_for_creation(growing_);
  std::unique_lock guard(mutex_);
  for (const auto& [cursor, chunk] : open_chunks_) seal(chunk, *cursor);
  std::shared_ptr<Descriptor> descriptor = descriptor_;
  guard.unlock();
  if (descriptor && descriptor->is_ours()) checked_descriptor();
  header_.change([](packed::FileHeader& header) { header.ended = read_clock(); });
}

void PackedFile::close() {
  std::lock_guard wait_for_creation(growing_);
  closed_ = stopped_ = true;
  shared_.reset();
  std::shared_ptr<Descriptor> closed_after_the_mutex_is_free;
  std::lock_guard guard(mutex_);
  closed_after_the_mutex_is_free.swap(descriptor_);
}

void PackedFile::abandon() {
  // Another of the parent's threads may have held the mutex. The descriptor then stays open until
  // the child's exec or exit.
  if (mutex_.try_lock()) descriptor_.reset();
}

}  // namespace collector
