// File operations that cannot harm the host, which is the program being traced. They raise no
// signal, are no cancellation points, and never use a descriptor that the host has taken over.
#pragma once

#include <signal.h>
#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace collector {

// While a Shield exists, its thread cannot be cancelled, and the SIGXFSZ or SIGPIPE of a failed
// write is discarded.
class Shield {
 public:
  Shield();
  ~Shield();
  Shield(const Shield&) = delete;

 private:
  sigset_t mask_;
  int cancel_state_;
};

class Descriptor {
 public:
  // Opens the file. If that fails, `is_ours` returns false and errno has the reason.
  Descriptor(const std::string& path, int flags);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;

  // Returns false once the host has closed the descriptor, whose number may then belong to one of
  // the host's own files.
  bool is_ours() const;
  bool same_file(const Descriptor& other) const;
  bool is_deleted() const;
  // Gives up the number without closing it, because a new Descriptor for the same file may have
  // been given that number.
  void forget() { number_ = -1; }
  const struct stat& opened_as() const { return identity_; }
  int number() const { return number_; }

 private:
  int number_;
  struct stat identity_{};
};

// Maps a zeroed part of a file as shared memory. Its disk space is reserved first, so that a full
// disk cannot make a later store raise SIGBUS.
class Mapping {
 public:
  // Zeroes all but the first `kept` bytes. On failure `data` is null, and errno has the reason.
  Mapping(const Descriptor& file, uint64_t offset, size_t size, size_t kept = 0);
  ~Mapping();
  Mapping(const Mapping&) = delete;

  char* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  char* data_ = nullptr;
  size_t size_;
};

// An exclusive flock that tells other processes that this one is alive.
//
// A lock lasts as long as any descriptor or mapping that came from the same `open`, and a forked
// child inherits both. So this one is held only by a mapping that children do not get. It also
// survives a host that closes all its descriptors.
class LifeLock {
 public:
  LifeLock() = default;
  ~LifeLock();
  LifeLock(const LifeLock&) = delete;

  // `file` is an open descriptor for `path`. Returns false if it cannot be locked.
  bool take(const std::string& path, const Descriptor& file);

 private:
  void* page_ = nullptr;
  pid_t owner_ = 0;
};

// When one of these four fails, errno has the reason.
std::optional<std::string> read_file(const std::string& path);
bool write_all(int descriptor, std::string_view bytes);
bool write_file(const std::string& path, std::string_view bytes);
bool make_folders(const std::string& path);

// Returns the text of errno.
std::string last_error();

std::string absolute_path(const std::string& path);
std::string parent_folder(const std::string& path);

}  // namespace collector
