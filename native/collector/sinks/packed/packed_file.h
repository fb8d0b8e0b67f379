// Manages the space in a packed file. The file is a row of 64 KiB blocks, and each block holds one
// or more chunks. A chunk holds the records of one stream. A ring reuses the oldest blocks.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "base/disk.h"
#include "core/settings.h"
#include "packed_format.h"

namespace collector {

class PackedFile : public std::enable_shared_from_this<PackedFile> {
 public:
  struct Block;

  // While a Chunk exists, its block stays mapped and the ring does not reuse it.
  struct Chunk {
    std::shared_ptr<Block> block;
    packed::ChunkHeader* header = nullptr;

    // Marks the chunk as complete, with `time` as that of its last record, and lets go of its
    // block.
    void retire(uint64_t time);
  };

  // A run of blocks that one stream has mapped at once, and has not used up yet.
  struct Extent {
    std::shared_ptr<Mapping> mapping;
    uint64_t offset = 0, used = 0;
  };

  // Returns null, after a warning, if the file cannot be created. The caller must hold the Lock.
  static std::shared_ptr<PackedFile> create(const Settings& settings);

  // Places a chunk with this header in the file. Once the recording has stopped, the result's
  // `header` is null.
  Chunk allocate(const packed::ChunkHeader& header, Extent& own);

  uint32_t version() const { return settings_.format; }
  bool is_ring() const { return ring_; }
  bool is_stopped() const { return stopped_.load(std::memory_order_relaxed); }
  void count_dropped();

  // The caller must hold the Lock for these.
  void note(const std::string& message);
  void set_ring(uint64_t period_ns);
  void set_rank(int32_t rank) { header().rank = rank; }
  void restart_autocut() { since_cut_ = 0; }
  void finish();
  void close();
  void abandon() { descriptor_.reset(); }

  explicit PackedFile(const Settings& settings) : settings_(settings) {}

 private:
  struct Retired {
    uint64_t offset, time;
  };

  bool open_new_file(const packed::FileHeader& header);
  bool check_descriptor();
  std::shared_ptr<Block> next_block(Extent& extent, uint64_t blocks, uint64_t now);
  bool map_extent(Extent& extent, uint64_t size, uint64_t now);
  std::optional<uint64_t> claim_offset(uint64_t size, uint64_t now);
  bool would_pass(uint64_t limit, uint64_t more) const { return limit && size_ + more > limit; }
  void stop(const std::string& cause);
  packed::FileHeader& header() const;

  Settings settings_;
  std::string path_;
  std::shared_ptr<Descriptor> descriptor_;
  std::shared_ptr<Mapping> first_block_;
  // The block that is being divided into chunks smaller than a block.
  std::shared_ptr<Block> shared_;
  size_t shared_used_ = 0;
  // The blocks that no stream is writing any more, oldest first. A ring reuses them in this order.
  std::deque<Retired> retired_;
  uint64_t size_ = 0;
  std::atomic<uint64_t> since_cut_{0};
  bool overran_ring_ = false;
  std::atomic<bool> ring_{false}, stopped_{false}, closed_{false};
};

}  // namespace collector
