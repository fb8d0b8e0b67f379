#include "sinks/sea/sea_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <map>

#include "base/lock.h"

namespace collector::sea {
namespace {

constexpr size_t kHeaderSize = 10;
constexpr uint64_t kSmallestWindow = 4 << 10, kLargestWindow = 256 << 10;

void encode(const Record& record, std::string& bytes) {
  bytes.clear();
  put(bytes, record.time, record.type, uint8_t{0});
  auto field = [&](uint8_t flag, auto... values) {
    bytes[kHeaderSize - 1] |= flag;
    put(bytes, values...);
  };
  if (record.id) field(Record::kId, record.id.d1, record.id.d2);
  if (record.parent) field(Record::kParent, record.parent.d1, record.parent.d2);
  if (record.name || record.function)
    field(Record::kName,
          record.name ? record.name->index : Record::function_handle(record.function));
  if (record.track) field(Record::kTid, track_tid(*record.track));
  if (record.data) field(Record::kData, uint64_t{record.data->size()}), bytes += *record.data;
  if (record.value) field(Record::kValue, *record.value);
  if (record.track && record.track->group) field(Record::kPid, track_pid(*record.track));
}

}  // namespace

int64_t track_pid(const Track& track) {
  if (!track.group) return 0;
  auto& pids = immortal<std::map<const Name*, int64_t>>();
  return pids.emplace(track.group, -1 - static_cast<int64_t>(pids.size())).first->second;
}

File::File(std::string path) : path_(std::move(path)) {
  struct stat existing;
  if (stat(path_.c_str(), &existing) == 0) size_ = existing.st_size;
}

bool File::append(const Record& record) {
  encode(record, encoded_);
  // After the last record, the converter accepts either nothing or at least a whole header of
  // zeros. So always leave room for one more header.
  if (!make_room(encoded_.size() + kHeaderSize)) return false;
  char* target = window_->data() + (size_ - window_offset_);
  // The header is written last, so a process that is killed leaves no half record.
  encoded_.copy(target + kHeaderSize, encoded_.size(), kHeaderSize);
  std::atomic_signal_fence(std::memory_order_release);
  std::memcpy(target, encoded_.data(), kHeaderSize);
  size_ += encoded_.size();
  return true;
}

bool File::make_room(size_t needed) {
  if (window_ && size_ + needed <= window_offset_ + window_->size()) return true;
  window_.reset();
  Descriptor file(path_, O_RDWR | O_CREAT | O_NOFOLLOW);
  if (!file.is_ours()) return false;
  window_offset_ = size_;
  if (window_.emplace(file, size_, needed + std::clamp(size_, kSmallestWindow, kLargestWindow))
          .data())
    return true;
  int error = errno;
  trim();
  errno = error;
  return false;
}

void File::trim() {
  if (!window_) return;
  window_.reset();
  // If this fails the zeros stay. That does no harm, since readers expect them after a crash.
  [[maybe_unused]] int failed = truncate(path_.c_str(), size_);
}

}  // namespace collector::sea
