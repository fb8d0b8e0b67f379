// The binary interface of NVTX version 3: the structs that cross it, and the places of the calls
// that we use. The collector is a tool to the libraries that it records, and a client of Nsight.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nvtx {

// Names the library that every client loads as its tool.
inline constexpr char kToolVariable[] = "NVTX_INJECTION64_PATH";
inline constexpr uint16_t kVersion = 3;

// The tool makes up the values of domains, registered strings and sync objects. Only the default
// domain is 0.
using Handle = uintptr_t;

// What a push or a pop returns when the tool does not count the depth, or when there is no tool.
inline constexpr int kDepthUnknown = -2;

// The handshake

using Function = void (*)();

enum Module : int { kCore = 1, kCuda, kOpenCl, kCudaRuntime, kDomainCore, kSync, kModuleEnd };
// The number of places in each module's table. Place 0 is never used.
inline constexpr unsigned kModuleSizes[kModuleEnd] = {0, 16, 9, 15, 7, 16, 7};

/* clang-format off */
enum CoreCall : unsigned {
  kMark = 1, kMarkText, kMarkWide, kStart, kStartText, kStartWide, kEnd, kPush, kPushText,
  kPushWide, kPop, kNameCategory, kNameCategoryWide, kNameThread, kNameThreadWide
};
enum DomainCall : unsigned {
  kDomainMark = 1, kDomainStart, kDomainEnd, kDomainPush, kDomainPop, kDomainNameCategory = 8,
  kDomainNameCategoryWide, kRegisterString, kRegisterStringWide, kCreateDomain, kCreateDomainWide
};
enum SyncCall : unsigned {
  kSyncCreate = 1, kSyncDestroy, kSyncPrepare, kSyncCancel, kSyncAcquired, kSyncReleasing
};
/* clang-format on */

enum ExportId : uint32_t { kCallbackExport = 1, kVersionExport = 3 };
using GetExport = const void* (*)(uint32_t id);

struct CallbackExport {
  size_t size;
  // Each place of the table points to one of the client's function pointers.
  int (*get_table)(int module, Function*** table, unsigned* count);
};

struct VersionExport {
  size_t size;
  uint32_t version, reserved;
  void (*set_tool_version)(uint32_t);
};

// Attributes

enum MessageType : int32_t { kNoMessage, kTextMessage, kWideMessage, kRegisteredMessage };

struct Message {
  const char* text() const { return reinterpret_cast<const char*>(value); }
  const wchar_t* wide() const { return reinterpret_cast<const wchar_t*>(value); }
  uintptr_t value;
};

// The types from 1 to 6 are numbers, which lie in the first bytes of `payload`.
enum PayloadType : uint32_t { kNoPayload = 0, kLastNumberPayload = 6, kRecordPayload = 0xDFBD0009 };

struct Attributes {
  uint16_t version, size;
  uint32_t category;
  int32_t colour_type;
  uint32_t colour;
  uint32_t payload_type;
  // With kRecordPayload, `payload` points to this many Records.
  int32_t record_count;
  uint64_t payload;
  int32_t message_type;
  Message message;
};
static_assert(sizeof(Attributes) == 48 && offsetof(Attributes, message) == 40);

struct SyncAttributes {
  uint16_t version, size;
  int32_t message_type;
  Message message;
};
static_assert(sizeof(SyncAttributes) == 16);

// Extensions

enum ExtensionId : uint16_t { kPayloadExtension = 2, kCounterExtension = 4 };
// The oldest and the newest revision of each extension that has the layouts below.
inline constexpr uint16_t kOldestPayloadRevision = 0x0103, kPayloadRevision = 0x0104;
inline constexpr uint16_t kCounterRevision = 0x0102;
inline constexpr size_t kExtensionSlots = 63;

struct Segment {
  size_t id, count;
  Function* slots;
};

struct Extension {
  uint16_t version, size, id, revision;
  size_t segment_count;
  Segment* segments;
  Function unused;
  const void* type_sizes;
};
static_assert(sizeof(Extension) == 40);

/* clang-format off */
enum PayloadCall : unsigned {
  kRegisterSchema, kRegisterEnum, kMarkRecords, kPushRecords, kPopRecords, kStartRecords,
  kEndRecords, kIsEnabled, kGetTime, kSubmitPast = 16, kSubmitPastBatch
};
enum CounterCall : unsigned {
  kRegisterCounter, kSampleInteger, kSampleReal, kSampleBytes, kSampleNothing, kSampleBatch
};

// The type of a Record or of an Entry. From kFirstChosenId on, it is a schema's or an enum's id.
enum Type : uint64_t {
  kChar = 1, kUnsignedChar, kShort, kUnsignedShort, kInt, kUnsignedInt, kLong, kUnsignedLong,
  kLongLong, kUnsignedLongLong, kS8, kU8, kS16, kU16, kS32, kU32, kS64, kU64, kFloat, kDouble,
  kLongDouble, kSize, kAddress, kWideChar, kChar8, kChar16, kChar32, kByte = 32, kS128, kU128,
  kFloat16 = 42, kFloat32, kFloat64, kFloat128, kBrainFloat16 = 50, kTensorFloat32 = 52,
  kRangeId = 67, kCategory, kColour, kScopeId, kPid32, kPid64, kTid32, kTid64, kString, kUtf8,
  kUtf16, kUtf32, kStringHandle = 80, kUnionSelector = 100,
  // These two are only for a Record: memory that other records point into, and plain bytes.
  kReferenced = 1022, kRaw
};
/* clang-format on */

// A client may choose ids from the first of these on, and the tool gives them from the second on.
inline constexpr uint64_t kFirstChosenId = 1 << 24, kFirstGivenId = uint64_t{1} << 32;

// The data of one payload.
struct Record {
  uint64_t type;
  size_t size;
  const void* data;
};

// A node in a list of further facts about an entry or a counter.
struct Semantics {
  enum Id : uint16_t { kTime = 2, kCounter = 5 };
  uint32_t size;
  uint16_t id, version;
  const Semantics* next;
  // For kTime this is a Clock, and for kCounter it holds flags.
  uint64_t value;
};

/* clang-format off */
enum Clock : uint64_t {
  kUnstatedClock, kToolClock, kRealTimeClock = 12, kMonotonicClock = 14, kSteadyClock = 50,
  kSystemClock = 52
};
/* clang-format on */

struct Entry {
  enum Flag : uint64_t {
    kPointer = 2,
    kOffsetFromBase = 4,
    kOffsetFromHere = 8,
    kArrayMask = 0x70,
    kFixedArray = 0x10,
    kZeroEndedArray = 0x20,
    kLengthInEntry = 0x30,
    kLengthInRecord = 0x40,
    kDeepCopy = 0x100,
    kHidden = 0x200,
    kIsName = 0x400,
    kIsTime = 0x800,
    kBeginTime = kIsTime | 0x1000,
    kEndTime = kIsTime | 0x2000,
    kMarkTime = kIsTime | 0x3000
  };
  uint64_t flags, type;
  const char *name, *description;
  // The length of an array or a string, or the index of the entry or record that holds it.
  uint64_t length;
  // In any entry but the first, 0 means the next place that is aligned for the type.
  uint64_t offset;
  const Semantics* semantics;
  const void* reserved;
};
static_assert(sizeof(Entry) == 64);

struct Schema {
  // The bits of `mask`. A field whose bit is clear may hold anything.
  enum Has : uint64_t {
    kHasLayout = 4,
    kHasFlags = 8,
    kHasEntries = 16 | 32,
    kHasSize = 64,
    kHasPacking = 128,
    kHasId = 256
  };
  enum Layout : uint64_t { kFixed = 1, kVariable, kUnion, kTaggedUnion };
  // The `flags` of a schema whose records are whole events, with their own times.
  enum Event : uint64_t { kNoEvent = 0, kNestedRange = 16, kFreeRange = 24, kInstant = 32 };
  uint64_t mask;
  const char* name;
  uint64_t layout, flags;
  const Entry* entries;
  size_t count, size, packing;
  uint64_t id;
  void* reserved;
};
static_assert(sizeof(Schema) == 80);

struct Enumerator {
  const char* name;
  uint64_t value;
  int8_t is_flag;
};
static_assert(sizeof(Enumerator) == 24);

struct Enum {
  enum Has : uint64_t { kHasEntries = 4 | 8, kHasSize = 16, kHasId = 32 };
  uint64_t mask;
  const char* name;
  const Enumerator* entries;
  size_t count, size;
  uint64_t id;
  void* reserved;
};
static_assert(sizeof(Enum) == 56);

struct CounterAttributes {
  // Among the flags of a counter's Semantics: each sample is a change since the previous one.
  enum Flag : uint64_t { kValueMask = 0x30, kIsChange = 0x20 };
  size_t size;
  uint64_t type;
  const char *name, *description;
  uint64_t scope;
  const Semantics* semantics;
  uint64_t id;
};
static_assert(sizeof(CounterAttributes) == 56);

enum NoSample : uint8_t { kSampleIsZero, kSampleIsUnchanged, kSampleIsUnavailable };

struct CounterBatch {
  // With one of these flags, `times` holds only the first or last time, and then the interval.
  enum Flag : uint64_t { kFromFirst = uint64_t{1} << 32, kFromLast = uint64_t{2} << 32 };
  uint64_t id;
  const void* samples;
  size_t size;
  uint64_t flags;
  const int64_t* times;
  size_t times_size;
};
static_assert(sizeof(CounterBatch) == 48);

}  // namespace nvtx
