// The record types, field flags and words of SEA's folder format, which the collector and the
// reader share.
#pragma once

#include <cstdint>

struct SeaFormat {
  // The value of each end is that of its begin plus 1.
  enum Type : uint8_t {
    kTaskBegin,
    kTaskEnd,
    kOverlappedBegin,
    kOverlappedEnd,
    kMetadata,
    kMarker,
    kCounter,
    kFrameBegin,
    kFrameEnd,
    kObjectCreated,
    kObjectState,
    kObjectDestroyed,
    kRelation,
  };

  // A record has the fields whose flags are set, in this order.
  enum Field : uint8_t {
    kId = 0x01,
    kParent = 0x02,
    kName = 0x04,
    kTid = 0x08,
    kData = 0x10,
    kValue = 0x20,
    kFunction = 0x40,
    kPid = 0x80,
  };

  // A marker's data is the word for its scope. The words are in the order of ITT's scopes.
  static constexpr const char* kScopes[] = {"unknown", "global", "track_group",
                                            "track",   "task",   "marker"};

  // The data of a kObjectState record is one of these states, or kRenamed and then the new name.
  // The states are in the order of the packed format's sync actions, from packed::kPrepare on.
  static constexpr const char* kSyncStates[] = {"state=prepare", "state=cancel", "state=acquired",
                                                "state=releasing"};
  static constexpr char kRenamed[] = "name=";

  // An id with this d2 is not the program's. Our collector made it up to tie a task's metadata and
  // end to its begin.
  static constexpr uint64_t kMadeUpId = UINT64_MAX;
  // Our collector adds an id's d2, multiplied by this, to its d1.
  static constexpr uint64_t kIdMixer = 0x9E3779B97F4A7C15;

  // SEA's converter stops on some records. Our collector writes those in another form, and these
  // values let our reader undo that.

  // A name's handle with this top byte holds the address of the function that a task is named
  // after.
  static constexpr uint64_t kFunctionName = uint64_t{0xF7} << 56, kAddressBits = UINT64_MAX >> 8;
  static constexpr uint64_t function_handle(uint64_t address) {
    return kFunctionName | (address & kAddressBits);
  }
  // Metadata whose parent has this d1 is a number that was written as text. The d2 is the double.
  static constexpr uint64_t kNumberAsText = 1;
  // Metadata whose id is this d1 and kMadeUpId belongs to no task. It is a counter's sample.
  static constexpr uint64_t kHiddenSample = 1;
};
