#include "recordings/variables.h"

#include <locale.h>
#include <stdlib.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>

#include "base/ancestors.h"
#include "base/clock.h"
#include "base/disk.h"
#include "base/launcher.h"
#include "base/text.h"
#include "core/switches.h"
#include "packed_format.h"
#include "sinks/forward/nvtx/tool.h"
#include "sinks/forward/targets.h"

namespace collector {
namespace {

using Text = std::string_view;
constexpr uint64_t kMiB = 1 << 20;

bool is_one_of(Text word, std::initializer_list<Text> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

std::string lowered(Text text) {
  std::string result(trimmed(text));
  for (char& letter : result) letter = std::tolower(static_cast<unsigned char>(letter));
  return result;
}

// Parses a number that is not negative, and multiplies it by `unit`.
std::optional<uint64_t> scaled(Text text, uint64_t unit) {
  std::string digits(trimmed(text));
  if (digits.empty() || digits.find_first_not_of("0123456789.e+-") != digits.npos) return {};
  // Parse in the C locale, because the host's may expect a decimal comma.
  locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  char* end;
  double value = strtod_l(digits.c_str(), &end, plain) * unit;
  freelocale(plain);
  if (*end || !(value >= 0 && value < 9e18)) return {};
  return static_cast<uint64_t>(value);
}

std::optional<uint64_t> byte_count(Text text) {
  std::string spelled = lowered(text);
  size_t digits = std::min(spelled.find_first_of("kmgtb"), spelled.size());
  Text suffix = Text(spelled).substr(digits);
  uint64_t unit = 1;
  if (!suffix.empty() && suffix[0] != 'b') {
    unit <<= 10 * (Text("kmgt").find(suffix[0]) + 1);
    suffix.remove_prefix(1);
  }
  if (!is_one_of(suffix, {"", "b", "ib"})) return {};
  return scaled(Text(spelled).substr(0, digits), unit);
}

bool take(uint64_t& field, std::optional<uint64_t> value, uint64_t least = 0) {
  if (!value || (*value && *value < least)) return false;
  field = *value;
  return true;
}

template <std::string Settings::* field>
bool take_path(Settings& settings, Text value) {
  settings.*field = absolute_path(std::string(value));
  return true;
}

template <std::vector<std::string> Settings::* field>
bool take_patterns(Settings& settings, Text value) {
  for (Text pattern : split(value, ",")) (settings.*field).emplace_back(pattern);
  return true;
}

// SEA searches for each word as a substring, so any separator will do, or none. The words that map
// to 0 are SEA's too, and are accepted but do nothing. So is a list such as ['gt'], in which SEA's
// launcher names its output formats.
bool take_features(Settings& settings, Text value) {
  constexpr std::pair<Text, uint32_t> kWords[] = {{"stacks", kStacks},
                                                  {"stack", kStacks},
                                                  {"memcount", kMemoryCounts},
                                                  {"memstat", kMemoryStatistics},
                                                  {"stat", 0},
                                                  {"mfp", 0},
                                                  {"mfc", 0},
                                                  {"vscv", 0},
                                                  {"rmtr", 0},
                                                  {"brflr", 0},
                                                  {"rad", 0}};
  std::string rest(value);
  for (auto [word, feature] : kWords) {
    for (size_t at; (at = rest.find(word)) != rest.npos; rest.erase(at, word.size()))
      settings.features |= feature;
  }
  for (size_t at, end; (end = rest.find(']', at = rest.find('['))) != rest.npos;)
    rest.erase(at, end + 1 - at);
  return std::none_of(rest.begin(), rest.end(), [](unsigned char c) { return std::isalnum(c); });
}

template <bool Settings::* field>
bool take_switch(Settings& settings, Text value) {
  const bool is_on = is_one_of(lowered(value), {"1", "true", "yes", "on"});
  if (!is_on && !is_one_of(lowered(value), {"0", "false", "no", "off"})) return false;
  settings.*field = is_on;
  return true;
}

bool take_forward(Settings& settings, Text value) {
  if (!forward::is_target(lowered(value))) return false;
  settings.forward = lowered(value);
  // A program that Nsight has started is under no other profiler.
  if (settings.forward == "auto" && forward::named_nvtx_tool())
    settings.forward = forward::kNvtxTarget;
  return true;
}

bool take_job(Settings& settings, Text value) {
  auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), settings.job, 16);
  return error == std::errc() && end == value.data() + value.size();
}

struct Variable {
  const char* name;
  const char* expected;
  bool (*parse)(Settings&, Text);
};

std::vector<Variable> variables() {
  return {
      {"PYITTBIND_OUTPUT", "a path", take_path<&Settings::output>},
      {"INTEL_SEA_SAVE_TO", "a path", take_path<&Settings::sea>},
      {"INTEL_SEA_FILTER", "a path", take_path<&Settings::filter_file>},
      {"PYITTBIND_FTRACE_MARKER", "a path", take_path<&Settings::ftrace_marker>},
      {"PYITTBIND_INCLUDE", "patterns", take_patterns<&Settings::include>},
      {"PYITTBIND_EXCLUDE", "patterns", take_patterns<&Settings::exclude>},
      {"INTEL_SEA_RING", "a number of seconds",
       [](Settings& s, Text v) { return take(s.ring_ns, scaled(v, kSecond)); }},
      {"INTEL_SEA_AUTOCUT", "a number of MiB",
       [](Settings& s, Text v) { return take(s.autocut_size, scaled(v, kMiB), kMiB / 16); }},
      {"PYITTBIND_RING_SIZE", "a size of at least 1M, such as 64M",
       [](Settings& s, Text v) { return take(s.ring_size, byte_count(v), kMiB); }},
      {"PYITTBIND_MAX_SIZE", "a size of at least 64K, such as 10G, or 0 for no limit",
       [](Settings& s, Text v) { return take(s.max_size, byte_count(v), kMiB / 16); }},
      {"INTEL_SEA_FEATURES", "any of stack, memcount and memstat", take_features},
      {"PYITTBIND_PAUSED", "1 or 0", take_switch<&Settings::paused>},
      {"PYITTBIND_NVTX", "1 or 0", take_switch<&Settings::nvtx>},
      {"PYITTBIND_FORWARD", forward::describe_targets(), take_forward},
      {"PYITTBIND_JOB", "up to 16 hexadecimal digits", take_job},
      {"INTEL_SEA_VERBOSE", "anything", [](Settings& s, Text) { return s.verbose = true; }},
  };
}

}  // namespace

const char* apply_setting(Settings& settings, Text variable, Text value) {
  for (const Variable& known : variables())
    if (variable == known.name)
      return value.empty() || known.parse(settings, value) ? nullptr : known.expected;
  return "given to a known variable";
}

Settings read_settings(const std::function<const char*(const char*)>& look_up,
                       std::vector<std::string>& problems) {
  Settings settings;
  settings.job = launched_job();
  for (const Variable& known : variables()) {
    const char* value = look_up(known.name);
    if (value && apply_setting(settings, known.name, value))
      problems.push_back(known.name + (" should be " + std::string(known.expected)) + ", not \"" +
                         value + "\"; going on without what was not understood");
  }
  // A program that is started again is another job, whose ring must leave the old files alone.
  if (!settings.job && !settings.output.empty())
    settings.job = packed::kGuessedJob | first_process_with("PYITTBIND_OUTPUT");
  return settings;
}

void update_path_variables(const Settings& settings, const std::string& suffix) {
  auto update = [&](const std::string& variable, const std::string& path) {
    // Adding a variable can move the whole environment while another thread reads it. Replacing a
    // value cannot.
    const char* value = getenv((variable + suffix).c_str());
    if (value && value != path) setenv((variable + suffix).c_str(), path.c_str(), 1);
  };
  update("PYITTBIND_OUTPUT", settings.output);
  update("INTEL_SEA_SAVE_TO", settings.sea);
  update("INTEL_SEA_FILTER", settings.filter_file);
  update("PYITTBIND_FTRACE_MARKER", settings.ftrace_marker);
}

}  // namespace collector
