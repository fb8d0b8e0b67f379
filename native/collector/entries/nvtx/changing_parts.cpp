#include "entries/nvtx/changing_parts.h"

#include <charconv>

#include "itt_abi.h"

namespace collector::from_nvtx {
namespace {

constexpr std::string_view kBefore = ", ", kAfter = " = ";
constexpr std::string_view kKeys[] = {"seq", "op_id", "sizes", "input_op_ids"};

struct Part {
  size_t start = std::string_view::npos;
  std::string_view key;

  size_t value_start() const { return start + kBefore.size() + key.size() + kAfter.size(); }
  explicit operator bool() const { return !key.empty(); }
};

Part next_part(std::string_view name, size_t from) {
  for (size_t at = from; (at = name.find(kBefore, at)) != name.npos; ++at) {
    const std::string_view rest = name.substr(at + kBefore.size());
    for (std::string_view key : kKeys)
      if (rest.substr(0, key.size()) == key && rest.substr(key.size(), kAfter.size()) == kAfter)
        return {at, key};
  }
  return {};
}

Value value_of(std::string_view key, std::string_view text) {
  int64_t number;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && end == text.data() + text.size())
    return Value::of(std::string(key), ITT_TYPE_S64, number);
  return {std::string(key), packed::kText, std::string(text)};
}

}  // namespace

bool has_changing_parts(std::string_view name) { return bool(next_part(name, 0)); }

void take_out_changing_parts(Description& event) {
  const std::string_view name = event.name;
  const Part first = next_part(name, 0);
  for (Part part = first, next; part; part = next) {
    const size_t start = part.value_start();
    next = next_part(name, start);
    event.values.push_back(value_of(part.key, name.substr(start, next.start - start)));
  }
  if (first) event.name.resize(first.start);
}

}  // namespace collector::from_nvtx
