#include "entries/nvtx/schemas.h"

#include <algorithm>

#include "entries/call.h"
#include "entries/nvtx/entries.h"
#include "entries/nvtx/handles.h"
#include "entries/nvtx/registrations.h"

namespace collector::from_nvtx {
namespace {

using nvtx::Entry;
using nvtx::Schema;

constexpr size_t kMostEntries = 4096, kDeepestLayout = 8;

Registrations<Layout> layouts;

std::optional<Element> plain_type(uint64_t type) {
  using namespace nvtx;
  constexpr uint8_t kIntegerSizes[] = {1, 2, 4, 8, 8, 1, 2, 4, 8};
  // These come in pairs, of which the first is signed.
  if (type >= kChar && type <= kU64)
    return Element{type % 2 ? Element::kSigned : Element::kUnsigned, kIntegerSizes[(type - 1) / 2]};
  /* clang-format off */
  switch (type) {
    case kChar8: return Element{Element::kUnsigned, 1};
    case kChar16: return Element{Element::kUnsigned, 2};
    case kWideChar: case kChar32: case kPid32: case kTid32: return Element{Element::kUnsigned, 4};
    case kSize: case kAddress: case kRangeId: case kPid64: case kTid64:
      return Element{Element::kUnsigned, 8};
    case kFloat: case kFloat32: case kTensorFloat32: return Element{Element::kReal, 4};
    case kDouble: case kFloat64: return Element{Element::kReal, 8};
    case kLongDouble: return Element{Element::kReal, sizeof(long double)};
    case kFloat16: return Element{Element::kHalfReal, 2};
    case kBrainFloat16: return Element{Element::kBrainReal, 2};
    case kByte: case kRaw: return Element{Element::kBytes, 1};
    case kS128: case kU128: case kFloat128: return Element{Element::kBytes, 16};
    case kString: case kUtf8: return Element{Element::kText, 1};
    case kUtf16: return Element{Element::kText, 2};
    case kUtf32: return Element{Element::kText, 4};
    case kStringHandle: return Element{Element::kStringHandle, 8};
    case kCategory: return Element{Element::kCategory, 4};
    case kColour: return Element{Element::kDecoration, 4};
    case kScopeId: return Element{Element::kDecoration, 8};
    default: return {};
  }
  /* clang-format on */
}

// The nvtx package wraps each number and text in a schema of its own, with one entry that is named
// after its type. Such a wrapper is looked through, so that an array of them is one value.
void unwrap(Field& field) {
  const Element outer = field.element;
  if (outer.kind != Element::kStruct || outer.layout->fields.size() != 1) return;
  const Field& only = outer.layout->fields[0];
  const bool is_array = only.flags == Entry::kFixedArray && !field.array();
  if (only.flags && !is_array) return;
  if (only.element.size * (is_array ? only.length : 1) != outer.size) return;
  field.element = only.element;
  if (is_array) field.flags |= only.flags, field.length = only.length;
}

// Each of the next three returns what is wrong, or null.

const char* add_field(Layout& layout, const Domain* domain, const Entry& entry, size_t packing) {
  std::optional<Element> element = find_type(domain, entry.type);
  // NCCL can use an enum before it registers it. Such an id is taken for an enum of C's usual size.
  if (!element && entry.type >= nvtx::kFirstChosenId && entry.type < nvtx::kFirstGivenId)
    element = Element{Element::kEnum, sizeof(int), alignof(int), nullptr, entry.type};
  if (!element) return "an entry has an unknown type";
  if (!element->size) return "an entry's type has no fixed size";
  Field field{to_utf8(entry.name), *element, entry.flags, entry.length, entry.offset};
  field.meaning = Meaning(entry.semantics);
  unwrap(field);
  if (element->kind == Element::kText && !field.array()) {
    field.flags |= field.length ? Entry::kFixedArray : Entry::kZeroEndedArray;
    if (!field.length && !field.is_indirect()) field.flags |= Entry::kPointer | Entry::kDeepCopy;
  }
  if (field.array() > Entry::kLengthInRecord) return "an entry is an unknown kind of array";
  if (field.array() == Entry::kLengthInEntry &&
      (field.length >= layout.fields.size() || !layout.fields[field.length].element.is_integer()))
    return "an array's length is not in an earlier integer";
  const bool is_fixed = field.array() == Entry::kFixedArray;
  if (field.offset > packed::kMaxData || (is_fixed && field.length > packed::kMaxData))
    return "it is larger than 16 MiB";
  field.alignment = field.is_indirect() ? sizeof(void*) : element->alignment;
  if (packing) field.alignment = std::min(field.alignment, packing);
  if (element->layout) layout.depth = std::max(layout.depth, element->layout->depth + 1);
  if (layout.depth > kDeepestLayout) return "it is nested more than 8 deep";
  layout.whole.alignment = std::max(layout.whole.alignment, field.alignment);
  layout.fields.push_back(std::move(field));
  return nullptr;
}

// `stated` is 0 if the client has left the size to us.
const char* measure(Layout& layout, size_t stated, bool is_union) {
  size_t next = 0, end = 0;
  for (const Field& field : layout.fields) {
    const size_t count = field.array() ? field.length : 1;
    if (!field.is_indirect() && field.array() > Entry::kFixedArray) return nullptr;
    next = field.offset ? field.offset : is_union ? 0 : aligned(next, field.alignment);
    next += field.is_indirect() ? sizeof(void*) : count * field.element.size;
    end = std::max(end, next);
  }
  if (std::max(end, stated) > packed::kMaxData) return "it is larger than 16 MiB";
  if (stated && stated < end) return "its entries do not fit its size";
  layout.whole.size = stated ? stated : aligned(end, layout.whole.alignment);
  return nullptr;
}

const char* read_schema(Layout& layout, const Domain* domain, const Schema* schema) {
  constexpr uint64_t kNeeded = Schema::kHasLayout | Schema::kHasEntries;
  if (!schema || (schema->mask & kNeeded) != kNeeded || !schema->entries || !schema->count)
    return "it has no type or no entries";
  if (schema->layout < Schema::kFixed || schema->layout > Schema::kTaggedUnion)
    return "its type is unknown";
  if (schema->count > kMostEntries) return "it has more than 4,096 entries";
  const bool is_union = schema->layout >= Schema::kUnion;
  const size_t packing = schema->mask & Schema::kHasPacking ? schema->packing : 0;
  for (size_t at = 0; at < schema->count; ++at) {
    Entry entry = schema->entries[at];
    if (is_union && entry.type == nvtx::kUnionSelector) entry.type = nvtx::kU32;
    if (const char* problem = add_field(layout, domain, entry, packing)) return problem;
  }
  const bool states_size = schema->mask & Schema::kHasSize && schema->layout != Schema::kVariable;
  if (const char* problem = measure(layout, states_size ? schema->size : 0, is_union))
    return problem;
  // We do not work out which member of a union is in use, and keep its bytes.
  if (is_union) layout.whole.kind = Element::kBytes;
  return is_union && !layout.whole.size ? "it is a union with no fixed size" : nullptr;
}

uint64_t register_schema(nvtx::Handle handle, const Schema* schema) {
  uint64_t id = 0;
  guarded([&] {
    const Domain* domain = domain_or_default(handle);
    Layout layout;
    if (const char* problem = read_schema(layout, domain, schema))
      return warn("an NVTX schema of the domain " + std::string(domain->text) +
                  " was left out with its payloads, because " + problem);
    const uint64_t chosen = schema->mask & Schema::kHasId ? schema->id : 0;
    id = layouts.add(domain, chosen, std::move(layout), "schemas");
  });
  return id;
}

uint64_t register_enum(nvtx::Handle handle, const nvtx::Enum* given) {
  uint64_t id = 0;
  guarded([&] {
    const Domain* domain = domain_or_default(handle);
    constexpr uint64_t kNeeded = nvtx::Enum::kHasEntries | nvtx::Enum::kHasSize;
    const size_t size = given && (given->mask & kNeeded) == kNeeded ? given->size : 0;
    const bool has_size = size == 1 || size == 2 || size == 4 || size == 8;
    if (!has_size || !given->entries || given->count > kMostEntries)
      return warn(
          "an NVTX enum of the domain " + std::string(domain->text) +
          " was left out, because it lacks a valid size, or has over 4,096 entries or none");
    Layout layout;
    layout.whole = {Element::kEnum, size};
    for (const auto* one = given->entries; one != given->entries + given->count; ++one)
      layout.enumerators.push_back({to_utf8(one->name), one->value, one->is_flag != 0});
    const uint64_t chosen = given->mask & nvtx::Enum::kHasId ? given->id : 0;
    id = layouts.add(domain, chosen, std::move(layout), "schemas");
  });
  return id;
}

}  // namespace

Meaning::Meaning(const nvtx::Semantics* list) {
  using Counter = nvtx::CounterAttributes;
  // The count guards against a list that runs in a circle.
  for (int left = 16; list && left--; list = list->next) {
    if (list->size < sizeof *list) continue;
    if (list->id == list->kTime) clock = list->value;
    if (list->id == list->kCounter)
      is_change = (list->value & Counter::kValueMask) == Counter::kIsChange;
  }
}

std::optional<Element> find_type(const Domain* domain, uint64_t type) {
  if (type < nvtx::kFirstChosenId) return plain_type(type);
  const Layout* layout = layouts.find(domain, type);
  if (!layout) return {};
  Element element = layout->whole;
  element.layout = layout;
  return element;
}

void offer_schemas(const Client& client) {
  client.offer(nvtx::kRegisterSchema, register_schema);
  client.offer(nvtx::kRegisterEnum, register_enum);
}

}  // namespace collector::from_nvtx
