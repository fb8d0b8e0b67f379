#include "base/ancestors.h"

#include <stdlib.h>
#include <unistd.h>

#include <string>

#include "base/disk.h"
#include "base/text.h"

namespace collector {
namespace {

// Positions among the fields of /proc/PID/stat that follow the program's name.
constexpr size_t kParent = 1, kStartTime = 19;

std::string process_file(uint32_t pid, const char* name) {
  return read_file("/proc/" + std::to_string(pid) + "/" + name).value_or("");
}

uint64_t status_field(uint32_t pid, size_t position) {
  const std::string status = process_file(pid, "stat");
  // The name is in parentheses, and may itself hold those and spaces.
  const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), " ");
  if (position >= fields.size()) return 0;
  return strtoull(std::string(fields[position]).c_str(), nullptr, 10);
}

}  // namespace

std::vector<uint32_t> ancestor_pids(size_t count) {
  std::vector<uint32_t> pids;
  for (uint32_t pid = getppid(); pid && pids.size() < count; pid = status_field(pid, kParent))
    pids.push_back(pid);
  return pids;
}

uint64_t first_process_with(std::string_view variable) {
  const std::string entry = '\0' + std::string(variable) + '=';
  uint32_t first = getpid();
  for (uint32_t pid = getppid(); pid; pid = status_field(pid, kParent)) {
    if (('\0' + process_file(pid, "environ")).find(entry) == std::string::npos) break;
    first = pid;
  }
  // A pid has at most 22 bits.
  const uint64_t started = status_field(first, kStartTime);
  return started ? started << 22 | first : 0;
}

}  // namespace collector
