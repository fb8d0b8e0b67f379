#include "file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace reader {

File::File(const std::string& path, ScanStatus& status)
    : status_(status), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) status_.error_number = errno;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

uint64_t File::size() const {
  struct stat facts;
  return fstat(descriptor_, &facts) == 0 ? static_cast<uint64_t>(facts.st_size) : 0;
}

void File::read(uint64_t offset, size_t size, std::string& bytes) const {
  bytes.resize(size);
  size_t done = 0;
  while (descriptor_ >= 0 && done < size) {
    ssize_t got = pread(descriptor_, &bytes[done], size - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) status_.error_number = errno;
    if (got <= 0) break;
    done += static_cast<size_t>(got);
  }
  bytes.resize(done);
}

}  // namespace reader
