// CRC-32C, the checksum of the packed format. It uses the processor's own instruction if it has
// one.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <string_view>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace packed {
namespace crc {

// The values here are polynomials over bits, with the constant term in the top bit.
constexpr uint32_t times_x(uint32_t value, size_t times) {
  while (times--) value = value >> 1 ^ (value & 1 ? 0x82F63B78 : 0);
  return value;
}

constexpr uint32_t product(uint32_t one, uint32_t other) {
  uint32_t sum = 0;
  for (; one; one <<= 1, other = times_x(other, 1)) sum ^= one >> 31 ? other : 0;
  return sum;
}

inline uint32_t add_bytes(uint32_t sum, std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) table[byte] = times_x(byte, 8);
    return table;
  }();
  for (unsigned char byte : bytes) sum = sum >> 8 ^ kTable[(sum ^ byte) & 0xff];
  return sum;
}

inline uint64_t add_word(uint64_t sum, const char* at) {
  uint64_t word;
  std::memcpy(&word, at, sizeof word);
#if defined(__x86_64__)
  __asm__("crc32q %1, %0" : "+r"(sum) : "r"(word));
#elif defined(__aarch64__)
  __asm__(".arch_extension crc\n crc32cx %w0, %w0, %x1" : "+r"(sum) : "r"(word));
#endif
  return sum;
}

inline bool find_instruction() {
#if defined(__x86_64__)
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_SSE4_2;
#elif defined(__aarch64__)
  constexpr unsigned long kCrc32 = 1 << 7;  // HWCAP_CRC32, which not every libc declares.
  return getauxval(AT_HWCAP) & kCrc32;
#else
  return false;
#endif
}

// The first call finds out. An initializer would run as the library loads, and ThreadSanitizer
// reports it as a race when two threads load the library together, since it cannot see the loader's
// lock. The guard of an ordinary static local could stay locked in a forked child.
inline bool has_instruction() {
  enum Answer : char { kUnknown, kNo, kYes };
  static std::atomic<Answer> known{kUnknown};
  Answer answer = known.load(std::memory_order_relaxed);
  if (answer == kUnknown)
    known.store(answer = find_instruction() ? kYes : kNo, std::memory_order_relaxed);
  return answer == kYes;
}

}  // namespace crc

// To checksum several parts as one, pass the result for the earlier ones as `before`.
inline uint32_t checksum(std::string_view bytes, uint32_t before = 0) {
  uint64_t sum = ~before;
  if (!crc::has_instruction()) return ~crc::add_bytes(sum, bytes);
  // The instruction takes three cycles, but a new one can start in every cycle. So three stripes
  // are summed side by side, and each sum is then moved past the stripe that follows it.
  constexpr size_t kStripe = 5120;
  constexpr uint32_t kPastStripe = crc::times_x(1u << 31, 8 * kStripe);
  for (; bytes.size() >= 3 * kStripe; bytes.remove_prefix(3 * kStripe)) {
    uint64_t second = 0, third = 0;
    for (const char* at = bytes.data(); at < bytes.data() + kStripe; at += 8) {
      sum = crc::add_word(sum, at);
      second = crc::add_word(second, at + kStripe);
      third = crc::add_word(third, at + 2 * kStripe);
    }
    sum = crc::product(crc::product(sum, kPastStripe) ^ second, kPastStripe) ^ third;
  }
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) sum = crc::add_word(sum, bytes.data());
  return ~crc::add_bytes(sum, bytes);
}

}  // namespace packed
