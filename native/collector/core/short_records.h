// Encodes the short records that version 2 of the format added. See docs/format.md.
//
// Each put function returns false, having written nothing, if the cursor is null, if the chunk is
// nearly full, if a definition must come first, or if the short form cannot hold the event. The
// caller then sends an Event, which becomes a long record.
#pragma once

#include <cstring>

#include "core/cursor.h"
#include "core/number.h"

namespace collector {

// One record that is being written. Call `start` first and `publish` last.
class ShortRecord {
 public:
  // `most_words` bounds what follows the word with the domain and the name.
  [[gnu::always_inline]] bool start(Cursor* cursor, uint64_t time, const Domain* domain,
                                    const Name* name, size_t most_words) {
    uint64_t name_index = name ? name->index : 0;
    if (!cursor || !cursor->has_room(3 + most_words) || !cursor->defined.has(domain, name) ||
        !packed::fits_short_handles(domain->index, name_index))
      return false;
    if (uint64_t steps = (time - cursor->time()) >> packed::kFormDeltaBits) {
      if (steps >= packed::kGapLimit) return false;
      cursor->publish(steps << packed::kDetailShift | packed::kGap << packed::kTagBits, 1,
                      cursor->time() + (steps << packed::kFormDeltaBits));
    }
    cursor_ = cursor;
    time_ = time;
    next_ = cursor->words() + 1;
    add_word(name_index << packed::kShortDomainBits | domain->index);
    return true;
  }

  void add_word(uint32_t word) { *next_++ = word; }

  // Takes one word or two. The amount must be less than 2 to the 63rd.
  [[gnu::always_inline]] void add_amount(uint64_t amount) {
    bool more = amount >> 31;
    add_word(amount << 1 | more);
    if (more) add_word(amount >> 31);
  }

  [[gnu::always_inline]] void add_age(uint64_t began) { add_amount(time_ - began); }

  // Takes up to four words.
  [[gnu::always_inline]] packed::IdShape add_id(Id id) {
    if (!id) return packed::kNoId;
    if (id.d1 == PYITTBIND_GENERATED_ID && !(id.d2 >> 63)) {
      add_amount(id.d2);
      return packed::kGeneratedId;
    }
    add_bytes(&id, sizeof id);
    return packed::kWholeId;
  }

  // Takes one word or two, and returns the bits of the detail that describe them.
  [[gnu::always_inline]] uint32_t add_number(uint64_t type, uint64_t bits) {
    bool wide = bits >> 32;
    add_word(bits);
    if (wide) add_word(bits >> 32);
    return packed::kNumberType.of(type) | packed::kWide.of(wide);
  }

  void add_bytes(const void* bytes, size_t size) {
    std::memcpy(next_, bytes, size);
    next_ += (size + 3) / 4;
  }

  [[gnu::always_inline]] void publish(packed::Form form, uint32_t detail) {
    uint32_t delta = time_ - cursor_->time();
    cursor_->publish(delta << packed::kFormDeltaShift | detail << packed::kDetailShift |
                         form << packed::kTagBits,
                     next_ - cursor_->words(), time_);
  }

 private:
  Cursor* cursor_;
  uint64_t time_;
  uint32_t* next_;
};

inline bool has_short_form(const Task& task) { return !(task.at | task.address); }

inline bool has_short_form(const Span& span) {
  return has_short_form(static_cast<const Task&>(span)) && !span.track &&
         span.type != packed::kEvent;
}

// `TaskOrSpan` is Task for a task on a thread's stack, and otherwise Span.
template <class TaskOrSpan>
[[gnu::always_inline]] inline bool put_short_begin(Cursor* cursor, const TaskOrSpan& task,
                                                   Id parent) {
  ShortRecord record;
  if (!has_short_form(task) || !record.start(cursor, task.began, task.domain, task.name, 11))
    return false;
  uint32_t detail = packed::kIdShape.of(record.add_id(task.id));
  detail |= packed::kParentShape.of(record.add_id(parent));
  if (task.within.began) {
    record.add_age(task.within.began);
    if (task.within.tid) record.add_word(task.within.tid);
    detail |= packed::kHasWithin.of(true) | packed::kHasWithinTid.of(task.within.tid != 0);
  }
  if constexpr (std::is_same_v<TaskOrSpan, Span>)
    detail |= packed::kSpanType.of(task.type) | packed::kIsRest.of(task.continues);
  record.publish(packed::kBeginForm, detail);
  return true;
}

inline bool put_short_end(Cursor* cursor, uint64_t time, const Span& span) {
  ShortRecord record;
  if (!has_short_form(span) || !record.start(cursor, time, span.domain, span.name, 6)) return false;
  uint32_t detail = packed::kSpanType.of(span.type) | packed::kIdShape.of(record.add_id(span.id));
  record.add_age(span.began);
  record.publish(packed::kSpanEndForm, detail);
  return true;
}

// A key and its value, as metadata gives them.
struct Argument {
  const Domain* domain;
  const Name* key;
  // One of ITT's number types, or a packed::DataType.
  uint64_t type;
  std::string_view bytes;
};

// The time of an event, and the begin of the task or span that it belongs to.
struct Moment {
  uint64_t began, time;
};

[[gnu::always_inline]] inline bool put_short_argument(Cursor* cursor, const Argument& argument,
                                                      Moment moment, bool on_span) {
  size_t size = argument.bytes.size();
  bool is_text = argument.type == packed::kText;
  if (is_text ? size > packed::kTextLength.largest() : !size || size != number_size(argument.type))
    return false;
  ShortRecord record;
  if (!record.start(cursor, moment.time, argument.domain, argument.key, 3 + size / 4)) return false;
  record.add_age(moment.began);
  uint32_t detail = packed::kIsOnSpan.of(on_span);
  if (is_text) {
    if (size) record.add_bytes(argument.bytes.data(), size);
    record.publish(packed::kTextForm, detail | packed::kTextLength.of(size));
    return true;
  }
  // Each load has a constant size, so that none becomes a call.
  const char* number = argument.bytes.data();
  uint64_t bits = size == 8   ? load<uint64_t>(number)
                  : size == 4 ? load<uint32_t>(number)
                              : load<uint16_t>(number);
  record.publish(packed::kNumberForm, detail | record.add_number(argument.type, bits));
  return true;
}

// A counter's value as the format holds it.
struct Sample {
  explicit Sample(const Number& value)
      : type(value.is_real       ? ITT_TYPE_DOUBLE
             : value.integer < 0 ? ITT_TYPE_S64
                                 : ITT_TYPE_U64),
        bits(value.is_real ? load<uint64_t>(&value.real) : static_cast<uint64_t>(value.integer)) {}

  uint64_t type, bits;
};

[[gnu::always_inline]] inline bool put_short_sample(Cursor* cursor, uint64_t time,
                                                    const Domain* domain, const Name* name,
                                                    Sample sample) {
  ShortRecord record;
  if (!record.start(cursor, time, domain, name, 2)) return false;
  record.publish(packed::kCounterForm, record.add_number(sample.type, sample.bits));
  return true;
}

}  // namespace collector
