#pragma once

// What Clang and NVRTC each take for granted, in the other's terms. NVRTC can then compile the templates that
// a CPU shares with a GPU, and Clang can lint the GPU's own.

#ifdef __CUDACC_RTC__

#define __INT64_TYPE__ long long
#define __INT32_TYPE__ int
#define __UINT64_TYPE__ unsigned long long
#define __UINT32_TYPE__ unsigned
#define __UINT8_TYPE__ unsigned char
#define __INT64_MAX__ 0x7fffffffffffffffLL

// NVRTC has had this only since 12.3. All versions get the same, so that what builds with one builds with
// all. It is no constant expression, and its type cannot be spelled with a comma.
#define __builtin_bit_cast(To, value) ::kilnBitCast<To>(value)

template <class To, class From>
static __forceinline__ To kilnBitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Constant tables hold these, so they must be constant expressions. NVRTC takes the quotients as such.
constexpr double kKilnInfinity = 1.0 / 0.0;
constexpr double kKilnNan = -(0.0 / 0.0);  // The quotient has its sign bit set.

#define __builtin_inf() static_cast<double>(kKilnInfinity)
#define __builtin_inff() static_cast<float>(kKilnInfinity)
#define __builtin_nan(text) static_cast<double>(kKilnNan)
#define __builtin_nanf(text) static_cast<float>(kKilnNan)
#define __builtin_constant_p(x) false
#define __builtin_ctzll(x) (__ffsll(x) - 1)
#define __builtin_ceil ::ceil
#define __builtin_copysign ::copysign
#define __builtin_erfc ::erfc
#define __builtin_exp ::exp
#define __builtin_expm1 ::expm1
#define __builtin_fabs ::fabs
#define __builtin_floor ::floor
#define __builtin_fma ::fma
#define __builtin_fmax ::fmax
#define __builtin_fmin ::fmin
#define __builtin_fmod ::fmod
#define __builtin_log ::log
#define __builtin_log1p ::log1p
#define __builtin_pow ::pow
#define __builtin_rint ::rint
#define __builtin_sqrt ::sqrt
#define __builtin_tan ::tan
#define __builtin_elementwise_abs ::fabs
#define __builtin_elementwise_ceil ::ceil
#define __builtin_elementwise_copysign ::copysign
#define __builtin_elementwise_floor ::floor
#define __builtin_elementwise_fma ::fma
#define __builtin_elementwise_rint ::rint
#define __builtin_elementwise_sqrt ::sqrt

#else

#define __shared__ static
#define __device__

struct Dimensions {
  unsigned x;
};
extern const Dimensions threadIdx, blockIdx, gridDim;

void __syncthreads();
void __threadfence();
template <class T>
T __shfl_sync(unsigned lanes, T value, int lane);
template <class T>
T __shfl_xor_sync(unsigned lanes, T value, int distance);
unsigned long long atomicAdd(unsigned long long* place, unsigned long long value);
unsigned atomicInc(unsigned* place, unsigned most);
unsigned long long atomicCAS(unsigned long long* place, unsigned long long expected,
                             unsigned long long value);

#endif
