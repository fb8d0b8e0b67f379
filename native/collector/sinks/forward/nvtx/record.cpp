#include "sinks/forward/nvtx/record.h"

#include "base/intern_table.h"
#include "base/lock.h"
#include "core/warnings.h"

namespace collector::forward {
namespace {

// Nsight reads a text only if the schema states its length, and shows any padding. So each
// combination of lengths is a schema of its own. Once there are many, every text is padded to one
// length, which leaves room for the schemas that differ in other ways.
constexpr size_t kMostExactSchemas = 4096, kMostSchemas = 8192;

// Nsight lists this field among the arguments, where "name" would clash with one of the program's.
constexpr char kNameField[] = "itt.name";

struct KnownSchema {
  std::string signature;
  uint64_t id;
  std::string_view text = signature;
};
InternTable<KnownSchema> schemas;
std::atomic<size_t> schema_count{0};

constexpr nvtx::Semantics kOurClock{sizeof kOurClock, nvtx::Semantics::kTime, 1, nullptr,
                                    nvtx::kMonotonicClock};

// By packed::DataType, up to the last of ITT's number types.
constexpr nvtx::Type kTypes[] = {nvtx::kByte, nvtx::kU64, nvtx::kS64,   nvtx::kU32,   nvtx::kS32,
                                 nvtx::kU16,  nvtx::kS16, nvtx::kFloat, nvtx::kDouble};

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

nvtx::Entry entry_for(const char* name, uint64_t type, uint64_t flags = 0) {
  return {flags, type, name, nullptr, 0, 0, nullptr, nullptr};
}

}  // namespace

void NvtxRecord::add(nvtx::Entry entry, std::string_view bytes) {
  entry.offset = bytes_.size();
  entries_.push_back(entry);
  bytes_.append(bytes).append(-bytes.size() % 8, '\0');
}

void NvtxRecord::add_text(nvtx::Entry entry, std::string_view text) {
  std::string ended(text);
  ended.resize(std::max(text.size(), schema_count < kMostExactSchemas ? 0 : kLongestArgument) + 1);
  entry.length = ended.size();
  add(entry, ended);
}

void NvtxRecord::add_time(uint64_t role, uint64_t time) {
  const char* name = role == nvtx::Entry::kEndTime ? "end_ns" : "time_ns";
  nvtx::Entry entry = entry_for(name, nvtx::kS64, role | nvtx::Entry::kHidden);
  entry.semantics = &kOurClock;
  add(entry, bytes_of(time));
}

void NvtxRecord::add_name(const Name* name, nvtx::Handle registered) {
  if (registered)
    return add(entry_for(kNameField, nvtx::kStringHandle, nvtx::Entry::kIsName),
               bytes_of(registered));
  add_text(entry_for(kNameField, nvtx::kString, nvtx::Entry::kIsName), name->text);
}

void NvtxRecord::add_arguments(const std::vector<Argument>& arguments) {
  for (const Argument& argument : arguments) {
    if (argument.type >= packed::kText || argument.bytes.empty()) {
      add_text(entry_for(argument.key.c_str(), nvtx::kUtf8), argument.bytes);
      continue;
    }
    nvtx::Entry entry = entry_for(argument.key.c_str(), kTypes[argument.type]);
    size_t count = argument.bytes.size() / std::max<size_t>(packed::number_size(argument.type), 1);
    if (count > 1) entry.flags = nvtx::Entry::kFixedArray, entry.length = count;
    add(entry, argument.bytes);
  }
}

std::optional<nvtx::Record> NvtxRecord::finish(nvtx::Schema::Event event) {
  if (!tool_.register_schema || !domain_) return {};
  std::string signature;
  signature.append(bytes_of(pid_)).append(bytes_of(domain_)).append(bytes_of(event));
  for (const nvtx::Entry& entry : entries_) {
    const uint64_t shape[] = {entry.flags, entry.type, entry.length};
    signature.append(bytes_of(shape)).append(entry.name).push_back('\0');
  }
  if (const KnownSchema* known = schemas.find(signature))
    return nvtx::Record{known->id, bytes_.size(), bytes_.data()};
  if (schema_count >= kMostSchemas) {
    warn("arguments have more than 8,192 layouts, so some do not reach the NVTX tool");
    return {};
  }
  nvtx::Schema schema{};
  schema.mask = schema.kHasLayout | schema.kHasFlags | schema.kHasEntries | schema.kHasSize;
  schema.layout = schema.kFixed, schema.flags = event;
  schema.entries = entries_.data(), schema.count = entries_.size(), schema.size = bytes_.size();
  const uint64_t id = tool_.register_schema(domain_, &schema);
  Lock lock;
  if (!schemas.find(signature)) schemas.insert(new KnownSchema{signature, id}), ++schema_count;
  return nvtx::Record{id, bytes_.size(), bytes_.data()};
}

}  // namespace collector::forward
