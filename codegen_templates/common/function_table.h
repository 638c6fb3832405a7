#pragma once

// The functions of one float that C and CUDA both have. A row makes an operation of the IR and a built-in of
// the language, and gives it its meaning in the interpreter and on a GPU.
//
// The columns: the operation; its name in Kiln; its name in C; its cost, roughly in additions; and its form.
// A CPU has each VECTOR one in math.h, and a GPU calls CUDA's library for it. A SHARED one is written once
// for both targets.
#define KN_FUNCTION_TABLE(ROW)             \
  ROW(Exp, exp, exp, 16, VECTOR)           \
  ROW(Expm1, expm1, expm1, 16, VECTOR)     \
  ROW(Log, log, log, 24, VECTOR)           \
  ROW(Log1p, log1p, log1p, 24, VECTOR)     \
  ROW(Log2, log2, log2, 24, SHARED)        \
  ROW(Log10, log10, log10, 24, SHARED)     \
  ROW(Sin, sin, sin, 24, VECTOR)           \
  ROW(Cos, cos, cos, 24, VECTOR)           \
  ROW(Tan, tan, tan, 32, VECTOR)           \
  ROW(Arcsin, arcsin, asin, 32, VECTOR)    \
  ROW(Arccos, arccos, acos, 32, VECTOR)    \
  ROW(Arctan, arctan, atan, 32, VECTOR)    \
  ROW(Sinh, sinh, sinh, 32, VECTOR)        \
  ROW(Cosh, cosh, cosh, 24, VECTOR)        \
  ROW(Tanh, tanh, tanh, 24, VECTOR)        \
  ROW(Arcsinh, arcsinh, asinh, 48, VECTOR) \
  ROW(Arccosh, arccosh, acosh, 40, VECTOR) \
  ROW(Arctanh, arctanh, atanh, 40, VECTOR) \
  ROW(Erf, erf, erf, 40, VECTOR)           \
  ROW(Erfc, erfc, erfc, 40, VECTOR)

// The functions that are written in Taylor arithmetic, in special/. A row makes an operation whose first
// operand names a partial derivative, as `special::Orders` describes, and whose others are the arguments. So
// each of its derivatives is the same operation again.
//
// The columns: the operation; its function; the number of arguments; and its cost.
#define KN_TAYLOR_TABLE(ROW)               \
  ROW(NormalExcess, normalExcess, 1, 400)  \
  ROW(I0e, i0e, 1, 300)                    \
  ROW(I1e, i1e, 1, 300)                    \
  ROW(Betaln, betaln, 2, 600)              \
  ROW(Gammainc, gammainc, 2, 1500)         \
  ROW(Gammaincc, gammaincc, 2, 1500)       \
  ROW(LogGammainc, logGammainc, 2, 1500)   \
  ROW(LogGammaincc, logGammaincc, 2, 1500) \
  ROW(GammaLogOdds, gammaLogOdds, 2, 1500) \
  ROW(Betainc, betainc, 3, 2000)           \
  ROW(Betaincc, betaincc, 3, 2000)         \
  ROW(LogBetainc, logBetainc, 3, 2000)     \
  ROW(LogBetaincc, logBetaincc, 3, 2000)
