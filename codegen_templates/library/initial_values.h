#pragma once

#include "codegen_templates/common/halves.h"
#include "codegen_templates/common/special.h"
#include "codegen_templates/library/file_pages.h"
#include "codegen_templates/library/tables.h"

namespace kn {

/// Each tensor has a stream of its own, so adding one to a model leaves the others as they were.
static inline i64 streamOf(u64 seed, const char* name) {
  i64 key = static_cast<i64>(seed);
  while (*name != '\0') key = hash(key, static_cast<u8>(*name++));
  return key;
}

/// In [0, 1), with as many bits as an f32 or an f64 holds, so that rounding to that cannot give 1.
template <class Real>
KN_INLINE f64 drawUniform(i64 stream, i64 position) {
  constexpr u32 kBits = sizeof(Real) == sizeof(f64) ? 53 : 24;
  return static_cast<f64>(static_cast<u64>(hash(stream, position)) >> (64 - kBits)) / (u64{1} << kBits);
}

template <class Real>
static inline void fillUniform(Real* data, i64 count, const InitialValue& value, i64 stream) {
  for (i64 i = 0; i < count; ++i) data[i] = value.offset + value.scale * drawUniform<Real>(stream, i);
}

/// Marsaglia's polar method, which makes two numbers at a time.
template <class Real>
static inline void fillNormal(Real* data, i64 count, const InitialValue& value, i64 stream) {
  for (i64 i = 0, position = 0; i < count; position += 2) {
    const f64 x = 2 * drawUniform<f64>(stream, position) - 1;
    const f64 y = 2 * drawUniform<f64>(stream, position + 1) - 1;
    const f64 square = x * x + y * y;
    if (square >= 1 || square == 0) continue;
    const f64 scale = value.scale * __builtin_sqrt(-2 * __builtin_log(square) / square);
    data[i++] = value.offset + scale * x;
    if (i < count) data[i++] = value.offset + scale * y;
  }
}

template <class Real>
static inline void fillRandom(void* data, const kiln_state& state, const InitialValue& value, u64 seed) {
  const auto fill = value.fill == Fill::Normal ? fillNormal<Real> : fillUniform<Real>;
  fill(static_cast<Real*>(data), state.bytes / static_cast<i64>(sizeof(Real)), value,
       streamOf(seed, state.name));
}

static inline void fillRepeating(u8* data, i64 bytes, const Weights& weights, const InitialValue& value) {
  weights.copy(data, weights.data + value.patternStart, minimum(value.patternBytes, bytes));
  for (i64 done = value.patternBytes; done < bytes; done *= 2) {
    __builtin_memcpy(data + done, data, minimum(done, bytes - done));
  }
}

static inline void initializeState(const kiln_descriptor& descriptor, const Weights& weights, int index,
                                   u64 seed, void* data) {
  const kiln_state& state = descriptor.states[index];
  const InitialValue& value = detailsOf(descriptor).initialValues[index];
  if (value.fill == Fill::Repeat) {
    fillRepeating(static_cast<u8*>(data), state.bytes, weights, value);
  } else if (value.fill == Fill::Seed) {
    const u64 seedAndCalls[] = {seed, 0};
    __builtin_memcpy(data, seedAndCalls, sizeof seedAndCalls);
  } else if (state.dtype == KILN_F16) {
    fillRandom<Half<f16>>(data, state, value, seed);
  } else if (state.dtype == KILN_BF16) {
    fillRandom<Half<bf16>>(data, state, value, seed);
  } else if (state.dtype == KILN_F32) {
    fillRandom<f32>(data, state, value, seed);
  } else {
    fillRandom<f64>(data, state, value, seed);
  }
}

}  // namespace kn
