#include "sinks/sea/sea_open_tasks.h"

#include <unistd.h>

#include <algorithm>

namespace collector::sea {
namespace {

constexpr size_t kMaxOpen = 256;

bool is_begin(int type) {
  return type == Record::kTaskBegin || type == Record::kOverlappedBegin ||
         type == Record::kFrameBegin;
}

}  // namespace

void OpenTasks::follow(const Record& record) {
  if (is_begin(record.type)) {
    if (now_.size() == kMaxOpen) now_.erase(now_.begin());
    now_.push_back(record);
  } else if (is_begin(record.type - 1)) {
    auto begin = std::find_if(now_.rbegin(), now_.rend(), [&](const Record& open) {
      return open.type == record.type - 1 && open.id == record.id;
    });
    if (begin != now_.rend()) now_.erase(std::next(begin).base());
  }
}

bool OpenTasks::save(const std::string& path) {
  unlink(path.c_str());
  File file(path);
  bool written = std::all_of(at_last_switch_.begin(), at_last_switch_.end(),
                             [&](const Record& begin) { return file.append(begin); });
  at_last_switch_ = now_;
  return written;
}

}  // namespace collector::sea
