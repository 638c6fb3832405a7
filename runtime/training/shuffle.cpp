#include "runtime/training/shuffle.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace kiln::runtime {
namespace {

/// SplitMix64's output function, applied to a key and a value.
uint64_t mix(uint64_t key, uint64_t value) {
  uint64_t bits = key + (value + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

}  // namespace

Shuffle::Shuffle(uint64_t seed, int64_t epoch) : key_(mix(mix(0, seed), epoch)) {}

int64_t Shuffle::pick(int64_t position, int64_t count) const {
  // A Feistel network permutes a power of four. Applying it until the value is in range permutes the range.
  constexpr int kRounds = 8;
  const int halfBits = std::max<int>(2, (std::bit_width(static_cast<uint64_t>(count)) + 1) / 2);
  const uint64_t mask = (uint64_t{1} << halfBits) - 1;
  auto value = static_cast<uint64_t>(position);
  do {
    uint64_t left = value >> halfBits;
    uint64_t right = value & mask;
    for (int round = 0; round < kRounds; ++round) {
      left = std::exchange(right, (left + mix(key_, right * kRounds + round)) & mask);
    }
    value = left << halfBits | right;
  } while (value >= static_cast<uint64_t>(count));
  return static_cast<int64_t>(value);
}

uint64_t Shuffle::rank(std::string_view name) const {
  uint64_t key = key_;
  for (const unsigned char c : name) key = mix(key, c);
  return key;
}

}  // namespace kiln::runtime
