#include "open_tasks.h"

#include <unordered_set>

namespace reader {
namespace {

// Once a task has this many children, their time is added up and their intervals are dropped.
constexpr size_t kRecentChildren = 4096;
constexpr size_t kAttachmentsBeforePruning = 1024;

bool replaces_earlier(const Record& record) {
  return record.is(packed::Kind::kMetadata) && record.fields.type != packed::kFormatted;
}

}  // namespace

void Cover::clear() {
  recent_.clear();
  settled_.clear();
  settled_until_ = INT64_MIN;
  entered_ = 0;
}

void Cover::add(int64_t start, int64_t end, int64_t from, const Windows& windows) {
  if (recent_.size() == kRecentChildren) {
    if (entered_) recent_.push_back({std::min(entered_since_, start), end});
    settle(from, INT64_MAX, windows);
  }
  recent_.emplace_back(start, end);
}

void Cover::enter(int64_t start) {
  entered_since_ = entered_++ ? std::min(entered_since_, start) : start;
}

void Cover::leave(int64_t end, int64_t from, const Windows& windows) {
  if (entered_ == 1) add(entered_since_, end, from, windows);
  --entered_;
}

void Cover::finish(int64_t from, int64_t to, const Windows& windows) {
  if (entered_) recent_.push_back({entered_since_, to});
  if (!recent_.empty()) settle(from, to, windows);
}

int64_t Cover::total(const Window* window) const {
  auto found = std::partition_point(settled_.begin(), settled_.end(),
                                    [&](auto& one) { return one.first < window; });
  return found != settled_.end() && found->first == window ? found->second : 0;
}

void Cover::settle(int64_t from, int64_t to, const Windows& windows) {
  if (!std::is_sorted(recent_.begin(), recent_.end())) std::sort(recent_.begin(), recent_.end());
  for (auto [start, end] : recent_) {
    start = std::max({start, from, settled_until_});
    end = std::min(end, to);
    if (end <= start) continue;
    for (auto window = windows.after(start); window != windows.end() && window->from < end;
         ++window) {
      if (settled_.empty() || settled_.back().first != window) settled_.emplace_back(window, 0);
      settled_.back().second += std::min(end, window->to) - std::max(start, window->from);
    }
    settled_until_ = end;
  }
  recent_.clear();
}

void OpenTask::attach(const Record& record, std::string_view data) {
  // A long task may keep getting new values for the same key. Drop the replaced ones now and then,
  // so that memory does not grow without limit.
  if (attachments.size() >= kAttachmentsBeforePruning &&
      attachments.size() == attachments.capacity()) {
    std::unordered_set<uint64_t> keys;
    auto outdated = [&](const Attachment& old) {
      return replaces_earlier(old.record) && !keys.insert(old.record.fields.name).second;
    };
    auto kept = std::remove_if(attachments.rbegin(), attachments.rend(), outdated);
    attachments.erase(attachments.begin(), kept.base());
    attachments.reserve(2 * attachments.size());
  }
  attachments.push_back({record, std::string(data)});
}

OpenTasks::Iterator OpenTasks::insert(Iterator before) {
  if (spare_.empty()) spare_.emplace_front();
  Iterator task = spare_.begin();
  tasks.splice(before, spare_, task);
  task->children.clear();
  task->indexed = false;
  task->home = this;
  return task;
}

void OpenTasks::erase(Iterator task) {
  if (task->indexed) index_.erase(task->key);
  task->attachments.clear();
  spare_.splice(spare_.begin(), tasks, task);
}

void OpenTasks::adopt(Iterator task, uint64_t key) {
  OpenTasks& former = *std::exchange(task->home, this);
  if (std::exchange(task->indexed, false)) former.index_.erase(task->key);
  task->key = key;
  tasks.splice(tasks.end(), former.tasks, task);
}

uint64_t OpenTasks::innermost() const {
  return std::max(tasks.empty() ? 0 : tasks.back().key,
                  ghosts.empty() ? 0 : ghosts.rbegin()->first);
}

OpenTasks::Iterator OpenTasks::find(uint64_t key) {
  if (tasks.empty()) return tasks.end();
  if (tasks.back().key == key) return std::prev(tasks.end());
  // Fill the index only now, since most tasks end innermost first and never need it.
  for (Iterator task = tasks.end(); task != tasks.begin() && !(--task)->indexed;) {
    task->indexed = true;
    index_[task->key] = task;
  }
  auto found = index_.find(key);
  return found == index_.end() ? tasks.end() : found->second;
}

}  // namespace reader
