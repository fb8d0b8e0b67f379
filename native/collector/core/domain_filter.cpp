#include "core/domain_filter.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "base/disk.h"
#include "base/text.h"

namespace collector {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool matches_any(const std::vector<std::string>& patterns, std::string_view domain) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return pattern == domain || fnmatch(pattern.c_str(), domain.data(), 0) == 0;
  });
}

bool fits_on_a_line(std::string_view domain) {
  return !domain.empty() && domain[0] != '#' && domain.find_first_of("\r\n") == domain.npos;
}

// Processes that exit together must update the filter file one at a time. After 2 seconds a process
// goes on without the lock, in case its holder is stuck.
void lock_folder(const Descriptor& folder) {
  Shield shield;
  for (int tries = 0; tries < 1000; ++tries) {
    if (flock(folder.number(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    usleep(2000);
  }
}

bool replace_file(const std::string& path, const std::string& text) {
  std::string draft = path + "." + std::to_string(getpid()) + ".tmp";
  struct stat old;
  bool existed = stat(path.c_str(), &old) == 0;
  if (existed && !S_ISREG(old.st_mode)) return true;
  if (write_file(draft, text) && (!existed || chmod(draft.c_str(), old.st_mode & 0777) == 0) &&
      rename(draft.c_str(), path.c_str()) == 0)
    return true;
  int error = errno;
  unlink(draft.c_str());
  errno = error;
  return false;
}

}  // namespace

std::string DomainFilter::load(const std::string& path) {
  auto content = read_file(path);
  if (!content && errno == EOVERFLOW) return "is larger than 16 MiB";
  if (!content && errno != ENOENT) return "cannot be read: " + last_error();
  std::string_view text = content ? *content : std::string_view();
  if (text.find('\0') != text.npos) return "is not UTF-8 text; if it is UTF-16, save it as UTF-8";
  if (text.substr(0, kByteOrderMark.size()) == kByteOrderMark)
    text.remove_prefix(kByteOrderMark.size());
  for (std::string_view line : split(text, "\r\n")) {
    bool enabled = line[0] != '#';
    std::string_view domain = enabled ? line : trimmed(line.substr(1));
    if (!domain.empty()) enabled_[std::string(domain)] = enabled;
  }
  path_ = path;
  return "";
}

bool DomainFilter::accepts(std::string_view domain) const {
  auto listed = enabled_.find(trimmed(domain));
  if (listed != enabled_.end() && !listed->second) return false;
  // Pauses are recorded in the domain IntelSEAPI, and must show whichever domains were asked for.
  bool included = include_.empty() || matches_any(include_, domain) || domain == "IntelSEAPI";
  return included && !matches_any(exclude_, domain);
}

std::string DomainFilter::write_back(const std::vector<std::string_view>& domains) const {
  if (path_.empty()) return "";
  std::unique_ptr<char, void (*)(void*)> target(realpath(path_.c_str(), nullptr), free);
  std::string path = target ? target.get() : path_;
  Descriptor folder(parent_folder(path), O_RDONLY | O_DIRECTORY);
  lock_folder(folder);

  DomainFilter current({}, {});
  if (std::string problem = current.load(path); !problem.empty()) return problem;
  for (std::string_view domain : domains)
    if (fits_on_a_line(trimmed(domain))) current.enabled_.emplace(trimmed(domain), true);
  std::string text;
  for (const auto& [domain, enabled] : current.enabled_)
    text += (enabled ? "" : "#") + domain + "\n";
  if (read_file(path) == text || replace_file(path, text)) return "";
  return "cannot be written: " + last_error();
}

}  // namespace collector
