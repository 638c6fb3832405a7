#pragma once

// The functions of one float that C and CUDA both have. A row makes an operation of the IR and a built-in of
// the language, and gives it its meaning in the interpreter and on both targets.
//
// The columns: the operation; its name in Kiln; its name in C; its cost, roughly in additions; and whether a
// CPU has a VECTOR form in math.h, or calls the C library for each LANE. A GPU calls CUDA's library for
// either. A SHARED one is written once for both targets.
#define KN_FUNCTION_TABLE(ROW)         \
  ROW(Exp, exp, exp, 16, VECTOR)       \
  ROW(Expm1, expm1, expm1, 16, VECTOR) \
  ROW(Log, log, log, 24, VECTOR)       \
  ROW(Log1p, log1p, log1p, 24, VECTOR) \
  ROW(Log2, log2, log2, 24, SHARED)    \
  ROW(Log10, log10, log10, 24, SHARED) \
  ROW(Sin, sin, sin, 24, VECTOR)       \
  ROW(Cos, cos, cos, 24, VECTOR)       \
  ROW(Tan, tan, tan, 200, VECTOR)      \
  ROW(Arcsin, arcsin, asin, 200, LANE) \
  ROW(Arccos, arccos, acos, 200, LANE) \
  ROW(Arctan, arctan, atan, 200, LANE) \
  ROW(Sinh, sinh, sinh, 200, LANE)     \
  ROW(Cosh, cosh, cosh, 200, LANE)     \
  ROW(Tanh, tanh, tanh, 24, VECTOR)    \
  ROW(Erf, erf, erf, 40, VECTOR)       \
  ROW(Erfc, erfc, erfc, 40, VECTOR)
