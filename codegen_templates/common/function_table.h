#pragma once

// The functions of one float that C and CUDA both have. A row makes an operation of the IR and a built-in of
// the language, and gives it its meaning in the interpreter and on both targets.
//
// The columns: the operation; its name in Kiln; its name in C; its cost, roughly in additions; and whether a
// CPU has a VECTOR form in math.h, or calls the C library for each LANE. A GPU calls CUDA's library for
// either. A SHARED one is written once for both targets.
#define KN_FUNCTION_TABLE(ROW)            \
  ROW(Exp, exp, exp, 16, VECTOR)          \
  ROW(Expm1, expm1, expm1, 16, VECTOR)    \
  ROW(Log, log, log, 24, VECTOR)          \
  ROW(Log1p, log1p, log1p, 24, VECTOR)    \
  ROW(Log2, log2, log2, 24, SHARED)       \
  ROW(Log10, log10, log10, 24, SHARED)    \
  ROW(Sin, sin, sin, 24, VECTOR)          \
  ROW(Cos, cos, cos, 24, VECTOR)          \
  ROW(Tan, tan, tan, 200, VECTOR)         \
  ROW(Arcsin, arcsin, asin, 200, LANE)    \
  ROW(Arccos, arccos, acos, 200, LANE)    \
  ROW(Arctan, arctan, atan, 200, LANE)    \
  ROW(Sinh, sinh, sinh, 200, LANE)        \
  ROW(Cosh, cosh, cosh, 200, LANE)        \
  ROW(Tanh, tanh, tanh, 24, VECTOR)       \
  ROW(Arcsinh, arcsinh, asinh, 200, LANE) \
  ROW(Arccosh, arccosh, acosh, 200, LANE) \
  ROW(Arctanh, arctanh, atanh, 200, LANE) \
  ROW(Erf, erf, erf, 40, VECTOR)          \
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
