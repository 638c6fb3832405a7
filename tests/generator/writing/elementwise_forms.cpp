// Expressions that treat each element alone. Their kinks lie at odd places, which values seldom meet.

#include "tests/generator/writing/request.h"

namespace kiln::generator {
namespace {

constexpr const char* kFloatUnaries[] = {
    "tanh($)", "tanh($)", "sin($)", "cos($)", "sigmoid($)", "softplus($)", "gelu($)", "erf($)", "erfc($)",
    "arctan($)", "(-$)", "(-$)", "square($)", "($ ** 2)", "(tanh($) ** 3)", "(0.5 * $)", "($ + 0.3)",
    "(1 - $)", "($ / 3)", "exp(sin($))", "expm1(sin($))", "log(2 + sin($))", "log1p(square($))",
    "log2(1.5 + cos($))", "sqrt(1 + square($))", "rsqrt(1 + square($))", "(1 / (2 + cos($)))",
    "((2 + sin($)) ** -1.5)", "(2 ** sin($))", "tan(sin($))", "arcsin(0.9 * sin($))", "arccos(0.9 * sin($))",
    "sinh(sin($))", "cosh(sin($))", "lgamma(2.5 + sin($))", "digamma(2.5 + sin($))", "arcsinh($)",
    "arccosh(2.5 + sin($))", "arctanh(0.9 * sin($))", "logit(0.5 + 0.4 * sin($))", "log1mexp(sin($) - 1.2)",
    "erfcx(1 + 2 * sin($))", "erfinv(0.9 * sin($))", "ndtr($)", "log_ndtr(3 * sin($))",
    "ndtri(0.5 + 0.4 * sin($))", "i0e(1.5 + sin($))", "i1e($ + 0.137)",
    // With kinks and steps.
    "relu($ - 0.137)", "abs($ - 0.137)", "clip($, -0.637, 0.437)", "sign($ - 0.137)", "floor($ + 0.137)",
    "round($ + 0.137)", "(($ + 0.137) % 0.731)",
    // What the passes rewrite.
    "log(1 + exp(sin($)))", "(1 / (1 + exp(-sin($))))", "log(sigmoid(sin($)))", "log(1 - sigmoid(sin($)))",
    "log(1 - ndtr(sin($)))", "(exp(sin($)) - 1)", "($ * 1)", "($ + 0)", "(0 - $)", "($ * 0)", "($ ** 1)"};

constexpr const char* kFloatBinaries[] = {"($ + $)",
                                          "($ + $)",
                                          "($ + $)",
                                          "($ - $)",
                                          "($ - $)",
                                          "($ * $)",
                                          "($ * $)",
                                          "($ * $)",
                                          "($ / (2 + sin($)))",
                                          "maximum($, $ + 0.137)",
                                          "minimum($, $ + 0.137)",
                                          "logaddexp($, $)",
                                          "arctan2($, 2 + sin($))",
                                          "hypot($, 2 + sin($))",
                                          "xlogy($, 2 + sin($))",
                                          "betaln(2 + sin($), 2 + sin($))",
                                          "gammainc(1.5 + sin($), 2 + sin($))",
                                          "log(gammaincc(2 + sin($), 2 + sin($)))",
                                          "betainc(1.5 + sin($), 2.5, 0.5 + 0.4 * sin($))",
                                          "((2 + sin($)) ** sin($))"};

constexpr const char* kIntegerUnaries[] = {"($ + 1)", "($ * 3)", "($ // 2)", "($ % 3)",
                                           "(~$)",    "abs($)",  "sign($)",  "($ ** 2)"};

constexpr const char* kIntegerBinaries[] = {"($ + $)",       "($ - $)",      "($ * $)", "($ // $)",
                                            "($ % $)",       "($ & $)",      "($ | $)", "($ ^ $)",
                                            "maximum($, $)", "minimum($, $)"};

std::optional<Code> unary(const Request& r) {
  if (r.dtype == DType::Bool) return Code("(~$)", {r.operand()});
  const char* pattern = isFloat(r.dtype) ? r.draft.among(kFloatUnaries) : r.draft.among(kIntegerUnaries);
  return Code(pattern, {r.operand()});
}

std::optional<Code> binary(const Request& r) {
  const char* pattern = isFloat(r.dtype)     ? r.draft.among(kFloatBinaries)
                        : isInteger(r.dtype) ? r.draft.among(kIntegerBinaries)
                                             : r.draft.among({"($ & $)", "($ | $)", "($ ^ $)"});
  Code code(pattern, {r.operand(), r.stretchedOperand()});
  if (r.draft.percent(50)) std::swap(code.parts[0], code.parts[1]);
  return code;
}

std::optional<Code> comparison(const Request& r) {
  if (r.dtype != DType::Bool) return std::nullopt;
  const char* order = r.draft.among({"<", "<=", ">", ">="});
  if (r.draft.percent(60)) return Code("($ $ 0.137)", {r.operand(r.draft.real, r.shape), order});
  return Code("($ % 3 $ 1)", {r.operand(DType::I64, r.shape), r.draft.among({order, "==", "!="})});
}

std::optional<Code> selection(const Request& r) {
  const Request condition{r.draft, DType::Bool, r.shape, r.depth + 1};
  return Code("where($, $, $)", {condition.stretchedOperand(), r.operand(), r.stretchedOperand()});
}

std::optional<Code> conversion(const Request& r) {
  const DType from = r.draft.among({DType::Bool, DType::U8, DType::I8, DType::I32, DType::I64, DType::F16,
                                    DType::BF16, DType::F32, DType::F64});
  if (r.dtype == DType::Bool || (r.draft.isSmooth && isSingle(from))) return std::nullopt;
  const char* pattern = isFloat(from) && !isFloat(r.dtype)    ? "$(3.7 * $ + 0.137)"
                        : isInteger(from) && isFloat(r.dtype) ? "$($ % 3)"
                                                              : "$($)";
  return Code(pattern, {r.dtype, r.operand(from, r.shape)});
}

Code randomCount(const Request& r) {
  if (r.draft.percent(30)) return Code("($ + random_integer($, -2, 5))", {r.operand(), r.shape});
  return Code(
      r.draft.among({"random_poisson($ % 3 * 7)", "random_categorical(($ % 3)[..., None] * arange(3))"}),
      {r.operand()});
}

std::optional<Code> randomness(const Request& r) {
  if (r.dtype == DType::I64) return randomCount(r);
  if (!isFloat(r.dtype)) return std::nullopt;
  if (r.draft.percent(20)) return Code("random_gamma(1.5 + sin($))", {r.operand()});
  if (r.draft.percent(50)) return Code("dropout($, 0.3)", {r.operand()});
  return Code("($ * $($, $))",
              {r.operand(), r.draft.among({"random_uniform", "random_normal"}), r.shape, r.dtype});
}

std::optional<Code> stoppedGradient(const Request& r) {
  if (!isFloat(r.dtype) || r.draft.isSmooth) return std::nullopt;
  return Code("stop_gradient($)", {r.operand()});
}

constexpr Form kElementwiseForms[] = {{unary, 20},     {binary, 45},    {comparison, 60},    {selection, 5},
                                      {conversion, 4}, {randomness, 2}, {stoppedGradient, 2}};

}  // namespace

std::span<const Form> elementwiseForms() { return kElementwiseForms; }

}  // namespace kiln::generator
