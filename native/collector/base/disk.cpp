#include "base/disk.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace collector {
namespace {

constexpr int kWriteSignals[] = {SIGXFSZ, SIGPIPE};
constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older headers lack.
constexpr size_t kMaxReadSize = 16 << 20;

// Writing zeros reserves the space even on file systems that lack fallocate. It also fills the page
// cache faster than page faults would.
bool write_zeros(int descriptor, uint64_t offset, size_t size) {
  static char zeros[1 << 20];
  while (size) {
    ssize_t written = pwrite(descriptor, zeros, std::min(size, sizeof zeros), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    offset += written;
    size -= written;
  }
  return true;
}

}  // namespace

Shield::Shield() {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  sigset_t blocked;
  sigemptyset(&blocked);
  for (int number : kWriteSignals) sigaddset(&blocked, number);
  pthread_sigmask(SIG_BLOCK, &blocked, &mask_);
  errno = 0;
}

Shield::~Shield() {
  int error = errno;
  if (error == EFBIG || error == EPIPE) {
    sigset_t raised;
    sigemptyset(&raised);
    sigaddset(&raised, error == EFBIG ? SIGXFSZ : SIGPIPE);
    timespec no_wait{};
    sigtimedwait(&raised, nullptr, &no_wait);
  }
  pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
  pthread_setcancelstate(cancel_state_, nullptr);
  errno = error;
}

Descriptor::Descriptor(const std::string& path, int flags) {
  Shield shield;
  number_ = open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
  if (number_ >= 0 && number_ <= STDERR_FILENO) {
    // The host has closed a standard stream. Move to a higher number, so that what the host prints
    // does not land in our file.
    int low = number_;
    number_ = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(low);
  }
  if (number_ >= 0) fstat(number_, &identity_);
}

Descriptor::~Descriptor() {
  int error = errno;
  if (is_ours()) {
    Shield shield;
    close(number_);
  }
  errno = error;
}

bool Descriptor::is_ours() const {
  struct stat now;
  return number_ >= 0 && fstat(number_, &now) == 0 && now.st_dev == identity_.st_dev &&
         now.st_ino == identity_.st_ino;
}

bool Descriptor::same_file(const Descriptor& other) const {
  return identity_.st_dev == other.identity_.st_dev && identity_.st_ino == other.identity_.st_ino;
}

bool Descriptor::is_deleted() const {
  struct stat now;
  return fstat(number_, &now) == 0 && now.st_nlink == 0;
}

Mapping::Mapping(const Descriptor& file, uint64_t offset, size_t size, size_t kept) : size_(size) {
  Shield shield;
  if (!write_zeros(file.number(), offset + kept, size - kept)) return;
  // A mapping must start at a page boundary, and a page may be larger than one of our blocks.
  size_t lead = offset % getpagesize();
  void* start =
      mmap(nullptr, lead + size, PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), offset - lead);
  if (start == MAP_FAILED) return;
  // This takes all the page faults at once. Where a store would raise SIGBUS, it returns an error
  // instead.
  if (madvise(start, lead + size, kPopulateWrite) != 0 && errno == EFAULT) {
    munmap(start, lead + size);
    errno = ENOSPC;
    return;
  }
  data_ = static_cast<char*>(start) + lead;
}

Mapping::~Mapping() {
  size_t lead = reinterpret_cast<uintptr_t>(data_) % getpagesize();
  if (data_) munmap(data_ - lead, lead + size_);
}

bool LifeLock::take(const std::string& path, const Descriptor& file) {
  Shield shield;
  Descriptor own(path, O_RDWR | O_NOFOLLOW);
  if (!own.is_ours() || !own.same_file(file)) return false;
  void* page = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, own.number(), 0);
  if (page == MAP_FAILED) return false;
  if (madvise(page, 1, MADV_DONTFORK) == 0 && flock(own.number(), LOCK_EX | LOCK_NB) == 0) {
    // On SMB, the lock would keep every other descriptor from writing, and so stop the recording.
    if (pwrite(file.number(), "", 1, 0) == 1 || errno != EACCES) {
      page_ = page, owner_ = getpid();
      return true;
    }
  }
  munmap(page, 1);
  return false;
}

LifeLock::~LifeLock() {
  // In a forked child, the address may belong to something else by now.
  if (page_ && owner_ == getpid()) munmap(page_, 1);
}

std::optional<std::string> read_file(const std::string& path) {
  Descriptor file(path, O_RDONLY);
  if (!file.is_ours()) return std::nullopt;
  Shield shield;
  std::string text;
  char buffer[1024];
  while (ssize_t got = read(file.number(), buffer, sizeof buffer)) {
    if (got < 0) return std::nullopt;
    text.append(buffer, got);
    if (text.size() > kMaxReadSize) {
      errno = EOVERFLOW;
      return std::nullopt;
    }
  }
  return text;
}

bool write_all(int descriptor, std::string_view bytes) {
  Shield shield;
  while (!bytes.empty()) {
    ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

bool write_file(const std::string& path, std::string_view bytes) {
  Descriptor file(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  return file.is_ours() && write_all(file.number(), bytes);
}

bool make_folders(const std::string& path) {
  if (mkdir(path.c_str(), 0777) == 0 || errno == EEXIST) return true;
  if (errno != ENOENT || parent_folder(path) == path) return false;
  return make_folders(parent_folder(path)) && (mkdir(path.c_str(), 0777) == 0 || errno == EEXIST);
}

// glibc and musl disagree on strerror_r. In both, strerror is thread-safe for a known error.
std::string last_error() { return strerror(errno); }

std::string absolute_path(const std::string& path) {
  if (path.empty() || path[0] == '/') return path;
  std::string folder(PATH_MAX, '\0');
  return getcwd(folder.data(), folder.size()) ? folder.c_str() + ("/" + path) : path;
}

std::string parent_folder(const std::string& path) {
  size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

}  // namespace collector
