#include "recordings/recordings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>

#include <atomic>
#include <map>
#include <optional>

#include "base/disk.h"
#include "base/lock.h"
#include "base/rank.h"
#include "base/stderr.h"
#include "core/registry.h"
#include "core/warnings.h"
#include "recordings/output_changes.h"
#include "recordings/pauses.h"
#include "recordings/variables.h"
#include "sinks/forward/forward_sink.h"
#include "sinks/forward/nvtx/tool.h"
#include "sinks/forward/targets.h"
#include "sinks/packed/packed_sink.h"
#include "sinks/sea/sea_sink.h"

namespace collector {
namespace {

// The environment's recording exists even when it has no output, because a control key may give it
// one.
constexpr uint64_t kFromEnvironment = 1;
constexpr int kMaxInherited = 32;
constexpr char kKernelMarker[] = "/sys/kernel/tracing/trace_marker";

struct Recording {
  Settings settings;
  std::shared_ptr<DomainFilter> filter;
  // Its sinks on disk that are switched on. The cuts and the ring act on these.
  std::vector<std::shared_ptr<FileSink>> files;
  std::string cut;
  unsigned autocuts = 0;
  // The formats that it has written. It keeps to them when the output moves.
  bool packed = false, sea = false;
  // If the environment started it, this is what follows the names of its variables.
  std::optional<std::string> suffix;
};

using Recordings = std::map<uint64_t, Recording>;
Recordings& recordings() { return immortal<Recordings>(); }

bool open_files(uint64_t number, Recording& recording) {
  const Settings& settings = recording.settings;
  std::vector<std::shared_ptr<FileSink>> sinks;
  if (!settings.output.empty()) sinks.push_back(make_packed_sink(settings));
  if (!settings.sea.empty()) sinks.push_back(make_sea_sink(settings));
  recording.files.clear();
  for (const auto& sink : sinks) {
    if (!recording.cut.empty()) sink->cut(recording.cut, read_clock());
    if (!add_output(number, sink, recording.filter, settings.nvtx)) return false;
    recording.files.push_back(sink);
  }
  return true;
}

// The forwarding sink has an owner number of its own, so that it stays on when the recording's
// files are moved.
uint64_t forwarding_owner(uint64_t number) { return ~number; }

bool open_forwarding(uint64_t number, const Recording& recording) {
  const std::string& target = recording.settings.forward;
  const bool to_nvtx = target == forward::kNvtxTarget;
  // The environment's recording lasts as long as the process, so the tool would get each event
  // twice.
  if (to_nvtx && number != kFromEnvironment &&
      recordings()[kFromEnvironment].settings.forward == target)
    return true;
  return target.empty() || add_output(forwarding_owner(number), make_forward_sink(target),
                                      recording.filter, recording.settings.nvtx && !to_nvtx);
}

bool open_outputs(uint64_t number, Recording& recording) {
  return open_files(number, recording) && open_forwarding(number, recording);
}

void update_features() {
  uint32_t wanted = 0;
  bool has_ring = false;
  for (const auto& [number, recording] : recordings()) {
    wanted |= recording.settings.features;
    has_ring |= recording.settings.ring_ns || recording.settings.ring_size;
  }
  features = wanted;
  any_ring = has_ring;
  advance_epoch();
}

void write_time_sync_to(const std::string& path) {
  if (path.empty()) return;
  Descriptor marker(path, O_WRONLY | O_APPEND | O_CREAT);
  for (int line = 0; line < 5; ++line) {
    std::string text = "IntelSEAPI_Time_Sync: " + std::to_string(read_clock()) + "\n";
    if (!marker.is_ours() || !write_all(marker.number(), text))
      return warn("cannot write time sync markers to " + path + ": " + last_error());
  }
}

std::string filter_problem(const Recording& recording, const std::string& problem) {
  return "the filter file " + recording.settings.filter_file + " (INTEL_SEA_FILTER) " + problem;
}

// Updates the filter file and writes the last time sync markers, as a recording does when it ends.
// The caller must not hold the Lock.
void write_side_files(const Recording& recording) {
  std::vector<std::string_view> domains;
  for (const Domain* domain : with_lock(all_domains)) domains.push_back(domain->text);
  if (std::string problem = recording.filter->write_back(domains); !problem.empty())
    warn(filter_problem(recording, problem));
  write_time_sync_to(recording.settings.ftrace_marker);
}

void cut_recording(Recording& recording, const std::string& name) {
  recording.cut = name;
  static uint64_t latest_cut;
  uint64_t time = current_thread().clock.ordered_now(latest_cut);
  for (const auto& file : recording.files) {
    file->create_for_others();  // A process that only cuts still divides its workers' events.
    file->cut(name, time);
  }
  // Writing the cut's own marker into the full file may have asked for another cut.
  Lock::afterwards([] { autocut_due = false; });
  explain("cut " + name);
}

void start_from_variables(const std::string& suffix) {
  std::vector<std::string> problems;
  Settings settings =
      read_settings([&](const char* name) { return getenv((name + suffix).c_str()); }, problems);
  for (const auto& [number, recording] : recordings())
    if (!settings.output.empty() && settings.output == recording.settings.output) return;
  update_path_variables(settings, suffix);
  if (uint64_t number = start_recording(settings, problems)) recordings()[number].suffix = suffix;
}

}  // namespace

void start_from_environment() {
  Lock lock;
  start_rank();
  start_from_variables("");
  set_process_filter(recordings()[kFromEnvironment].filter);
  // A parent that has several recordings passes the others on as PYITTBIND_OUTPUT_2 and so on.
  for (int number = 2; number <= kMaxInherited; ++number) {
    std::string suffix = "_" + std::to_string(number);
    if (getenv(("PYITTBIND_OUTPUT" + suffix).c_str())) start_from_variables(suffix);
  }
}

const char* forward_to_nvtx_tool() {
  Lock lock;
  Recording& recording = recordings()[kFromEnvironment];
  const char* tool = forward::named_nvtx_tool();
  if (tool && recording.settings.forward.empty()) {
    recording.settings.forward = forward::kNvtxTarget;
    open_forwarding(kFromEnvironment, recording);
  }
  return recording.settings.forward == forward::kNvtxTarget ? tool : nullptr;
}

uint64_t next_owner() {
  static std::atomic<uint64_t> next{kFromEnvironment};
  return next++;
}

uint64_t start_recording(const Settings& settings, std::vector<std::string> problems) {
  Lock lock;
  remember_stderr();
  uint64_t number = next_owner();
  Recording& recording = recordings()[number];
  recording.settings = settings;
  recording.packed = !settings.output.empty();
  recording.sea = !settings.sea.empty();
  recording.filter = std::make_shared<DomainFilter>(settings.include, settings.exclude);
  if (!settings.filter_file.empty())
    if (std::string problem = recording.filter->load(settings.filter_file); !problem.empty())
      problems.push_back(filter_problem(recording, problem + "; going on without it"));
  if (!open_outputs(number, recording)) {
    close_outputs(number);
    recordings().erase(number);
    return 0;
  }
  update_features();
  if (settings.paused) start_paused();
  if (is_detached()) problems.push_back("nothing can be recorded after detach()");
  for (const std::string& problem : problems) warn(problem);
  Lock::afterwards([path = settings.ftrace_marker] { write_time_sync_to(path); });
  if (recording.packed) explain("recording into " + settings.output);
  if (recording.sea) explain("recording into " + settings.sea + "-<pid>");
  if (!recording.packed && !recording.sea)
    explain("writing no trace: neither PYITTBIND_OUTPUT nor INTEL_SEA_SAVE_TO is set");
  return number;
}

bool started_paused(uint64_t number) {
  Lock lock;
  auto found = recordings().find(number);
  return found != recordings().end() && found->second.settings.paused;
}

void stop_recording(uint64_t number) {
  auto stopped = with_lock([&] { return recordings().extract(number); });
  // The outputs are still open, so that they get any warning about these files.
  if (stopped) write_side_files(stopped.mapped());
  stopped = {};
  Lock lock;
  close_outputs(number);
  close_outputs(forwarding_owner(number));
  update_features();
}

void finish_recordings_at_exit() {
  for (const auto& [number, recording] : with_lock([] { return recordings(); }))
    write_side_files(recording);
  Lock lock;
  // Only the Python package tells us when a variable changes. For other programs this is the last
  // chance to notice, but one that has had children may have set the variables for those.
  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  if (!children.ru_maxrss) update_rank();
  for_each_sink([](Sink& sink) { sink.end(Ending::kExiting); });
}

void restart_recordings_in_child() {
  abandon_outputs();
  inherit_rank();
  for (auto& [number, recording] : recordings()) open_outputs(number, recording);
}

std::string update_rank(int32_t rank, int32_t size) {
  Lock lock;
  reread_rank_variables();
  std::string for_children = offer_rank(rank, size);
  for (const auto& [number, recording] : recordings())
    for (const auto& file : recording.files) file->set_rank(known_rank());
  return for_children;
}

void cut(const std::string& name) {
  Lock lock;
  for (auto& [number, recording] : recordings()) cut_recording(recording, name);
}

void cut_automatically() {
  Lock lock;
  if (!autocut_due.exchange(false)) return;
  for (auto& [number, recording] : recordings())
    if (recording.settings.autocut_size)
      cut_recording(recording, "autocut#" + std::to_string(recording.autocuts++));
}

void set_ring(const std::string& seconds) {
  Settings parsed;
  if (const char* expected = apply_setting(parsed, "INTEL_SEA_RING", seconds))
    return warn("__sea_set_ring should be " + std::string(expected) + ", not \"" + seconds + "\"");
  Lock lock;
  for (auto& [number, recording] : recordings()) {
    recording.settings.ring_ns = parsed.ring_ns;
    for (const auto& file : recording.files) file->set_ring(parsed.ring_ns);
  }
  update_features();
}

void move_output(const std::string& path) {
  Lock lock;
  // Only the newest recording moves, because two recordings in one folder would show every event
  // twice.
  auto& [number, recording] = *recordings().rbegin();
  if (!recording.packed && !path.empty()) recording.sea = true;
  if (recording.packed) recording.settings.output = absolute_path(path);
  if (recording.sea) recording.settings.sea = absolute_path(path);
  if (recording.suffix) update_path_variables(recording.settings, *recording.suffix);
  close_outputs(number);
  if (!open_files(number, recording)) warn("cannot move the output: there are too many outputs");
  explain(path.empty() ? "stopped recording" : "moved the output to " + path);
}

void write_time_sync() {
  Lock lock;
  std::string path = kKernelMarker;
  for (const auto& [number, recording] : recordings())
    if (!recording.settings.ftrace_marker.empty()) path = recording.settings.ftrace_marker;
  Lock::afterwards([path] { write_time_sync_to(path); });
}

void explain(const std::string& message) {
  Lock lock;
  for (const auto& [number, recording] : recordings())
    if (recording.settings.verbose) return say(message);
}

}  // namespace collector
