#pragma once

#include "codegen_templates/common/halves.h"

// The dtypes, in the order of `kiln_dtype`. A new one goes last.
//
// The columns: its enumerator; its name in Kiln and in generated code; its enumerator in the C ABI; the C++
// type of an element; its kind; the binary digits that it holds exactly; and the dtype that arithmetic on it
// is done in.
#define KN_DTYPE_TABLE(ROW)                                     \
  ROW(Bool, bool, KILN_BOOL, bool, Bool, 1, Bool)               \
  ROW(U8, u8, KILN_U8, uint8_t, Unsigned, 8, U8)                \
  ROW(I32, i32, KILN_I32, int32_t, Signed, 31, I32)             \
  ROW(I64, i64, KILN_I64, int64_t, Signed, 63, I64)             \
  ROW(F32, f32, KILN_F32, float, Float, 24, F32)                \
  ROW(F64, f64, KILN_F64, double, Float, 53, F64)               \
  ROW(F16, f16, KILN_F16, kn::Half<kn::f16>, Float, 11, F32)    \
  ROW(BF16, bf16, KILN_BF16, kn::Half<kn::bf16>, Float, 8, F32) \
  ROW(I8, i8, KILN_I8, int8_t, Signed, 7, I8)
