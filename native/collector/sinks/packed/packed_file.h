// Manages the space in a packed file. The file is a row of 64 KiB blocks, and each block holds one
// or more chunks. A chunk holds the records of one stream. A ring reuses the oldest blocks.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/disk.h"
#include "core/cursor.h"
#include "core/settings.h"
#include "sinks/packed/changing_header.h"

namespace collector {

// Its methods may wait for the disk, so the caller must not hold the Lock. The constructor and
// `abandon` are the exceptions.
class PackedFile : public std::enable_shared_from_this<PackedFile> {
 public:
  struct Block;

  // A run of blocks that one stream has mapped at once, and has not used up yet.
  struct Extent {
    std::shared_ptr<Mapping> mapping;
    uint64_t offset = 0, used = 0;
  };

  // Where a stream writes. While it has a chunk, the block stays mapped and is not reused.
  struct Place {
    Cursor cursor;
    std::shared_ptr<Block> block;
    packed::ChunkHeader* chunk = nullptr;
    Extent extent;

    // Keeps a ring from ever reusing the block.
    void pin();
  };

  // The file itself is created when the first chunk is begun, or the first warning is noted.
  explicit PackedFile(const Settings& settings);

  // Places a chunk with this header in the file, and points the cursor at it. Returns false once
  // the recording has stopped.
  bool begin_chunk(const packed::ChunkHeader& header, Place& place);
  // Marks the chunk, if there is one, as complete. It matters to a ring's window until `time`.
  void retire_chunk(Place& place, uint64_t time);

  bool has_forms() const { return header_.has_checks(); }
  size_t chunk_overhead() const { return packed::records_offset(settings_.format); }
  bool is_ring() const { return ring_ns_ || settings_.ring_size; }
  bool is_stopped() const { return stopped_.load(std::memory_order_relaxed); }

  void count_dropped();
  void note(const std::string& message);
  void set_ring(uint64_t period_ns);
  void set_rank(int32_t rank);
  void restart_autocut() { since_cut_ = 0; }
  // Leaves a complete file, to which the streams may still add.
  void finish();
  void close();
  // Lets go of the descriptor in a forked child.
  void abandon();

 private:
  struct Retired {
    uint64_t offset, time;
    uint32_t chunks;
  };

  bool exists();
  bool create();
  std::shared_ptr<Block> part_of_shared_block(size_t size, uint64_t now, size_t& offset);
  std::shared_ptr<Block> next_block(Extent& extent, uint64_t blocks, uint64_t now);
  bool map_extent(Extent& extent, uint64_t size, uint64_t now);
  std::optional<uint64_t> claim_offset(uint64_t& size, uint64_t now);
  std::shared_ptr<Descriptor> checked_descriptor();
  void sweep_if_due(uint64_t now);
  void stop(const std::string& cause);
  void seal(packed::ChunkHeader* chunk, const Cursor& cursor) const;

  const Settings settings_;
  ChangingHeader header_;

  // The mutexes are recursive because a signal handler may call exit, which finishes the file.

  // Whoever creates the file or maps the shared block holds this, and so does whoever waits for
  // one of them. It guards the next five members.
  std::recursive_mutex growing_;
  std::string path_;
  LifeLock life_lock_;
  std::shared_ptr<Mapping> first_block_;
  // The block that is being divided into chunks smaller than a block.
  std::shared_ptr<Block> shared_;
  size_t shared_used_ = 0;

  // This guards the next four members, and is never held during a system call.
  std::recursive_mutex mutex_;
  std::shared_ptr<Descriptor> descriptor_;
  // The blocks that no stream is writing any more, oldest first. A ring reuses them in this order.
  std::deque<Retired> retired_;
  std::map<const Cursor*, packed::ChunkHeader*> open_chunks_;
  uint64_t size_ = 0;

  std::atomic<uint64_t> ring_ns_, since_cut_{0}, next_sweep_{0};
  std::atomic<bool> created_{false}, overran_ring_{false}, stopped_{false}, closed_{false};
};

}  // namespace collector
