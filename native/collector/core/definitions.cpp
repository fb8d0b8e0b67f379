#include "core/definitions.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/code_addresses.h"
#include "core/task_paths.h"

namespace collector {
namespace {

// Returns whether the event's `address` is a function's, and its data a stack.
bool refers_to_code(const Event& event) {
  return event.kind == Kind::kTaskBegin || event.kind == Kind::kSpanBegin ||
         event.kind == Kind::kSpanEnd || event.kind == Kind::kCounter || event.kind == Kind::kPath;
}

Event at_time(Event definition, uint64_t time) {
  definition.time = time;
  return definition;
}

}  // namespace

bool NumberSet::add(uint64_t number) {
  if (has(number)) return false;
  size_t word = number / 64;
  if (word >= size_) words_.resize(word + 1), size_ = words_.size();
  if (!words_[word]) used_.push_back(word);
  words_[word] |= uint64_t{1} << number % 64;
  return true;
}

void NumberSet::clear() {
  for (size_t word : used_) words_[word] = 0;
  used_.clear();
}

bool Definitions::suffice_for(const Event& event) const {
  const packed::Fields& fields = event.fields;
  return (!fields.domain || domains_.has(fields.domain)) &&
         (!fields.name || names_.has(fields.name)) &&
         (!fields.track || tracks_.has(fields.track)) &&
         (!event.type_name || names_.has(event.type_name->index)) && !event.path && !event.frames &&
         !(refers_to_code(event) && (fields.address || !event.data.empty()));
}

void Definitions::append(const Event& event, std::vector<Event>& records) {
  const packed::Fields& fields = event.fields;
  if (fields.domain && domains_.add(fields.domain))
    records.push_back(at_time(definition_of(*event.domain), event.time));
  if (fields.name) append_name(event.name, event.time, records);
  append_name(event.type_name, event.time, records);
  if (fields.track && tracks_.add(fields.track)) {
    append_name(event.track->group, event.time, records);
    append(at_time(definition_of(*event.track), event.time), records);
  }
  append_path(event.path, event.time, records);
  if (event.frames) append_stack(*event.frames, event.time, records);
  if (refers_to_code(event)) {
    append_module(fields.address, event.time, records);
    for (size_t at = 0; at < event.data.size(); at += sizeof(uint64_t)) {
      uint64_t address;
      std::memcpy(&address, &event.data[at], sizeof address);
      append_module(address, event.time, records);
    }
  }
  records.push_back(event);
}

void Definitions::append_name(const Name* name, uint64_t time, std::vector<Event>& records) {
  if (!name) return;
  append_name(name->file, time, records);
  uint64_t index = name->index;
  uint64_t& recent = passing_names_[index % std::size(passing_names_)];
  if (name->is_passing() ? std::exchange(recent, index) != index : names_.add(index))
    records.push_back(at_time(definition_of(*name), time));
}

void Definitions::append_module(uint64_t address, uint64_t time, std::vector<Event>& records) {
  const Event* module = address ? definition_of_module_at(address) : nullptr;
  if (module && modules_.insert(module->fields.address).second)
    records.push_back(at_time(*module, time));
}

void Definitions::append_path(const TaskPath* path, uint64_t time, std::vector<Event>& records) {
  // A loop, since a recursion through 256 tasks might not fit a small thread's stack.
  for (; path && paths_.add(path->index); path = path->parent)
    append(at_time(path->definition(), time), records);
}

void Definitions::append_stack(const std::vector<StackFrame>& frames, uint64_t time,
                               std::vector<Event>& records) {
  // A long run may have any number of stacks. One that was forgotten is simply defined again.
  constexpr size_t kMostStacks = 100'000;
  if (stacks_.size() > kMostStacks) stacks_.clear();
  size_t known = frames.size();
  while (known && !stacks_.count(frames[known - 1].index)) --known;
  for (; known < frames.size(); ++known) {
    Event path(Kind::kPath, nullptr, frames[known].function);
    path.fields.index = frames[known].index;
    path.fields.value = known ? frames[known - 1].index : 0;
    path.fields.count = frames[known].line;
    append(at_time(path, time), records);
    stacks_.insert(path.fields.index);
  }
}

void Definitions::forget() {
  for (NumberSet* set : {&domains_, &names_, &tracks_, &paths_}) set->clear();
  modules_.clear();
  stacks_.clear();
  std::fill(std::begin(passing_names_), std::end(passing_names_), 0);
}

}  // namespace collector
