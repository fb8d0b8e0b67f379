#include "sinks/packed/job_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <memory>
#include <vector>

#include "base/clock.h"
#include "base/disk.h"

namespace collector {
namespace {

using packed::FileHeader;

constexpr std::string_view kSuffix = ".itt";
// In a folder with more files than this, the processes take turns. Otherwise each new process would
// read every file's header.
constexpr size_t kManyFiles = 32;
constexpr uint64_t kLongestWaitNs = 10'000'000'000;

std::string host_prefix(const FileHeader& header) {
  std::string host = header.host;
  for (char& letter : host)
    if (!std::isalnum(static_cast<unsigned char>(letter)) && letter != '-') letter = '_';
  return host + "-";
}

std::vector<std::string> packed_files(const std::string& folder, const std::string& prefix) {
  std::vector<std::string> paths;
  auto close = [](DIR* open) { closedir(open); };
  std::unique_ptr<DIR, decltype(close)> listing(opendir(folder.c_str()), close);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    std::string_view name = entry->d_name;
    if (name.size() > prefix.size() + kSuffix.size() && name.substr(0, prefix.size()) == prefix &&
        name.substr(name.size() - kSuffix.size()) == kSuffix)
      paths.push_back(folder + "/" + entry->d_name);
  }
  return paths;
}

// Returns whether the file is a ring of the same job, on the same clock, and has a sound header.
bool shares_window(const FileHeader& other, const FileHeader& own) {
  return other.checksum == checksum_of(other) && other.version == own.version &&
         other.job == own.job && (other.ring_ns || other.ring_size) &&
         other.ring_ns <= own.ring_ns &&
         !std::memcmp(other.boot_id, own.boot_id, sizeof own.boot_id);
}

// Returns a time that is later than all of the file's records, or 0 if it may still get more.
uint64_t find_closed(const Descriptor& file, const FileHeader& header) {
  if (header.found_closed == packed::kNeverFoundClosed) return 0;
  if (packed::is_found_closed(header.found_closed)) return header.found_closed;
  if (flock(file.number(), LOCK_SH | LOCK_NB) != 0) return 0;
  flock(file.number(), LOCK_UN);
  uint64_t now = read_clock();
  return pwrite(file.number(), &now, sizeof now, offsetof(FileHeader, found_closed)) > 0 ? now : 0;
}

struct ClosedFile {
  std::string path;
  uint64_t closed, size;
};

// A ring with a size keeps the latest closed files up to that size. Returns the time at which the
// latest of the others was found closed, or 0 if all are kept.
uint64_t latest_beyond_size(std::vector<ClosedFile>& files, uint64_t ring_size, uint64_t started) {
  std::sort(files.begin(), files.end(),
            [](const auto& one, const auto& other) { return one.closed > other.closed; });
  uint64_t kept = 0;
  for (const ClosedFile& file : files) {
    // Those that were found closed just now always stay. Removing one would leave no window.
    if (kept >= ring_size && file.closed < started) return file.closed;
    kept += file.size;
  }
  return 0;
}

void sweep(const std::vector<std::string>& paths, const FileHeader& mine, ChangingHeader& own,
           uint64_t now) {
  const uint64_t started = read_clock();
  uint64_t window_start = std::max(mine.evicted_until, mine.removed_until);
  std::vector<ClosedFile> closed;
  for (const std::string& path : paths) {
    Descriptor file(path, O_RDWR | O_NOFOLLOW);
    FileHeader header;
    if (pread(file.number(), &header, sizeof header, 0) != sizeof header) continue;
    if (!shares_window(header, mine)) continue;
    window_start = std::max({window_start, header.evicted_until, header.removed_until});
    if (uint64_t time = find_closed(file, header)) closed.push_back({path, time, header.size});
  }
  if (mine.ring_ns && now > mine.ring_ns) window_start = std::max(window_start, now - mine.ring_ns);
  if (mine.ring_size)
    window_start = std::max(window_start, latest_beyond_size(closed, mine.ring_size, started));
  for (const ClosedFile& file : closed) {
    if (file.closed > window_start) continue;
    // Readers must know that the job is incomplete up to here, before the file is gone.
    own.change([&](FileHeader& header) {
      header.removed_until = std::max(header.removed_until, file.closed);
    });
    unlink(file.path.c_str());
  }
}

}  // namespace

std::string file_name(const FileHeader& header, unsigned attempt) {
  return host_prefix(header) + std::to_string(header.pid) +
         (attempt ? "-" + std::to_string(attempt) : "") + std::string(kSuffix);
}

void remove_files_before_window(const std::string& own_path, ChangingHeader& own, uint64_t now) {
  Shield shield;
  const FileHeader mine = own.copy();
  const std::string folder = parent_folder(own_path), prefix = host_prefix(mine);
  // This file holds the time of the next turn. One that is far ahead is from before a reboot.
  const std::string turn_path = folder + "/." + prefix + std::to_string(mine.job) + "-next-sweep";
  const uint64_t turn = std::strtoull(read_file(turn_path).value_or("").c_str(), nullptr, 10);
  const uint64_t started = read_clock();
  if (started < turn && turn - started <= kLongestWaitNs) return;
  std::vector<std::string> paths = packed_files(folder, prefix);
  paths.erase(std::remove(paths.begin(), paths.end(), own_path), paths.end());
  sweep(paths, mine, own, now);
  if (paths.size() <= kManyFiles) return;
  const uint64_t ended = read_clock();
  const uint64_t wait = std::max(mine.ring_ns / 4, 20 * (ended - started));
  write_file(turn_path, std::to_string(ended + std::min(wait, kLongestWaitNs)));
}

}  // namespace collector
