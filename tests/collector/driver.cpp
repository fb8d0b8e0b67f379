// Makes the ITT calls that a script on stdin lists, one a line, so that the tests of the collector
// need no Python in the traced process and can run under the sanitizers.
//
// In a word, %XX is a byte, {i} the innermost loop's index, and a lone - is NULL.
// Blocks end at `done`: `repeat N`, `for SECONDS`, `thread` (joined at once), `spawn` (joined at
// `join`, or never), `fork` (waited for at `wait`) and `atexit`.

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <map>
#include <sstream>
#include <thread>
#include <vector>

#include "collector_api.h"
#include "collector_probes.h"
#include "collector_tasks.h"

namespace {

struct Line {
  std::vector<std::string> words;
  std::vector<Line> body;
};

struct Words {
  std::vector<std::string> all;

  const char* text(size_t at) const {
    return at < all.size() && all[at] != "-" ? all[at].c_str() : nullptr;
  }
  uint64_t number(size_t at) const { return text(at) ? std::stoull(all[at], nullptr, 0) : 0; }
  void* address(size_t at) const { return reinterpret_cast<void*>(number(at)); }
  // An id that starts with g is one that the package could have made up.
  IttId id(size_t at) const {
    if (text(at) && all[at][0] == 'g')
      return {PYITTBIND_GENERATED_ID, stoull(all[at].substr(1)), 0};
    return {0, number(at), 0};
  }
};

void* library;
const IttTable* itt;
auto& threads = *new std::vector<std::thread>;
const Line* at_exit;

#define EXPORTED(name) reinterpret_cast<decltype(&name)>(dlsym(library, #name))

IttDomain* domain(const Words& w) { return w.text(1) ? itt->domain_create(w.text(1)) : nullptr; }
IttString* name(const Words& w, size_t at = 2) {
  return w.text(at) ? itt->string_handle_create(w.text(at)) : nullptr;
}

size_t count_lines(const char* path) {
  std::ifstream file(path);
  return std::count(std::istreambuf_iterator<char>(file), {}, '\n');
}

uint64_t folder_size(const char* folder) {
  uint64_t size = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder))
    if (entry.is_regular_file()) size += entry.file_size();
  return size;
}

// Calls an entry point with every pointer NULL and every number `filler`.
template <class T>
T filled(int filler) {
  if constexpr (std::is_integral_v<T>) return filler;
  return T{};
}
template <class Result, class... Arguments>
void call_with(Result (*function)(Arguments...), int filler) {
  function(filled<Arguments>(filler)...);
}

void call_everything(int filler) {
  IttTable table = *itt;
  table.detach = table.thread_ignore = table.resume;
  auto call = [&](auto function) {
    using Type = decltype(function);
    if constexpr (std::is_same_v<Type, decltype(table.formatted_metadata_add)>)
      function(nullptr, nullptr);
    else if constexpr (std::is_same_v<Type, decltype(table.formatted_metadata_add_overlapped)>)
      function(nullptr, {}, nullptr);
    else
      call_with(function, filler);
  };
#define CALL(result, function, parameters) call(table.function);
  ITT_ENTRY_POINTS(CALL)
}

void out_of_range(const Words& w) {
  uint64_t data[4] = {1, 2, 3, 4};
  for (int bad : {-1, 99, INT32_MAX}) {
    itt->marker(domain(w), {}, name(w), bad);
    itt->metadata_add(domain(w), {}, name(w), bad, 1, data);
    itt->metadata_add_with_scope(domain(w), bad, name(w), ITT_TYPE_U64, 1, data);
    itt->relation_add(domain(w), {1, 0, 0}, bad, {2, 0, 0});
    itt->counter_set_value(itt->counter_create_typed(w.text(2), w.text(1), bad), data);
    itt->histogram_submit(itt->histogram_create(domain(w), w.text(2), bad, bad), 2, data, data);
    itt->event_start(bad);
  }
}

// `clock DOMAIN NAME FREQUENCY BASE BEGIN END` records a task on a new clock.
void task_on_clock(const Words& w) {
  auto read = [](IttClockInfo* info, void* data) { *info = *static_cast<IttClockInfo*>(data); };
  static IttClockInfo readings[16], *next = readings;
  *next = {w.number(3), w.number(4)};
  IttClockDomain* clock = itt->clock_domain_create(read, next++);
  itt->task_begin_ex(domain(w), clock, w.number(5), {}, {}, name(w));
  itt->task_end_ex(domain(w), clock, w.number(6));
}

// `clocks DOMAIN` records a marker at tick 0 of three clocks, before and after a reset.
void reset_clocks(const Words& w) {
  auto read = [](IttClockInfo* info, void*) { *info = {1000, 0}; };
  IttClockDomain* clocks[3];
  for (auto& clock : clocks) clock = itt->clock_domain_create(read, nullptr);
  for (const char* when : {"before", "after"}) {
    for (auto* clock : clocks)
      itt->marker_ex(domain(w), clock, 0, {}, itt->string_handle_create(when), 0);
    usleep(20'000);
    itt->clock_domain_reset();
  }
}

// What `enter` and `enter_plain` returned, by the task's name. Only the main thread adds to it.
auto& entered = *new std::map<std::string, TaskRef>;

void remember(const Words& w, TaskRef task) {
  if (gettid() == getpid() && w.text(2)) entered[w.text(2)] = task;
  printf("%lu %lu\n", task.began, task.tid);
}

// `enter DOMAIN NAME KIND ID PARENT WITHIN CONTINUES`, where WITHIN is an earlier task's name.
void enter(const Words& w) {
  CollectorBegin begin{TaskKind(w.number(3)), int(w.number(7)), domain(w), name(w)};
  begin.id = w.id(4), begin.parent = w.id(5);
  if (w.text(6)) begin.within = entered.at(w.text(6));
  remember(w, EXPORTED(pyittbind_collector_begin)(&begin));
}

// `look FUNCTION` is the first half of a sampler's round, and `hand_in` the second.
SampledFrame seen_frame;
SampledThread seen;

void look(const Words& w) {
  seen_frame = {EXPORTED(pyittbind_collector_function)(w.text(1), "file.py", 1, 0), 1};
  const uint64_t now = std::chrono::steady_clock::now().time_since_epoch().count();
  seen = {static_cast<uint32_t>(gettid()), 1, now, 1, &seen_frame, 1};
}

void hand_in(const Words&) {
  const SamplingRound round{1'000'000, &seen, 1, 0, {}};
  EXPORTED(pyittbind_collector_sample)(&round);
}

extern "C" [[gnu::noinline]] void stack_probe(const Words& w) {
  itt->task_begin(domain(w), {}, {}, name(w));
  itt->counter_inc_v3(domain(w), name(w));
  itt->task_end(domain(w));
  asm volatile("");
}

using Command = void (*)(const Words& w);
#define DO [](const Words& w [[maybe_unused]])
/* clang-format off */
const auto& commands = *new std::map<std::string, Command>{
  {"begin", DO { itt->task_begin(domain(w), w.id(3), w.id(4), name(w)); }},
  {"end", DO { itt->task_end(domain(w)); }},
  {"task", DO { itt->task_begin(domain(w), {}, {}, name(w)); itt->task_end(domain(w)); }},
  {"passing", DO { std::string text = w.all[2];
                   IttString handle{text.c_str(), nullptr, PYITTBIND_PASSING_NAME};
                   w.text(3) ? itt->task_begin_overlapped(domain(w), w.id(3), {}, &handle)
                             : itt->task_begin(domain(w), {}, {}, &handle); }},
  {"timed", DO { itt->task_begin_ex(domain(w), nullptr, w.number(3), {}, {}, name(w));
                 itt->task_end_ex(domain(w), nullptr, w.number(4)); }},
  {"function", DO { itt->task_begin_fn(domain(w), {}, {}, reinterpret_cast<void*>(stack_probe));
                    itt->task_end(domain(w)); }},
  {"start", DO { itt->task_begin_overlapped(domain(w), w.id(3), {}, name(w)); }},
  {"finish", DO { itt->task_end_overlapped(domain(w), w.id(2)); }},
  {"region", DO { itt->region_begin(domain(w), w.id(3), {}, name(w)); itt->region_end(domain(w), w.id(3)); }},
  {"enter", enter},
  {"look", look},
  {"hand_in", hand_in},
  {"enter_plain", DO { remember(w, EXPORTED(pyittbind_collector_begin_plain)(domain(w), name(w))); }},
  {"region_begin", DO { itt->region_begin(domain(w), w.id(3), {}, name(w)); }},
  {"region_end", DO { itt->region_end(domain(w), w.id(2)); }},
  {"frame_begin", DO { IttId id = w.id(2); itt->frame_begin_v3(domain(w), &id); }},
  {"frame_end", DO { IttId id = w.id(2); itt->frame_end_v3(domain(w), &id); }},
  {"event_start", DO { itt->event_start(itt->event_create(w.text(1), 0)); }},
  {"event_end", DO { itt->event_end(itt->event_create(w.text(1), 0)); }},
  {"number", DO { uint64_t bits = w.number(4); itt->metadata_add(domain(w), w.id(5), name(w), w.number(3), 1, &bits); }},
  {"sample", DO { uint64_t bits = w.number(4);
                  itt->counter_set_value(itt->counter_create_typed(w.text(2), w.text(1), w.number(3)), &bits); }},
  {"frame", DO { IttId id{7, 8, 0};
                 if (w.text(2)) itt->metadata_str_add(domain(w), id, nullptr, w.text(2), 0);
                 itt->frame_submit_v3(domain(w), &id, itt->get_timestamp(), ITT_TIMESTAMP_NONE);
                 if (id.d3) abort(); }},
  {"submit", DO { IttId id{7, 8, w.text(2) ? reinterpret_cast<uintptr_t>(name(w)) : w.number(3)};
                  itt->frame_submit_v3(domain(w), &id, itt->get_timestamp(), ITT_TIMESTAMP_NONE); }},
  {"real", DO { double value = std::stod(w.all[3]); itt->metadata_add(domain(w), w.id(4), name(w), ITT_TYPE_DOUBLE, 1, &value); }},
  {"pointer", DO { itt->metadata_add(domain(w), w.id(4), name(w), ITT_TYPE_UNKNOWN, 0, w.address(3)); }},
  {"event", DO { int event = itt->event_create(w.text(1), w.number(2)); itt->event_start(event); itt->event_end(event); }},
  {"marker", DO { itt->marker(domain(w), {}, name(w), w.number(3)); }},
  {"relate", DO { itt->relation_add(domain(w), w.id(2), w.number(3), w.id(4)); }},
  {"text", DO { itt->metadata_str_add(domain(w), w.id(4), name(w), w.text(3), 0); }},
  {"scoped", DO { itt->metadata_str_add_with_scope(domain(w), w.number(4), name(w), w.text(3), 0); }},
  {"numbers", DO { std::vector<uint64_t> values;
                   for (size_t at = 3; w.text(at); ++at) values.push_back(w.number(at));
                   itt->metadata_add(domain(w), {}, name(w), ITT_TYPE_U64, values.size(), values.data()); }},
  {"blob", DO { std::string bytes(w.number(3), '\xfe');
                itt->metadata_add(domain(w), {}, name(w), ITT_TYPE_UNKNOWN, bytes.size(), bytes.data()); }},
  {"format", DO { itt->formatted_metadata_add(domain(w), name(w), w.text(3), 7); }},
  {"long_name", DO { itt->task_begin(domain(w), {}, {}, itt->string_handle_create(std::string(w.number(2), 'n').c_str()));
                     itt->task_end(domain(w)); }},
  {"set", DO { uint64_t value = w.number(3); itt->counter_set_value(itt->counter_create(w.text(2), w.text(1)), &value); }},
  {"add", DO { itt->counter_inc_delta_v3(domain(w), name(w), w.number(3)); }},
  {"subtract", DO { itt->counter_dec_delta(itt->counter_create(w.text(2), w.text(1)), w.number(3)); }},
  {"lock", DO { itt->sync_create(w.address(1), w.text(2), w.text(3), 2); itt->sync_prepare(w.address(1));
                itt->sync_acquired(w.address(1)); itt->sync_releasing(w.address(1));
                itt->sync_rename(w.address(1), w.text(4)); itt->sync_destroy(w.address(1)); }},
  {"create", DO { itt->sync_create(w.address(1), w.text(2), w.text(3), 2); }},
  {"hold", DO { itt->sync_acquired(w.address(1)); itt->sync_releasing(w.address(1)); }},
  {"allocate", DO { void* block = w.address(1);
                    itt->heap_allocate_end(itt->heap_function_create("malloc", "heap"), &block, w.number(2), 0); }},
  {"free", DO { itt->heap_free_begin(itt->heap_function_create("free", "heap"), w.address(1)); }},
  {"track", DO { itt->set_track(!w.text(2) ? nullptr : itt->track_create(
                   w.text(1) ? itt->track_group_create(name(w, 1), 0) : nullptr, name(w), 0)); }},
  {"null_group", DO { itt->set_track(itt->track_create(itt->track_group_create(nullptr, 0), name(w, 1), 0)); }},
  {"name", DO { itt->thread_set_name(w.text(1)); }},
  {"ignore", DO { itt->thread_ignore(); }},
  {"pause", DO { itt->pause(); }},
  {"resume", DO { itt->resume(); }},
  {"detach", DO { itt->detach(); }},
  {"enable", DO { domain(w)->flags = 1; }},
  {"flags", DO { printf("%d\n", domain(w)->flags); }},
  {"control", DO { itt->metadata_str_add(itt->domain_create("app"), {}, name(w, 1), w.text(2), 0); }},
  {"clock", task_on_clock},
  {"clocks", reset_clocks},
  {"probe", stack_probe},
  {"nulls", DO { call_everything(0), call_everything(-1), call_everything(99); }},
  {"out_of_range", out_of_range},
  {"record", DO { const char* settings[] = {w.text(1), w.text(2), nullptr};
                  uint64_t number = EXPORTED(pyittbind_collector_start)(settings);
                  usleep(500);
                  EXPORTED(pyittbind_collector_stop)(number); }},
  {"start_recording", DO { const char* settings[] = {w.text(1), w.text(2), nullptr};
                           EXPORTED(pyittbind_collector_start)(settings); }},
  {"subscribe", DO { uint64_t number = EXPORTED(pyittbind_collector_subscribe)(nullptr, 100);
                     QueuedBytes batch;
                     usleep(500);
                     EXPORTED(pyittbind_collector_drain)(number, &batch);
                     EXPORTED(pyittbind_collector_stop)(number);
                     while (EXPORTED(pyittbind_collector_drain)(number, &batch)) {} }},
  {"launcher", DO { for (auto at = EXPORTED(pyittbind_collector_launcher)(); at && *at; ++at) puts(*at); }},
  {"plugin", DO { void* plugin = dlopen(w.text(1), RTLD_NOW);
                  reinterpret_cast<void (*)()>(dlsym(plugin, w.text(2)))();
                  dlclose(plugin); }},
  {"named_after", DO { void* plugin = dlopen(w.text(1), RTLD_NOW);
                       printf("%lu\n", reinterpret_cast<uintptr_t>(dlsym(plugin, w.text(2))));
                       itt->task_begin_fn(itt->domain_create("A"), {}, {}, dlsym(plugin, w.text(2)));
                       itt->task_end(itt->domain_create("A"));
                       dlclose(plugin); }},
  {"sleep", DO { usleep(std::stod(w.all[1]) * 1e6); }},
  {"await", DO { while (access(w.text(1), F_OK) != 0) usleep(1000); }},
  {"join", DO { for (auto& thread : threads) thread.join(); threads.clear(); }},
  {"wait", DO { for (int status; wait(&status) > 0;) if (status) abort(); }},
  {"raise", DO { signal(w.number(1), SIG_DFL); raise(w.number(1)); }},
  {"exit", DO { exit(w.number(1)); }},
  {"_exit", DO { _exit(w.number(1)); }},
  {"exec", DO { if (freopen(w.text(1), "r", stdin)) execl("/proc/self/exe", "driver", nullptr); }},
  {"close", DO { for (uint64_t number = w.number(1); number < 256; ++number) close(number); }},
  {"open", DO { if (open(w.text(1), O_RDWR | O_CREAT, 0644) < 0) abort(); }},
  {"remove", DO { std::filesystem::remove_all(w.text(1)); }},
  {"chdir", DO { std::filesystem::current_path(w.text(1)); }},
  {"errno", DO { errno = EDOM; itt->marker(domain(w), {}, name(w), 0); if (errno != EDOM) abort(); }},
  {"say", DO { puts(w.text(1)); }},
  {"now", DO { printf("%ld\n", std::chrono::steady_clock::now().time_since_epoch().count()); }},
  {"bracketed", DO { IttDomain* in = domain(w); IttString* named = name(w);
                     uint64_t before = itt->get_timestamp();
                     itt->task_begin(in, {}, {}, named); itt->task_end(in);
                     printf("%lu\n%lu\n", before, itt->get_timestamp()); }},
  {"size", DO { printf("%lu\n", folder_size(w.text(1))); }},
  {"mappings", DO { printf("%zu\n", count_lines("/proc/self/maps")); }},
};
/* clang-format on */

Words expand(const Line& line, uint64_t index) {
  Words words{line.words};
  for (std::string& word : words.all) {
    if (size_t at = word.find("{i}"); at != word.npos) word.replace(at, 3, std::to_string(index));
    for (size_t at = 0; (at = word.find('%', at)) != word.npos; ++at)
      word.replace(at, 3, 1, std::stoi(word.substr(at + 1, 2), nullptr, 16));
    if (word == "''") word.clear();
  }
  return words;
}

void run(const Line& block, uint64_t index) {
  for (const Line& line : block.body) {
    Words w = expand(line, index);
    const std::string& verb = w.all[0];
    if (verb == "repeat") {
      for (uint64_t turn = 0; turn < w.number(1); ++turn) run(line, turn);
    } else if (verb == "for") {
      auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(stod(w.all[1]));
      for (uint64_t turn = 0; std::chrono::steady_clock::now() < end; ++turn) run(line, turn);
    } else if (verb == "thread") {
      std::thread(run, std::cref(line), index).join();
    } else if (verb == "spawn") {
      threads.emplace_back(run, std::cref(line), index);
    } else if (verb == "fork") {
      if (fork() == 0) run(line, index), exit(0);
    } else if (verb == "atexit") {
      at_exit = &line;
    } else {
      commands.at(verb)(w);
    }
  }
}

void parse(Line& block) {
  for (std::string text; std::getline(std::cin, text);) {
    std::istringstream stream(text);
    Line line{{std::istream_iterator<std::string>(stream), {}}, {}};
    if (line.words.empty()) continue;
    if (line.words[0] == "done") return;
    if (!commands.count(line.words[0])) parse(line);
    block.body.push_back(line);
  }
}

Line& script = *new Line;

}  // namespace

int main() {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  parse(script);
  // This is registered before the collector's own exit handler, so it runs after that one.
  atexit([] {
    if (at_exit) run(*at_exit, 0);
  });
  library = dlopen(getenv("INTEL_LIBITTNOTIFY64"), RTLD_NOW);
  itt = EXPORTED(pyittbind_collector_table)();
  // This names a library that replaces some of the calls, as through_nvtx.c does.
  if (const char* path = getenv("DRIVER_REDIRECTION")) {
    static IttTable redirected = *itt;
    reinterpret_cast<void (*)(IttTable*)>(dlsym(dlopen(path, RTLD_NOW), "redirect"))(&redirected);
    itt = &redirected;
  }
  run(script, 0);
}
