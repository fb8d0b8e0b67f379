// Clock domains and tracks, which let a program record on another clock or timeline than its
// thread's own.

#include <algorithm>
#include <deque>
#include <map>

#include "core/code_addresses.h"
#include "entries/itt/entries.h"

// ITT's header makes the first three members public, so they must stay as they are.
struct IttClockDomain {
  IttClockInfo info;
  IttClockCallback callback;
  void* data;
  uint64_t anchor_ns;
  const collector::Module* module;
};

namespace collector {
namespace {

struct Clocks {
  std::deque<IttClockDomain> domains;
  std::deque<Module> modules;
};

using Tracks = std::map<std::pair<const Name*, const Name*>, Track>;

// The callback is the client's code and may even be Python, so it runs outside `guarded` and
// without the Lock.
void synchronize(IttClockDomain& clock) {
  IttClockInfo info{};
  if (clock.callback) clock.callback(&info, clock.data);
  uint64_t now = read_clock();
  guarded([&] {
    Lock lock;
    clock.info = info;
    clock.anchor_ns = now;
    if (!info.frequency)
      warn("a clock domain has frequency 0; its events are shown at the time of their calls");
  });
}

}  // namespace

uint64_t ticks_to_nanoseconds(const IttClockDomain* clock, uint64_t timestamp) {
  Lock lock;
  if (!clock->info.frequency) return 0;
  __int128_t ticks = __int128_t{timestamp} - clock->info.base;
  __int128_t ns = clock->anchor_ns + ticks * kSecond / clock->info.frequency;
  return ns ? static_cast<uint64_t>(std::clamp<__int128_t>(ns, INT64_MIN, INT64_MAX)) : 1;
}

namespace entry {

// The thread's own clock can be a little ahead of the real one, or behind. Only a reading of that
// clock is sure to lie between the thread's records before and after.
uint64_t get_timestamp() {
  if (this_thread.depth) return read_clock();
  uint64_t now = 0;
  guarded([&] { now = this_thread.thread ? this_thread.thread->clock.now() : 0; });
  return now ? now : read_clock();
}

IttClockDomain* clock_domain_create(IttClockCallback callback, void* data) {
  auto* clock = create<IttClockDomain>([&] {
    Module module = module_at(reinterpret_cast<void*>(callback));
    Lock lock;
    Clocks& clocks = immortal<Clocks>();
    const Module* kept = &clocks.modules.emplace_back(module);
    return &clocks.domains.emplace_back(IttClockDomain{{}, callback, data, 0, kept});
  });
  synchronize(*clock);
  return clock;
}

void clock_domain_reset() {
  std::vector<IttClockDomain*> clocks;
  guarded([&] {
    {
      Lock lock;
      for (IttClockDomain& clock : immortal<Clocks>().domains) clocks.push_back(&clock);
    }
    auto is_unloaded = [](const IttClockDomain* clock) {
      return !(module_at(reinterpret_cast<void*>(clock->callback)) == *clock->module);
    };
    clocks.erase(std::remove_if(clocks.begin(), clocks.end(), is_unloaded), clocks.end());
  });
  for (IttClockDomain* clock : clocks) synchronize(*clock);
}

// A group needs nothing but its name. ITT's own struct for a group also starts with a pointer to
// its name's handle. A group without a name is this process.
IttTrackGroup* track_group_create(IttString* name, int) {
  return create<IttTrackGroup>([&] {
    const Name* interned = name ? name_of(name) : nullptr;
    Lock lock;
    auto& groups = immortal<std::map<const Name*, const Name*>>();
    return &groups.emplace(interned, interned).first->second;
  });
}

IttTrack* track_create(IttTrackGroup* group_handle, IttString* name_handle, int) {
  return create<IttTrack>([&] {
    const Name* group = group_handle ? *reinterpret_cast<const Name**>(group_handle) : nullptr;
    const Name* name = name_of(name_handle);
    Lock lock;
    Tracks& tracks = immortal<Tracks>();
    auto [at, added] = tracks.try_emplace({group, name});
    Track& track = at->second;
    if (added) {
      track = {group, name, static_cast<uint32_t>(tracks.size())};
      add_definition(definition_of(track));
    }
    return &track;
  });
}

void set_track(IttTrack* handle) {
  with_thread([&](Thread& thread) {
    auto* track = reinterpret_cast<const Track*>(handle);
    thread.track = track && track->index ? track : nullptr;
    thread.close_fast_path();
  });
}

}  // namespace entry
}  // namespace collector
