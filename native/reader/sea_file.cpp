#include "sea_file.h"

#include <utility>

#include "file.h"

namespace reader {
namespace {

constexpr size_t kHeaderSize = 10;
constexpr size_t kReadSize = 16 << 10;

bool is_half_of_ring(std::string_view path) {
  const std::string_view ending = path.substr(std::min(path.rfind('-'), path.size()));
  return ending == "-0.sea" || ending == "-1.sea";
}

// Undoes the changes by which our collector keeps SEA's converter from stopping on a record.
void restore(SeaRecord& record) {
  if (record.name == SeaRecord::function_handle(record.name))
    record.function = std::exchange(record.name, 0) & SeaRecord::kAddressBits;
  if (record.type == SeaRecord::kObjectDestroyed) record.name = 0;
  if (record.type == SeaRecord::kMarker && record.fields & SeaRecord::kParent) {
    record.id1 = std::exchange(record.parent1, 0), record.id2 = std::exchange(record.parent2, 0);
  }
  if (record.type != SeaRecord::kMetadata) return;
  if (record.parent1 == SeaRecord::kNumberAsText) {
    record.value = std::exchange(record.parent2, 0), record.parent1 = 0;
    record.fields &= ~SeaRecord::kData;
  }
  if (record.id1 == SeaRecord::kHiddenSample && record.id2 == SeaRecord::kMadeUpId)
    record.type = SeaRecord::kCounter;
}

}  // namespace

SeaFile::SeaFile(const SeaFileName& name, ScanStatus& status)
    : domain(name.domain),
      tid(name.tid),
      cut(name.cut),
      holds_events(name.events),
      repeats_begins(name.repeats_begins),
      is_in_ring(repeats_begins || is_half_of_ring(name.path)),
      path_(name.path),
      status_(status),
      size_(File(path_, status).size()) {
  // Find the file's first time. Skip metadata, which has the time of its task's begin, and that may
  // lie in an earlier file.
  while (next()) {
    time_ = record.time;
    if (record.type != SeaRecord::kMetadata) break;
  }
  rank_ = record.type == SeaRecord::kMetadata ? 2 : -1;
  rewind(0);
  probing_ = false;
}

void SeaFile::rewind(uint64_t offset) {
  offset_ = buffer_offset_ = offset;
  std::string().swap(buffer_);
}

// Makes sure that the buffer holds the next `size` bytes. The file is opened for each read, since a
// folder can hold more files than a process may keep open.
bool SeaFile::have(uint64_t size) {
  if (offset_ + size <= buffer_offset_ + buffer_.size()) return true;
  if (size > size_ - offset_) return false;
  buffer_offset_ = offset_;
  const File file(path_, status_);
  file.read(offset_, std::min(size + kReadSize, size_ - offset_), buffer_);
  // A ring may have started the file again, and then our offset points into unrelated records.
  std::string start;
  file.read(0, sizeof(uint64_t), start);
  if (start_.find_first_not_of('\0') == std::string::npos) start_ = start;
  if ((replaced_ = start != start_)) buffer_.clear();
  return buffer_.size() >= size;
}

bool SeaFile::stop(bool damaged) {
  if (!probing_) {
    // If the size has changed since we measured it, a last record that is cut off is not damage.
    status_.damaged += damaged && !replaced_ && File(path_, status_).size() == size_;
    status_.overtaken += replaced_;
    status_.bytes_read += static_cast<int64_t>(size_ - offset_);
  }
  rewind(size_);
  return false;
}

bool SeaFile::next() {
  const size_t head_size = std::min<uint64_t>(kHeaderSize, size_ - offset_);
  if (!have(head_size)) return stop(true);
  auto bytes = [&](size_t at) { return buffer_.data() + (offset_ - buffer_offset_) + at; };
  // Zeros are the normal end of a file whose writer was killed.
  if (std::string_view(bytes(0), head_size).find_first_not_of('\0') == std::string_view::npos) {
    return stop(false);
  }
  if (head_size < kHeaderSize) return stop(true);

  SeaRecord read{};
  read.time = bounded(load<int64_t>(bytes(0)));
  read.type = load<uint8_t>(bytes(8));
  read.fields = load<uint8_t>(bytes(9));
  if (read.type > SeaRecord::kRelation) return stop(true);

  size_t size = kHeaderSize;
  bool whole = true;
  auto take = [&](SeaRecord::Field field, uint64_t& value) {
    if (!(read.fields & field) || !(whole = whole && have(size + 8))) return;
    value = load<uint64_t>(bytes(size));
    size += 8;
  };
  uint64_t length = 0;
  take(SeaRecord::kId, read.id1), take(SeaRecord::kId, read.id2);
  take(SeaRecord::kParent, read.parent1), take(SeaRecord::kParent, read.parent2);
  take(SeaRecord::kName, read.name);
  take(SeaRecord::kTid, read.tid);
  take(SeaRecord::kData, length);
  if (length > size_) return stop(true);
  const size_t data_start = size;
  size += length;
  take(SeaRecord::kValue, read.value);
  take(SeaRecord::kFunction, read.function);
  take(SeaRecord::kPid, read.pid);
  if (!whole || !have(size)) return stop(true);

  read.data = {bytes(data_start), length};
  restore(read);
  record = read;
  offset_ += size;
  if (probing_) return true;
  status_.bytes_read += static_cast<int64_t>(size);
  if (read.type != SeaRecord::kMetadata) {
    time_ = read.time;
    rank_ = read.type == SeaRecord::kTaskEnd ? 0 : 1;
  }
  return true;
}

}  // namespace reader
