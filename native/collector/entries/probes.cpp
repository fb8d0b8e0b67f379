// The exports of collector_probes.h, but for the tasks, which are in itt/tasks.cpp.

#include <cstdio>

#include "core/registry.h"
#include "core/samples.h"
#include "core/thread_directory.h"
#include "entries/call.h"

using namespace collector;

IttString* pyittbind_collector_function(const char* name, const char* file, uint32_t line,
                                        int is_library) {
  return create<IttString>([&] {
    return &intern_function(text_or_empty(name), text_or_empty(file), line, is_library)->handle;
  });
}

void pyittbind_collector_suggest_name(uint32_t tid, const char* name) {
  with_thread([&](Thread& thread) {
    Lock lock;
    ThreadEntry& entry = thread_directory()[tid];
    entry.is_ignored |= !name;
    if (name && !entry.is_chosen) entry.name = std::string_view(name).substr(0, kMaxThreadName);
    if (tid == thread.tid) return thread.close_fast_path(), thread.update_directory();
    // That thread learns of it when it next renews its copy of the shared state.
    advance_epoch();
  });
}

void pyittbind_collector_thread_name(uint32_t tid, char* name, size_t size) {
  guarded([&] {
    Lock lock;
    auto found = thread_directory().find(tid);
    snprintf(name, size, "%s", found == thread_directory().end() ? "" : found->second.name.c_str());
  });
}

void pyittbind_collector_sample(const SamplingRound* round) {
  if (round) with_thread([&](Thread& thread) { record_round(thread, *round); });
}
