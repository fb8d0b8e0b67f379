// The packed trace format, which docs/format.md specifies. The collector writes it and the reader
// reads it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "checksum.h"

namespace packed {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

inline constexpr char kMagic[8] = {'\x89', 'I', 'T', 'T', '\r', '\n', '\x1a', '\n'};
// Version 2 adds the records that have a Form, the checksums, and some fields of the header.
inline constexpr uint32_t kFirstVersion = 1, kVersion = 2;
inline constexpr uint32_t kChunkMagic = 0x4b4e4843;  // "CHNK"
inline constexpr uint32_t kChunkAlignment = 256;
// The stream that belongs to no thread. It holds the cuts, and may hold other definitions.
inline constexpr uint32_t kDefinitionStream = 0;
// The `found_closed` of a file that its writer could not lock, so that nobody can tell.
inline constexpr uint64_t kNeverFoundClosed = UINT64_MAX;
// Any other `found_closed` with this bit holds a time at which the file was still open.
inline constexpr uint64_t kFoundOpen = uint64_t{1} << 63;

inline constexpr bool is_found_closed(uint64_t field) { return field && !(field & kFoundOpen); }

// An index with this bit is a hash, of a name's text or of a sampled stack, and not a number that
// counts from 1.
inline constexpr uint64_t kHashedIndex = uint64_t{1} << 63;
// A code address has its module's generation in the bits from here up. See docs/format.md.
inline constexpr unsigned kGenerationShift = 48;
inline constexpr uint64_t kNoModuleGeneration = 0x7fff;

// The two highest bits of `job` say where it came from. With these, it is only a guess.
inline constexpr uint64_t kGuessedJob = uint64_t{1} << 62;

inline constexpr size_t kMaxData = 16 << 20;
inline constexpr size_t kMaxDepth = 100'000;

struct FileHeader {
  char magic[8];
  uint32_t version;
  uint32_t block_size;
  uint32_t pid;
  int32_t rank;
  uint64_t monotonic_ns;
  uint64_t realtime_ns;
  uint64_t ended;
  uint64_t dropped;
  uint64_t ring_ns;
  uint64_t evicted_until;
  uint64_t size;
  char boot_id[48];
  char host[68];
  // The fields from here to `command` are zero in version 1.
  uint32_t parent, grandparent, great_grandparent;
  uint64_t job;
  uint64_t ring_size;
  uint64_t removed_until;
  uint64_t found_closed;
  uint32_t chunks_placed;
  uint32_t chunks_evicted;
  uint64_t checksum;
  char command[1792];
  char notes[2048];
};
static_assert(sizeof(FileHeader) == 4096 && offsetof(FileHeader, notes) == 2048);

// It leaves out the fields that change too often, or that another process writes. It is never 0.
inline uint64_t checksum_of(const FileHeader& header) {
  auto add = [&](uint32_t sum, size_t from, size_t to) {
    return checksum({reinterpret_cast<const char*>(&header) + from, to - from}, sum);
  };
  uint32_t sum = add(0, 0, offsetof(FileHeader, dropped));
  sum = add(sum, offsetof(FileHeader, ring_ns), offsetof(FileHeader, size));
  sum = add(sum, offsetof(FileHeader, boot_id), offsetof(FileHeader, found_closed));
  return uint64_t{1} << 32 | add(sum, offsetof(FileHeader, command), offsetof(FileHeader, notes));
}

struct ChunkHeader {
  uint32_t magic;
  uint32_t size;
  uint32_t stream;
  uint32_t tid;
  uint64_t sequence;
  uint64_t time;
  uint64_t retired;
};
static_assert(sizeof(ChunkHeader) == 40);

// In version 2 a chunk's header is followed by its seal, which is 0 or the result of `seal_of`.
inline constexpr size_t records_offset(uint32_t version) {
  return sizeof(ChunkHeader) + (version > kFirstVersion ? sizeof(uint64_t) : 0);
}

// Returns the seal of a chunk whose records end at the offset `used`.
inline uint64_t seal_of(const char* chunk, uint32_t used) {
  constexpr size_t kRecords = records_offset(kVersion);
  uint32_t sum = checksum({chunk, offsetof(ChunkHeader, retired)});
  return uint64_t{checksum({chunk + kRecords, used - kRecords}, sum)} << 32 | used;
}

// The low bits of a record's first word. A word that is all zero has not been written yet.
enum Tag : uint32_t { kHasForm, kShortBegin, kShortEnd, kLong };
inline constexpr unsigned kTagBits = 2;
inline constexpr unsigned kKindBits = 8;
inline constexpr unsigned kShortDomainBits = 10;
inline constexpr uint64_t kShortDeltaLimit = uint64_t{1} << (32 - kTagBits);
inline constexpr uint32_t kShortDomainLimit = 1u << kShortDomainBits;
inline constexpr uint32_t kShortNameLimit = 1u << (32 - kShortDomainBits);

inline constexpr bool fits_short_handles(uint64_t domain, uint64_t name) {
  return domain < kShortDomainLimit && name < kShortNameLimit;
}

// After the tag kHasForm, the first word holds a Form, a detail, and the time since the previous
// record. A gap has neither of the last two, and uses their bits to move the time further.
enum Form : uint32_t { kGap = 1, kBeginForm, kSpanEndForm, kNumberForm, kTextForm, kCounterForm };
inline constexpr unsigned kFormBits = 3, kDetailBits = 9;
inline constexpr unsigned kDetailShift = kTagBits + kFormBits;
inline constexpr unsigned kFormDeltaShift = kDetailShift + kDetailBits;
inline constexpr unsigned kFormDeltaBits = 32 - kFormDeltaShift;
inline constexpr uint64_t kGapLimit = uint64_t{1} << (32 - kDetailShift);

// Some of the bits of a detail.
struct Bits {
  unsigned shift, width;

  constexpr uint32_t largest() const { return (1u << width) - 1; }
  constexpr uint32_t of(uint64_t value) const { return static_cast<uint32_t>(value) << shift; }
  constexpr uint32_t in(uint32_t detail) const { return detail >> shift & largest(); }
};
// The detail of a begin. A span's end has the first two.
inline constexpr Bits kSpanType{0, 2}, kIdShape{2, 2}, kParentShape{4, 2};
inline constexpr Bits kHasWithin{6, 1}, kHasWithinTid{7, 1}, kIsRest{8, 1};
// The detail of a number, a text or a counter sample.
inline constexpr Bits kNumberType{0, 4}, kWide{4, 1}, kTextLength{0, 8}, kIsOnSpan{8, 1};
enum IdShape : uint32_t { kNoId, kGeneratedId, kWholeId };

enum class Kind : uint8_t {
  kName = 1,
  kDomain,
  kTrack,
  kModule,
  kPath,
  kCut,
  kPiece,
  kThreadName,
  kTaskBegin = 16,
  kTaskEnd,
  kSpanBegin,
  kSpanEnd,
  kMetadata,
  kMarker,
  kCounter,
  kRelation,
  kGroup,
  kHistogram,
  kSync,
  kHeap,
  kSample,
  kPulse,
};

// A long record stores the fields that are not zero, in this order.
struct Fields {
  uint64_t domain = 0, name = 0, type = 0, began = 0, at = 0, track = 0;
  uint64_t id1 = 0, id2 = 0, other1 = 0, other2 = 0;
  uint64_t value = 0, address = 0, start = 0, index = 0, count = 0, bytes = 0, path_bytes = 0;
  uint64_t flags = 0, before = 0, length = 0;
  uint64_t within = 0, within_tid = 0;
};
inline constexpr unsigned kFieldCount = sizeof(Fields) / sizeof(uint64_t);
inline constexpr size_t kLongHeaderSize = 16;

// kCarried marks a begin that a ring repeats at the start of a chunk, for a task that is still
// open, and likewise a repeated sample. kContinues marks an overlapped span that is the rest of the
// task `within`. kWithdrawn marks the end of a task that is to be left out. kGuest marks a record
// that belongs to the thread `within_tid`, though it lies in another stream.
enum Flag : uint64_t {
  kCarried = 1,
  kOnTask = 2,
  kOnSpan = 4,
  kTruncated = 8,
  kContinues = 16,
  kWithdrawn = 32,
  kGuest = 64
};
enum SpanType : uint64_t { kTrackTask, kOverlapped, kRegion, kFrame, kEvent };
// The values between kBytes and kText are ITT's number types.
enum DataType : uint64_t { kBytes = 0, kText = 9, kFormatted = 10 };
enum SyncAction : uint64_t { kCreate, kRename, kPrepare, kCancel, kAcquired, kReleasing, kDestroy };
enum ThreadState : uint64_t { kGone, kRunning, kGilWait, kBlocked };
enum HeapAction : uint64_t { kAllocate, kFree };

// Returns the size in bytes of one of ITT's number types, or 0 for any other type.
inline size_t number_size(uint64_t type) {
  static constexpr uint8_t kSizes[] = {0, 8, 8, 4, 4, 2, 2, 4, 8};
  return type < sizeof kSizes ? kSizes[type] : 0;
}

}  // namespace packed
