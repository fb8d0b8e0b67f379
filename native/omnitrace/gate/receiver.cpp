// The receiving end of the channel. The program can write anything into shared memory, so nothing
// that is read from there is trusted to be in range.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <optional>
#include <string_view>

#include "call.h"
#include "channel.h"
#include "gate.h"
#include "warning.h"

namespace gate {

struct Receiver {
  int file;
  ChannelMap map;
  std::string address;
  uint64_t position = 0;
  uint64_t calls = 0;
  bool is_damaged = false;
};

namespace {

// These size the ring. Only the part that holds waiting calls takes memory.
constexpr uint64_t kBytesPerCall = 256;
constexpr uint64_t kSpareBlocks = 32;
constexpr uint64_t kMaxBlocks = 16 * 1024;

constexpr unsigned kCloseOnExec = 1;  // MFD_CLOEXEC, which older C libraries lack.

void initialise_lock(pthread_mutex_t* lock) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  // A signal handler that interrupts its own thread's call then fails to lock, and does not hang.
  pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
  pthread_mutex_init(lock, &attributes);
  pthread_mutexattr_destroy(&attributes);
}

void copy_out(const ChannelMap& map, uint64_t position, void* data, size_t size) {
  const size_t run = channel_run(&map, position, size);
  memcpy(data, channel_at(&map, position), run);
  memcpy(static_cast<char*>(data) + run, channel_at(&map, 0), size - run);
}

bool take_text(std::string_view& bytes, std::string& text) {
  const size_t end = bytes.find('\0');
  if (end == bytes.npos) return false;
  text = bytes.substr(0, end);
  bytes.remove_prefix(end + 1);
  return true;
}

bool take_annotation(std::string_view& bytes, Annotation& annotation) {
  ChannelValue value;
  if (bytes.size() < sizeof value) return false;
  memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  if (value.kind > OMNI_REAL) return false;
  annotation.value.kind = static_cast<OmniKind>(value.kind);
  annotation.value.as_unsigned = value.bits;
  return take_text(bytes, annotation.key) &&
         (value.kind != OMNI_TEXT || take_text(bytes, annotation.text));
}

// Returns nothing if the bytes at the receiver's position are not a call.
std::optional<Call> take_call(Receiver& receiver, uint64_t end) {
  ChannelCall fixed;
  copy_out(receiver.map, receiver.position, &fixed, sizeof fixed);
  const uint64_t waiting = std::min(end - receiver.position, receiver.map.ring_size);
  if (fixed.size < sizeof fixed || fixed.size > waiting || fixed.operation >= OMNI_OPERATIONS)
    return std::nullopt;
  std::string rest(fixed.size - sizeof fixed, '\0');
  copy_out(receiver.map, receiver.position + sizeof fixed, rest.data(), rest.size());
  std::string_view bytes = rest;
  Call call(static_cast<OmniOperation>(fixed.operation), {fixed.time_ns, fixed.pid, fixed.tid});
  if (!take_text(bytes, call.name)) return std::nullopt;
  for (uint32_t index = 0; index < fixed.annotations; index++)
    if (!take_annotation(bytes, call.annotations.emplace_back())) return std::nullopt;
  receiver.position += fixed.size;
  return call;
}

// Returns each block that has been read to the system, and only then to the senders.
void free_blocks(const Receiver& receiver, uint64_t from) {
  for (uint64_t block = from / CHANNEL_BLOCK; block < receiver.position / CHANNEL_BLOCK; block++) {
    madvise(channel_at(&receiver.map, block * CHANNEL_BLOCK), CHANNEL_BLOCK, MADV_REMOVE);
    CHANNEL_STORE(receiver.map.header->start, (block + 1) * CHANNEL_BLOCK);
  }
}

}  // namespace
}  // namespace gate

using gate::Receiver;

int pyittbind_gate_receiver_create(uint32_t mask, uint64_t capacity, int chains, Receiver** made) {
  const uint64_t blocks = capacity / (CHANNEL_BLOCK / gate::kBytesPerCall) + gate::kSpareBlocks;
  const uint64_t ring_size = std::min(blocks, gate::kMaxBlocks) * CHANNEL_BLOCK;
  const uint64_t size = CHANNEL_BLOCK + ring_size;
  const std::string name = "pyittbind-serve-" + std::to_string(omni_now_ns());
  const int file = static_cast<int>(syscall(SYS_memfd_create, name.c_str(), gate::kCloseOnExec));
  if (file < 0) return errno;
  void* memory = ftruncate(file, static_cast<off_t>(size)) == 0
                     ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  if (memory == MAP_FAILED) {
    const int error = errno;
    close(file);
    return error;
  }
  madvise(memory, size, MADV_DONTDUMP);
  auto* header = static_cast<Channel*>(memory);
  header->version = CHANNEL_VERSION;
  header->operations = mask;
  header->chains = chains;
  header->capacity = capacity;
  gate::initialise_lock(&header->sending);
  // A path reaches the children of a program that closes its descriptors, too.
  const std::string path = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file);
  *made = new Receiver{file, {header, ring_size}, path + " " + name};
  return 0;
}

const char* pyittbind_gate_receiver_address(Receiver* receiver) {
  return receiver->address.c_str();
}

int pyittbind_gate_receive(Receiver* receiver, PyObject* routes) {
  Channel* header = receiver->map.header;
  const uint64_t end = CHANNEL_LOAD(header->end);
  int count = 0;
  for (; count < gate::kCallsPerDelivery && receiver->position != end; count++) {
    if (receiver->is_damaged || gate::is_unwinding()) break;
    const uint64_t from = receiver->position;
    if (const auto call = gate::take_call(*receiver, end)) {
      gate::free_blocks(*receiver, from);
      __atomic_store_n(&header->received_calls, ++receiver->calls, __ATOMIC_RELEASE);
      gate::serve(*call, routes);
    } else {
      receiver->is_damaged = true;
      warn_through(collector_in_use(),
                   "the served program overwrote its omnitrace calls; the rest are not delivered");
    }
  }
  return count;
}

uint64_t pyittbind_gate_receiver_close(Receiver* receiver) {
  CHANNEL_STORE(receiver->map.header->is_closed, 1u);
  return CHANNEL_LOAD(receiver->map.header->dropped);
}

void pyittbind_gate_receiver_destroy(Receiver* receiver) {
  munmap(receiver->map.header, CHANNEL_BLOCK + receiver->map.ring_size);
  close(receiver->file);
  delete receiver;
}
