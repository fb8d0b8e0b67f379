// File operations that cannot harm the host: no signal, no cancellation, no stolen descriptor.
#pragma once

#include <signal.h>
#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace collector {

// While one lives, this thread is not cancelled and swallows the signals of a failed write.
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
  // Check the result with `is_ours`; errno has the reason.
  Descriptor(const std::string& path, int flags);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;

  // False once the host has closed the number, which may then name a file of its own.
  bool is_ours() const;
  bool same_file(const Descriptor& other) const;
  bool is_deleted() const;
  // Leaves the number open: it may be this same file again, under a new Descriptor.
  void forget() { number_ = -1; }
  const struct stat& opened_as() const { return identity_; }
  int number() const { return number_; }

 private:
  int number_;
  struct stat identity_{};
};

// A shared, zeroed stretch of a file whose space is reserved, so that a store cannot fault.
class Mapping {
 public:
  // Keeps the first `kept` bytes. On failure `data` is null, and errno has the reason.
  Mapping(const Descriptor& file, uint64_t offset, size_t size, size_t kept = 0);
  ~Mapping();
  Mapping(const Mapping&) = delete;

  char* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  char* data_ = nullptr;
  size_t size_;
};

// On failure errno has the reason.
std::optional<std::string> read_file(const std::string& path);
bool write_all(int descriptor, std::string_view bytes);
bool write_file(const std::string& path, std::string_view bytes);
bool make_folders(const std::string& path);

// Returns the text of errno.
std::string last_error();

std::string absolute_path(const std::string& path);
std::string parent_folder(const std::string& path);

}  // namespace collector
