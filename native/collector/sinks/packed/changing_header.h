// The header of a packed file that is being written. It is kept in memory until the file exists.
#pragma once

#include <mutex>
#include <string>

#include "packed_format.h"

namespace collector {

// Any thread may call any method. A store into the file can wait for the disk, so the caller must
// not hold the Lock.
class ChangingHeader {
 public:
  explicit ChangingHeader(const packed::FileHeader& initial) : early_(initial) {}

  packed::FileHeader copy() const;

  // From now on the header lives at `place`, which must stay mapped.
  void move_to(char* place);

  // Passes the header to `edit`, and brings the checksum up to date. The checksum is 0 in between,
  // so neither a reader nor a kill can make a half-done change look like damage.
  template <class Edit>
  void change(Edit edit) {
    std::lock_guard guard(mutex_);
    packed::FileHeader& header = *current_;
    __atomic_exchange_n(&header.checksum, 0, __ATOMIC_SEQ_CST);
    edit(header);
    if (has_checks()) __atomic_store_n(&header.checksum, checksum_of(header), __ATOMIC_RELEASE);
  }

  // The last bytes of the notes are kept free for the one that says why the recording has stopped.
  void note(const std::string& message, bool may_use_last_bytes);
  void raise_size(uint64_t size);
  void count_dropped();
  void count_chunks(uint32_t packed::FileHeader::* field, uint32_t chunks);

  // Returns whether the file's version has checksums and the other fields that came with them.
  bool has_checks() const { return early_.version > packed::kFirstVersion; }

 private:
  // It is recursive because a signal handler may call exit, which finishes the file.
  mutable std::recursive_mutex mutex_;
  packed::FileHeader early_;
  packed::FileHeader* current_ = &early_;
};

}  // namespace collector
