#include "entries/nvtx/handles.h"

#include "base/lock.h"
#include "core/number.h"
#include "core/registry.h"
#include "entries/call.h"
#include "entries/nvtx/changing_parts.h"
#include "entries/nvtx/entries.h"

namespace collector::from_nvtx {
namespace {

// The same limits as for the names of Python's tasks. See "Distinct names" in docs/safety.md.
constexpr unsigned kKeptAtOnce = 8192, kMostKept = 32'768, kUsesToBeKept = 100;
constexpr size_t kMostCategories = 65'536;

std::atomic<unsigned> kept_names{0};
// Each holds the hash of a passing name, with the number of its uses in the low byte.
std::atomic<uint64_t> candidates[4096];

PairTable<std::atomic<const Name*>> categories;

bool has_come_often(std::string_view text) {
  const uint64_t hash = std::hash<std::string_view>{}(text);
  std::atomic<uint64_t>& candidate = candidates[hash % std::size(candidates)];
  uint64_t seen = candidate.load(std::memory_order_relaxed);
  // Another name only takes one use away, so that names which never repeat do not crowd it out.
  if (seen >> 8 == hash >> 8)
    ++seen;
  else
    seen = (seen & 0xFF) > 1 ? seen - 1 : hash >> 8 << 8 | 1;
  const bool is_often = (seen & 0xFF) >= kUsesToBeKept;
  candidate.store(is_often ? 0 : seen, std::memory_order_relaxed);
  return is_often;
}

void append_utf8(std::string& text, uint32_t code) {
  if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) code = 0xFFFD;
  if (code < 0x80) return text.push_back(code);
  int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text.push_back(0xFF80 >> following | code >> 6 * following);
  while (following--) text.push_back(0x80 | (code >> 6 * following & 0x3F));
}

template <class Char>
nvtx::Handle create_domain(const Char* name) {
  nvtx::Handle handle = 0;
  guarded([&] {
    const Domain* domain = name ? intern_domain(to_utf8(name)) : domains.find(0);
    Lock lock;
    if (domain && domains.set(domain->index, domain)) handle = domain->index;
  });
  return handle;
}

template <class Char>
nvtx::Handle register_string(nvtx::Handle, const Char* text) {
  nvtx::Handle handle = 0;
  guarded([&] {
    const Name* name = intern_name(to_utf8(text));
    const bool is_plain = !has_changing_parts(name->text);
    handle = 2 * name->index + !is_plain;
    if (all_strings.find(handle)) return;
    Lock lock;
    if (is_plain) plain_strings.set(handle, name);
    if (!all_strings.set(handle, name))
      warn("NVTX's strings are left out once the process has more than 8 million names");
  });
  return handle;
}

template <class Char>
void name_category_in(nvtx::Handle domain, uint32_t category, const Char* text) {
  guarded([&] {
    const uint32_t index = domain_or_default(domain)->index;
    Lock lock;
    if (categories.size() >= kMostCategories && !categories.find(index, category))
      return warn("more than 65,536 NVTX categories were named; the others keep their numbers");
    categories.add(index, category, nullptr) = intern_name(to_utf8(text));
  });
}

template <class Char>
void name_category(uint32_t category, const Char* text) {
  name_category_in(0, category, text);
}

// A client may ask only once. So this says yes even if nothing is being recorded now.
uint8_t is_enabled(nvtx::Handle handle) {
  const Domain* domain = domains.find(handle);
  return !domain || domain->handle.flags;
}

}  // namespace

void prepare_default_domain() {
  const Domain* domain = intern_domain("nvtx");
  Lock lock;
  domains.set(domain->index, domain);
  domains.set(0, domain);
}

const Domain* domain_or_default(nvtx::Handle handle) {
  if (const Domain* domain = domains.find(handle)) return domain;
  if (handle) warn("an NVTX call had an unknown domain, and was put into the domain nvtx");
  prepare_default_domain();
  return domains.find(0);
}

const Name* find_plain_name(const char* text) {
  const Name* name = find_name(text);
  return name && !has_changing_parts(name->text) ? name : nullptr;
}

const Name* name_to_keep(std::string_view text) {
  if (const Name* name = find_name(text)) return name;
  const unsigned kept = kept_names.load(std::memory_order_relaxed);
  if (kept >= kMostKept || (kept >= kKeptAtOnce && !has_come_often(text))) return nullptr;
  ++kept_names;
  return intern_name(text);
}

const Name* category_name(const Domain* domain, uint32_t category) {
  const auto* name = categories.find(domain->index, category);
  return name ? name->load() : nullptr;
}

std::string to_utf8(const void* text, size_t unit, size_t most) {
  const char* units = static_cast<const char*>(text);
  // One more than the limit is kept, so that whoever cuts the text also warns.
  most = units ? std::min(most, packed::kMaxData + 1) : 0;
  if (unit == 1) return most ? std::string(units, strnlen(units, most)) : "";
  auto unit_at = [&](size_t at) -> uint32_t {
    if (at == most) return 0;
    return unit == 2 ? load<uint16_t>(units + 2 * at) : load<uint32_t>(units + 4 * at);
  };
  std::string result;
  for (size_t at = 0; uint32_t code = unit_at(at); ++at) {
    if (unit == 2 && code >> 10 == 0xD800 >> 10 && unit_at(at + 1) >> 10 == 0xDC00 >> 10)
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit_at(++at) & 0x3FF));
    append_utf8(result, code);
  }
  return result;
}

std::string text_of(int32_t type, nvtx::Message message) {
  if (type == nvtx::kNoMessage || !message.value) return "";
  if (type == nvtx::kTextMessage) return to_utf8(message.text());
  if (type == nvtx::kWideMessage) return to_utf8(message.wide());
  const Name* name = type == nvtx::kRegisteredMessage ? all_strings.find(message.value) : nullptr;
  if (name) return std::string(name->text);
  warn("an NVTX message of an unknown type, or an unregistered string, was left out");
  return "";
}

// A domain is never destroyed, because every library that creates one of that name shares it.
void offer_handles(const Client& client) {
  client.offer(nvtx::kCreateDomain, create_domain<char>);
  client.offer(nvtx::kCreateDomainWide, create_domain<wchar_t>);
  client.offer(nvtx::kRegisterString, register_string<char>);
  client.offer(nvtx::kRegisterStringWide, register_string<wchar_t>);
  client.offer(nvtx::kNameCategory, name_category<char>);
  client.offer(nvtx::kNameCategoryWide, name_category<wchar_t>);
  client.offer(nvtx::kDomainNameCategory, name_category_in<char>);
  client.offer(nvtx::kDomainNameCategoryWide, name_category_in<wchar_t>);
  client.offer(nvtx::kIsEnabled, is_enabled);
}

}  // namespace collector::from_nvtx
