#include "sender.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "channel.h"
#include "warning.h"

/* These stand in for the mapping where no channel is named, and where it cannot be opened. */
static ChannelMap not_served, unreachable;
static _Atomic(const ChannelMap*) opened;

static _Thread_local struct {
  int pid, tid;
} sender;

static void forget_ids(void) { sender.pid = 0; }

/* If the server has ended, its path may lead to some other process's file. */
static int has_name(const char* path, const char* name) {
  char target[128] = "";
  return readlink(path, target, sizeof target - 1) > 0 && strstr(target, name);
}

static const ChannelMap* map_channel(const char* address) {
  char path[64], name[64];
  if (sscanf(address, "%63s %63s", path, name) != 2 || !has_name(path, name)) return &unreachable;
  const int file = open(path, O_RDWR | O_CLOEXEC);
  if (file < 0) return &unreachable;
  struct stat status;
  Channel* header = fstat(file, &status) == 0 && status.st_size > CHANNEL_BLOCK
                        ? mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                        : MAP_FAILED;
  close(file);
  if (header == MAP_FAILED) return &unreachable;
  ChannelMap* map = header->version == CHANNEL_VERSION ? malloc(sizeof *map) : NULL;
  if (!map) {
    munmap(header, status.st_size);
    return &unreachable;
  }
  /* A core dump would otherwise fill in every page of the ring. */
  madvise(header, status.st_size, MADV_DONTDUMP);
  pthread_atfork(NULL, NULL, forget_ids);
  *map = (ChannelMap){header, status.st_size - CHANNEL_BLOCK};
  return map;
}

/* Threads that arrive together each map the channel, since one may hold the loader's lock. */
static const ChannelMap* channel(void) {
  if (!opened) {
    const char* address = getenv(CHANNEL_VARIABLE);
    opened = address && *address ? map_channel(address) : &not_served;
  }
  return opened;
}

/* The program may clear its environment before its first call. */
__attribute__((constructor)) static void open_early(void) {
  const int saved = errno;
  channel();
  errno = saved;
}

int sender_is_served(void) { return channel()->header != NULL; }

/* Waits for a second of this process's own running. It counts short waits, because one deadline
   would also pass while the whole job is stopped, as by Ctrl-Z. */
static int wait_for_lock(Channel* header) {
  enum { WAITS = 20, WAIT_NS = 50000000, SECOND_NS = 1000000000 };
  for (int count = 0; count < WAITS; count++) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += WAIT_NS;
    if (deadline.tv_nsec >= SECOND_NS) deadline.tv_sec++, deadline.tv_nsec -= SECOND_NS;
    const int error = pthread_mutex_timedlock(&header->sending, &deadline);
    if (error != ETIMEDOUT) return error;
  }
  return ETIMEDOUT;
}

/* A sender that a signal or a debugger has stopped may hold the lock for any length of time. The
   first call to meet that waits a second, and later ones do not wait. */
static int lock(Channel* header) {
  int error = pthread_mutex_trylock(&header->sending);
  if (error == EBUSY && !CHANNEL_LOAD(header->lock_is_stuck)) {
    error = wait_for_lock(header);
    if (error == ETIMEDOUT) CHANNEL_STORE(header->lock_is_stuck, 1);
  }
  if (error == EOWNERDEAD) error = pthread_mutex_consistent(&header->sending);
  if (!error && CHANNEL_LOAD(header->lock_is_stuck)) CHANNEL_STORE(header->lock_is_stuck, 0);
  return !error;
}

typedef struct Cursor {
  const ChannelMap* map;
  uint64_t position;
  uint64_t limit; /* Nothing is written beyond this, but `position` moves on. */
} Cursor;

static void put(Cursor* cursor, const void* data, size_t size) {
  if (cursor->position + size <= cursor->limit) {
    const size_t run = channel_run(cursor->map, cursor->position, size);
    memcpy(channel_at(cursor->map, cursor->position), data, run);
    if (run < size) memcpy(channel_at(cursor->map, 0), (const char*)data + run, size - run);
  }
  cursor->position += size;
}

static void put_text(Cursor* cursor, const char* text) { put(cursor, text, strlen(text) + 1); }

static uint32_t put_annotations(Cursor* cursor, const OmniCall* call) {
  uint32_t count = 0;
  for (size_t index = 0; call->annotations && index < call->count; index++) {
    const OmniValue value = omni_value(&call->annotations[index]);
    if (value.kind == OMNI_SKIPPED) continue;
    put(cursor, &(ChannelValue){value.kind, value.as_unsigned}, sizeof(ChannelValue));
    put_text(cursor, call->annotations[index].name);
    if (value.kind == OMNI_TEXT) put_text(cursor, value.text);
    count++;
  }
  return count;
}

/* Returns 0 if there is no room. The time is read under the lock, so that times never go back. */
static int append(const ChannelMap* map, const OmniCall* call) {
  Channel* header = map->header;
  /* The receiver's count is ahead by one for each sender that was killed just before counting. */
  const int64_t waiting = header->sent_calls - CHANNEL_LOAD(header->received_calls);
  if (waiting > 0 && (uint64_t)waiting >= header->capacity) return 0;
  Cursor front = {map, header->end, CHANNEL_LOAD(header->start) + map->ring_size}, rest = front;
  ChannelCall fixed = {0, omni_now_ns(), sender.pid, sender.tid, call->operation, 0};
  rest.position += sizeof fixed;
  put_text(&rest, call->name);
  if (omni_is_annotated(call->operation)) fixed.annotations = put_annotations(&rest, call);
  if (rest.position > rest.limit) return 0;
  fixed.size = rest.position - front.position;
  put(&front, &fixed, sizeof fixed);
  CHANNEL_STORE(header->end, rest.position);
  header->sent_calls++;
  return 1;
}

static void send_call(const ChannelMap* map, const OmniCall* call) {
  if (!sender.pid) sender.pid = getpid(), sender.tid = syscall(SYS_gettid);
  int was_sent = 0;
  if (lock(map->header)) {
    was_sent = append(map, call);
    pthread_mutex_unlock(&map->header->sending);
  }
  if (!was_sent) __atomic_fetch_add(&map->header->dropped, 1, __ATOMIC_SEQ_CST);
}

int sender_takes(const OmniCall* call) {
  const ChannelMap* map = channel();
  if (map == &not_served) return 0;
  Channel* header = map->header;
  const int is_wanted = !header || header->operations >> call->operation & 1;
  if (header && is_wanted && !CHANNEL_LOAD(header->is_closed)) send_call(map, call);
  /* This looks again, because the receiver may have left while the call was being written. */
  if (is_wanted && (!header || CHANNEL_LOAD(header->is_closed)))
    WARN_ONCE(
        "the omnitrace calls of process %d are not delivered: omnitrace.serve() has "
        "returned, or cannot be reached",
        getpid());
  return header && !header->chains;
}
