#include "sinks/packed/packed_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/clock.h"
#include "base/lock.h"
#include "core/switches.h"
#include "core/warnings.h"
#include "sinks/file_sink.h"
#include "sinks/process_header.h"

namespace collector {
namespace {

constexpr uint64_t kMaxExtentBlocks = 16;

std::string file_stem(const packed::FileHeader& header) {
  std::string host = header.host;
  for (char& letter : host)
    if (!std::isalnum(static_cast<unsigned char>(letter)) && letter != '-') letter = '_';
  return host + "-" + std::to_string(header.pid);
}

}  // namespace

struct PackedFile::Block {
  ~Block() {
    Lock lock;
    auto owner = file.lock();
    if (owner && !has_definitions) owner->retired_.push_back({offset, last_time});
  }

  std::weak_ptr<PackedFile> file;
  std::shared_ptr<Mapping> mapping;
  char* data = nullptr;
  uint64_t offset = 0;
  uint64_t last_time = 0;
  bool has_definitions = false;
};

void PackedFile::Chunk::retire(uint64_t time) {
  if (!header) return;
  // A reader may skip an old chunk that is marked as retired, so chunks of definitions are never
  // marked.
  if (header->stream != packed::kDefinitionStream) header->retired = time;
  header = nullptr;
  // This is declared before the Lock, so that the block is unmapped after the Lock is released.
  std::shared_ptr<Block> left = std::move(block);
  Lock lock;
  left->last_time = std::max(left->last_time, time);
}

std::shared_ptr<PackedFile> PackedFile::create(const Settings& settings) {
  auto file = std::make_shared<PackedFile>(settings);
  if (file->open_new_file(describe_process(settings.format, settings.job))) return file;
  report_stop(settings.output, last_error());
  // An empty file needs no space, and tells the reader that this process is missing.
  if (!file->path_.empty() && truncate(file->path_.c_str(), 0) != 0) unlink(file->path_.c_str());
  return nullptr;
}

bool PackedFile::open_new_file(const packed::FileHeader& initial) {
  if (!make_folders(settings_.output)) return false;
  // After an exec, or when a pid is reused, the name is already taken. A number is then added.
  for (unsigned attempt = 0; path_.empty(); ++attempt) {
    std::string path = settings_.output + "/" + file_stem(initial) +
                       (attempt ? "-" + std::to_string(attempt) : "") + ".itt";
    descriptor_ = std::make_shared<Descriptor>(path, O_RDWR | O_CREAT | O_EXCL);
    if (descriptor_->is_ours())
      path_ = path;
    else if (errno != EEXIST)
      return false;
  }
  if (!write_all(descriptor_->number(), {reinterpret_cast<const char*>(&initial), sizeof initial}))
    return false;
  first_block_ = std::make_shared<Mapping>(*descriptor_, 0, kBlockSize, sizeof initial);
  if (!first_block_->data()) return false;
  shared_ = std::make_shared<Block>();
  shared_->mapping = first_block_;
  shared_->data = first_block_->data();
  shared_used_ = sizeof initial;
  header().size = size_ = kBlockSize;
  set_ring(settings_.ring_ns);
  return true;
}

packed::FileHeader& PackedFile::header() const {
  return *reinterpret_cast<packed::FileHeader*>(first_block_->data());
}

PackedFile::Chunk PackedFile::allocate(const packed::ChunkHeader& wanted, Extent& own) {
  auto place = [&](const std::shared_ptr<Block>& block, size_t offset) {
    auto* header = reinterpret_cast<packed::ChunkHeader*>(block->data + offset);
    *header = wanted;
    __atomic_store_n(&header->magic, packed::kChunkMagic, __ATOMIC_RELEASE);
    if (wanted.stream == packed::kDefinitionStream) block->has_definitions = true;
    return Chunk{block, header};
  };
  if (wanted.size == kBlockSize) {
    // Mapping and unmapping interrupt the process's other threads, so a busy stream maps several
    // blocks at a time.
    uint64_t blocks = std::clamp<uint64_t>(wanted.sequence / 8, 1, kMaxExtentBlocks);
    std::shared_ptr<Block> block = next_block(own, blocks, wanted.time);
    return block ? place(block, 0) : Chunk();
  }
  Lock lock;
  if (is_stopped()) return {};
  if (shared_used_ + wanted.size > kBlockSize) {
    shared_.reset();
    shared_used_ = 0;
    Extent single;
    if (!(shared_ = next_block(single, 1, wanted.time))) return {};
  }
  shared_used_ += wanted.size;
  return place(shared_, shared_used_ - wanted.size);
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
  std::shared_ptr<Descriptor> descriptor;
  std::optional<uint64_t> offset;
  {
    Lock lock;
    if (ring_ || would_pass(settings_.max_size, size)) size = kBlockSize;
    if (is_stopped() || !check_descriptor() || !(offset = claim_offset(size, now))) return false;
    descriptor = descriptor_;
  }
  // Reserving and mapping are slow, so they run without the Lock and other threads need not wait.
  auto mapping = std::make_shared<Mapping>(*descriptor, *offset, size);
  std::string cause = mapping->data() ? "" : last_error();
  Lock lock;
  if (!mapping->data()) {
    stop(cause);
    return false;
  }
  header().size = std::max(header().size, *offset + size);
  extent = {std::move(mapping), *offset, 0};
  return true;
}

std::optional<uint64_t> PackedFile::claim_offset(uint64_t size, uint64_t now) {
  bool full = would_pass(settings_.max_size, size) || would_pass(settings_.ring_size, size);
  if (ring_ && !retired_.empty()) {
    Retired oldest = retired_.front();
    if (full || (settings_.ring_ns && oldest.time + settings_.ring_ns < now)) {
      retired_.pop_front();
      header().evicted_until = std::max(header().evicted_until, oldest.time);
      return oldest.offset;
    }
  }
  if (would_pass(settings_.max_size, size)) {
    stop(size_limit_reached(settings_));
    return {};
  }
  if (full && !std::exchange(overran_ring_, true))
    warn("the ring is too small for this many threads and names, and grows past its size");
  return std::exchange(size_, size_ + size);
}

bool PackedFile::check_descriptor() {
  if (!descriptor_->is_ours()) {
    auto reopened = std::make_shared<Descriptor>(path_, O_RDWR | O_NOFOLLOW);
    if (!reopened->is_ours() || !reopened->same_file(*descriptor_)) {
      stop("the program closed its descriptor, and it cannot be opened again");
      return false;
    }
    descriptor_->forget();
    descriptor_ = reopened;
  }
  if (descriptor_->is_deleted()) stop("it was deleted");
  return !is_stopped();
}

void PackedFile::stop(const std::string& cause) {
  if (stopped_.exchange(true)) return;
  advance_epoch();
  note(report_stop(path_, cause));
}

void PackedFile::count_dropped() {
  if (!closed_) __atomic_fetch_add(&header().dropped, 1, __ATOMIC_RELAXED);
}

void PackedFile::note(const std::string& message) {
  // The last 256 bytes are kept free for the note that the recording has stopped.
  size_t room = sizeof header().notes - (is_stopped() ? 0 : 256);
  size_t used = strnlen(header().notes, sizeof header().notes);
  if (used + 2 >= room) return;
  std::string line = message.substr(0, std::min<size_t>(room - used - 2, 512));
  std::replace(line.begin(), line.end(), '\n', ' ');
  (line + "\n").copy(header().notes + used, line.size() + 1);
}

void PackedFile::set_ring(uint64_t period_ns) {
  header().ring_ns = settings_.ring_ns = period_ns;
  ring_ = period_ns || settings_.ring_size;
}

void PackedFile::finish() {
  if (!is_stopped() && descriptor_->is_ours()) check_descriptor();
  header().ended = read_clock();
}

void PackedFile::close() {
  closed_ = stopped_ = true;
  shared_.reset();
  descriptor_.reset();
}

}  // namespace collector
