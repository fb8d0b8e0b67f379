#include "sinks/sea/sea_folder.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <utility>

#include "base/disk.h"
#include "base/lock.h"
#include "core/task_paths.h"
#include "sinks/sea/sea_file.h"
#include "sinks/sea/sea_text.h"

namespace collector::sea {
namespace {

// The space that the smallest file takes on most file systems.
constexpr size_t kDiskBlock = 4096;

bool is_reserved(std::string_view name) {
  size_t dot = name.rfind('.');
  std::string_view ending = dot == name.npos ? "" : name.substr(dot);
  for (std::string_view ours : {".str", ".tid", ".pid", ".mdl", ".domain", ".name"})
    if (ending == ours) return true;
  for (std::string_view ours :
       {"", ".", "..", "process.dct", "stat.mem", "warnings.txt", "rank.txt"})
    if (name == ours) return true;
  // The converter empties the first for its results, stops on the ends of tasks in the second, and
  // opens the third as a file.
  return name == "transform" || name == "Metal" || name == "data.jit";
}

uint32_t capped(uint64_t value, uint32_t most = UINT32_MAX) {
  return std::min<uint64_t>(value, most);
}

void append_statistics(const TaskPath& path, std::string& bytes, std::vector<const Name*>& names) {
  put(bytes, capped(path.by_size.size()));
  for (const auto& [size, blocks] : path.by_size)
    put(bytes, capped(size), capped(blocks.live, INT32_MAX), capped(blocks.peak));
  put(bytes, capped(path.children.size()));
  for (const auto& [step, child] : path.children) {
    auto [domain, name, function] = step;
    put(bytes, uint64_t{domain->index}, name ? uint64_t{name->index} : function);
    names.push_back(name);
    append_statistics(child, bytes, names);
  }
}

}  // namespace

bool Folder::create(const std::string& prefix) {
  if (!make_folders(parent_folder(prefix))) return false;
  // After an exec, or when a pid is reused, the folder already holds another trace. A part's number
  // is then added. The converter needs the name to start with "pid-" and to end in "-" and the pid.
  for (unsigned part = 1;; ++part) {
    std::string path =
        prefix + (part > 1 ? "-part" + std::to_string(part) : "") + "-" + std::to_string(getpid());
    if (mkdir(path.c_str(), 0777) == 0) {
      path_ = path;
      return write("process.dct", "{'time_freq':1000000000, 'bits':64}") &&
             (notes_.empty() || write("warnings.txt", notes_));
    }
    if (errno != EEXIST) return false;
  }
}

bool Folder::write(const std::string& name, std::string_view bytes) const {
  return write_file(path_ + "/" + name, bytes);
}

bool Folder::define(const Event& definition) {
  switch (definition.kind) {
    case Kind::kDomain:
      return !directory_of(definition.domain).empty();
    case Kind::kModule:
      return define_module(definition.fields.address, std::string(definition.data));
    case Kind::kTrack:
      return define_track(*definition.track);
    default:
      return true;
  }
}

bool Folder::define_module(uint64_t lowest, const std::string& module) const {
  struct stat file{};
  if (module.find(".so") != module.npos) stat(module.c_str(), &file);
  return write(std::to_string(lowest) + ".mdl", module + " " + std::to_string(file.st_size));
}

bool Folder::define_track(const Track& track) const {
  std::string pid = std::to_string(track.group ? track_pid(track) : getpid());
  if (track.group && !write(pid + ".pid", plain_name(track.group->text))) return false;
  return write(pid + "," + std::to_string(track_tid(track)) + ".tid", plain_name(track.name->text));
}

bool Folder::use_name(const Name* name) {
  if (!name) return true;
  if (name->index >= names_written_.size()) names_written_.resize(2 * name->index);
  if (names_written_[name->index]) return true;
  size_of_names_ += std::max(name->text.size(), kDiskBlock);
  std::string handle = std::to_string(name->index), shown = plain_name(name->text);
  // The converter removes the colons at the end of a name, and stops if nothing is left.
  if (shown.find_first_not_of(':') == shown.npos) {
    if (!write(handle + ".name", shown)) return false;
    shown.insert(0, "(unnamed)");
  }
  return names_written_[name->index] = write(handle + ".str", shown);
}

bool Folder::use_function(uint64_t address) {
  if (!address || !functions_written_.insert(address).second) return true;
  size_of_names_ += kDiskBlock;
  // This is how the converter names a function that it cannot look up.
  char name[32];
  snprintf(name, sizeof name, "func<0x%" PRIX64 ">", address);
  return write(std::to_string(Record::function_handle(address)) + ".str", name);
}

bool Folder::name_thread(uint32_t tid, std::string_view name) {
  return write(std::to_string(getpid()) + "," + std::to_string(tid) + ".tid", plain_name(name));
}

const std::string& Folder::directory_of(const Domain* domain) {
  std::string& directory = directories_[domain];
  if (!directory.empty()) return directory;
  std::string name = file_name(domain->text);
  if (domain == &kRestOfMemory) name += "~";
  while (is_reserved(name) || !taken_.insert(name).second)
    name += "~" + std::to_string(domain->index);
  if (mkdir((path_ + "/" + name).c_str(), 0777) == 0 &&
      (name == domain->text || write(name + ".domain", domain->text)))
    directory = path_ + "/" + name;
  return directory;
}

bool Folder::set_rank(int32_t rank) {
  return std::exchange(rank_, rank) == rank || write("rank.txt", std::to_string(rank));
}

bool Folder::write_memory_statistics() {
  std::string bytes;
  std::vector<const Name*> names;
  {
    Lock lock;
    append_statistics(root_task_path(), bytes, names);
  }
  return std::all_of(names.begin(), names.end(),
                     [&](const Name* name) { return use_name(name); }) &&
         write("stat.mem", bytes);
}

// On a full disk the file stays empty. Readers take an empty file to mean that the recording
// stopped early.
void Folder::note(const std::string& message) {
  notes_ += plain_name(message) + "\n";
  if (!path_.empty()) write("warnings.txt", notes_);
}

}  // namespace collector::sea
