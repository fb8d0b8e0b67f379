// The layouts of payloads, which clients register as schemas and enums. Each is checked and copied
// once, and is never freed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/event.h"
#include "nvtx_abi.h"

namespace collector::from_nvtx {

struct Layout;

// How to read one element of a field.
struct Element {
  /* clang-format off */
  enum Kind : uint8_t {
    kSigned, kUnsigned, kReal, kHalfReal, kBrainReal, kBytes, kText, kStringHandle, kCategory,
    kEnum, kStruct,
    // It says how to draw the event, and is no value of the program's.
    kDecoration
  };
  /* clang-format on */

  bool is_integer() const { return kind == kSigned || kind == kUnsigned; }
  bool is_number() const { return kind <= kBrainReal; }

  Kind kind;
  // For a text this is the size of one code unit.
  size_t size;
  size_t alignment = size;
  // This is set for an enum or a struct.
  const Layout* layout = nullptr;
  // This is set instead for an enum that was not registered yet when the schema was.
  uint64_t awaited_enum = 0;
};

// What the Semantics of a counter, or of one of its fields, say.
struct Meaning {
  explicit Meaning(const nvtx::Semantics* list = nullptr);
  bool is_change = false;
  uint64_t clock = nvtx::kUnstatedClock;
};

struct Field {
  uint64_t array() const { return flags & nvtx::Entry::kArrayMask; }
  // Returns whether the payload holds only the address of the elements, or their distance.
  bool is_indirect() const {
    using nvtx::Entry;
    return flags & (Entry::kPointer | Entry::kOffsetFromBase | Entry::kOffsetFromHere);
  }

  std::string name;
  Element element;
  // As in nvtx::Entry, but a text always has one of the flags for arrays.
  uint64_t flags = 0, length = 0, offset = 0;
  // The alignment of what the payload holds, after packing.
  size_t alignment = 1;
  Meaning meaning{};
};

struct Layout {
  struct Enumerator {
    std::string name;
    uint64_t value;
    bool is_flag;
  };

  // This describes it as a part of another layout. The size is 0 if it varies.
  Element whole{Element::kStruct, 0, 1};
  std::vector<Field> fields;
  std::vector<Enumerator> enumerators;
  // How many layouts lie one inside the other, counting this one.
  unsigned depth = 1;
};

// Finds a plain type, or a schema or an enum of the domain.
std::optional<Element> find_type(const Domain* domain, uint64_t type);

inline size_t aligned(size_t offset, size_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

}  // namespace collector::from_nvtx
