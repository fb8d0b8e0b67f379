// The packed file's space: its blocks, the chunks carved from them, and the ring that reuses them.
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

  // Its block stays mapped, and out of the ring's reach, while it lives.
  struct Chunk {
    std::shared_ptr<Block> block;
    packed::ChunkHeader* header = nullptr;

    void retire(uint64_t time);
  };

  // Blocks that one stream has mapped together, and has yet to use.
  struct Extent {
    std::shared_ptr<Mapping> mapping;
    uint64_t offset = 0, used = 0;
  };

  // Null, after a warning, if the file cannot be made. Hold the Lock.
  static std::shared_ptr<PackedFile> create(const Settings& settings);

  // Places a chunk with this header. It has no `header` once the recording has stopped.
  Chunk allocate(const packed::ChunkHeader& header, Extent& own);

  bool is_ring() const { return ring_; }
  bool is_stopped() const { return stopped_.load(std::memory_order_relaxed); }
  void count_dropped();

  // These need the Lock.
  void note(const std::string& message);
  void set_ring(uint64_t period_ns);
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
  // The block from which chunks smaller than a block are being carved.
  std::shared_ptr<Block> shared_;
  size_t shared_used_ = 0;
  std::deque<Retired> retired_;
  uint64_t size_ = 0;
  std::atomic<uint64_t> since_cut_{0};
  bool overran_ring_ = false;
  std::atomic<bool> ring_{false}, stopped_{false}, closed_{false};
};

}  // namespace collector
