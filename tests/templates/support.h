#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstddef>
#include <cstring>
#include <limits>
#include <vector>

#include "codegen_templates/common/special.h"
#include "codegen_templates/cpu/thread_pool.h"

/// A test whose suite is named after the instruction set too.
#define TEMPLATE_TEST(suite, name) TEST(KILN_JOIN(suite, KILN_TEST_LEVEL), name)
#define KILN_JOIN(a, b) KILN_JOIN_EXPANDED(a, b)
#define KILN_JOIN_EXPANDED(a, b) a##_##b

namespace kn::test {

template <class T>
constexpr T kInf = std::numeric_limits<T>::infinity();
template <class T>
constexpr T kNan = std::numeric_limits<T>::quiet_NaN();

/// Equal, with all NaNs alike and the two zeros apart.
template <class T>
bool same(T a, T b) {
  if (__builtin_isnan(f64(a))) return __builtin_isnan(f64(b));
  return a == b && __builtin_signbit(f64(a)) == __builtin_signbit(f64(b));
}

/// The sizes just below, at and just above each threshold.
inline std::vector<i64> around(std::initializer_list<i64> thresholds) {
  std::vector<i64> sizes;
  for (const i64 threshold : thresholds) sizes.insert(sizes.end(), {threshold - 1, threshold, threshold + 1});
  return sizes;
}

class Random {
 public:
  u64 bits() { return hash(1, counter_++); }
  f64 uniform(f64 low, f64 high) { return low + (high - low) * 0x1p-53 * f64(bits() >> 11U); }
  /// From `low` to `high` inclusive.
  i64 between(i64 low, i64 high) { return low + i64(bits() % (high - low + 1)); }

 private:
  i64 counter_ = 0;
};

/// Elements that end at an unreadable page, so that an overrun faults even in a masked instruction. Every bit
/// starts set, which is a NaN in both floats, so that reading memory before writing it spoils the result.
template <class T>
class Fenced {
 public:
  explicit Fenced(i64 size) : size_(size), bytes_(roundUp(size * sizeof(T), getpagesize()) + getpagesize()) {
    mapping_ =
        static_cast<char*>(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    char* fence = mapping_ + bytes_ - getpagesize();
    mprotect(fence, getpagesize(), PROT_NONE);
    std::memset(mapping_, 0xFF, fence - mapping_);
    data_ = reinterpret_cast<T*>(fence) - size;
  }
  /// Small whole numbers, whose sums of products are exact.
  Fenced(i64 size, Random& random) : Fenced(size) {
    for (T& x : *this) x = T(random.between(-4, 4));
  }
  ~Fenced() { munmap(mapping_, bytes_); }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;

  i64 size() const { return size_; }
  T* data() const { return data_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](i64 i) const { return data_[i]; }

 private:
  i64 size_;
  size_t bytes_;
  char* mapping_;
  T* data_;
};

/// Equal bit for bit.
template <class T>
bool identical(const Fenced<T>& a, const Fenced<T>& b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0;
}

/// Fills with numbers whose sums depend on their order.
template <class T>
void fillInexactly(const Fenced<T>& tensor, Random& random) {
  for (T& x : tensor) x = T(random.uniform(-1, 1));
}

class Workers {
 public:
  Workers() = default;
  ~Workers() { closePool(pool_); }
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  Team team(int workers) { return {&pool_, workers}; }

 private:
  Pool pool_ = {};
};

}  // namespace kn::test
