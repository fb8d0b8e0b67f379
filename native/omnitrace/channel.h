/* The channel: shared memory through which the processes that `omnitrace.serve` runs send their
   calls to Python. It is a header and then a ring of bytes. The senders take turns under a lock.
   The one receiver never takes that lock, so no sender ever waits for it. */
#ifndef PYITTBIND_OMNITRACE_CHANNEL_H
#define PYITTBIND_OMNITRACE_CHANNEL_H

#include <pthread.h>
#include <string.h>

#include "calls.h"

/* Its value is the path of the channel under /proc, a space, and the name that it was made with. */
#define CHANNEL_VARIABLE "PYITTBIND_OMNITRACE_SERVER"

/* Another release's hub may be the sender, so change this whenever the layout changes. */
enum { CHANNEL_VERSION = 1 };

/* The header takes one block, and the ring is a whole number of them. */
enum { CHANNEL_BLOCK = 1 << 20 };

/* Positions count bytes since the start, and are taken modulo the ring's size. */
typedef struct Channel {
  uint32_t version;
  uint32_t operations; /* A bit for each that has a callback. */
  uint32_t chains;     /* Whether the calls also go on to ITT. */
  uint32_t is_closed;
  uint64_t capacity; /* In calls. */

  /* The senders write these. The lock is robust: the kernel frees it if its holder is killed. */
  __attribute__((aligned(64))) pthread_mutex_t sending;
  uint32_t lock_is_stuck;
  uint64_t sent_calls;
  uint64_t end; /* It moves only when a call is complete, so a killed sender leaves no trace. */
  uint64_t dropped;

  /* The receiver writes these. */
  __attribute__((aligned(64))) uint64_t received_calls;
  uint64_t start; /* The ring may be overwritten up to here. */
} Channel;

/* A call is this, its name, and `annotations` times a ChannelValue, a key and perhaps a text.
   Each string ends with a zero byte. Nothing is aligned. */
typedef struct ChannelCall {
  uint64_t size; /* Of all that. */
  uint64_t time_ns;
  int32_t pid, tid;
  uint32_t operation;
  uint32_t annotations;
} ChannelCall;

typedef struct __attribute__((packed)) ChannelValue {
  uint8_t kind;  /* An OmniKind. */
  uint64_t bits; /* Those of the number. */
} ChannelValue;

#define CHANNEL_LOAD(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define CHANNEL_STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)

/* One process's mapping of the channel. */
typedef struct ChannelMap {
  Channel* header;
  uint64_t ring_size;
} ChannelMap;

static inline char* channel_at(const ChannelMap* map, uint64_t position) {
  return (char*)map->header + CHANNEL_BLOCK + position % map->ring_size;
}

/* How many of `size` bytes at `position` lie before the ring's end. The rest are at its start. */
static inline size_t channel_run(const ChannelMap* map, uint64_t position, size_t size) {
  const uint64_t room = map->ring_size - position % map->ring_size;
  return size < room ? size : room;
}

#endif
