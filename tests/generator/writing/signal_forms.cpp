// Expressions on signals and tables: Fourier transforms, searches and transposed convolutions.

#include "tests/generator/writing/signal_forms.h"

#include <cmath>

namespace kiln::generator {
namespace {

/// The interpreter takes far longer over a transform than over an elementwise operation.
constexpr int64_t kLongestTransform = 1100;

/// Increasing knots about as far apart as the values of other expressions.
Code increasing(const Request& r, DType dtype, const Size& n) {
  return {"(cumsum(1.5 + sin($), 0) / ($ + 1) * 2 - 1.5)", {r.operand(dtype, {n}), n}};
}

}  // namespace

std::optional<Code> fourierTransform(const Request& r) {
  if (!isFloat(r.dtype) || r.rank() == 0) return std::nullopt;
  const int axis = r.anyAxis(), part = r.draft.below(2);
  const Size& n = r.shape[axis];
  if (r.draft.least(n) < 1 || r.draft.most(n) > kLongestTransform) return std::nullopt;
  const int scale = std::sqrt(r.draft.most(n));
  switch (r.draft.below(4)) {
    case 0: return Code("(fft($, $, $)[$] / $)", {r.operand(), r.stretchedOperand(), axis, part, scale});
    case 1: {
      const int other = r.anyAxis();
      const bool takesBoth = other != axis && r.draft.least(r.shape[other]) > 0;
      const ir::Axes axes = takesBoth ? ir::Axes{axis, other} : ir::Axes{axis};
      return Code("ifft($, $, $)[$]", {r.operand(), r.operand(), Code::numbers(axes), part});
    }
    case 2: {
      const Shape signal =
          replacing(r.shape, axis, {2 * n - (r.draft.least(n) > 1 ? r.draft.between(1, 2) : 1)});
      if (!r.draft.fits(signal, 2)) return std::nullopt;
      return Code("(rfft($, $)[$] / $)", {r.operand(signal), axis, part, scale});
    }
    default: {
      const Shape bins = replacing(r.shape, axis, {r.draft.sizeBeside(replacing(r.shape, axis, {}))});
      return Code("irfft($, $, $, $)", {r.operand(bins), r.operand(bins), n, axis});
    }
  }
}

std::optional<Code> topElements(const Request& r) {
  if (r.rank() == 0) return std::nullopt;
  const Size& k = r.shape.back();
  const Shape all =
      replacing(r.shape, r.rank() - 1, {k + r.draft.sizeBeside(replacing(r.shape, r.rank() - 1, {}))});
  if (!r.draft.fits(all, 2)) return std::nullopt;
  const bool givesPlaces = r.dtype == DType::I64 && r.draft.percent(70);
  const Code x = r.operand(givesPlaces ? r.draft.real : r.dtype, all);
  if (r.draft.percent(50)) return Code("top_k($, $)[$]", {x, k, givesPlaces ? 1 : 0});
  const Code sorted(givesPlaces ? "argsort($)" : "sort($)", {x});
  return Code(r.draft.among({"$[..., :$]", "flip($, -1)[..., :$]"}), {sorted, k});
}

std::optional<Code> tableLookUp(const Request& r) {
  if (isFloat(r.dtype)) {
    const Size n = r.draft.sizeBeside({}, 1, 17);
    return Code("interp($, $, $)", {r.operand(), increasing(r, r.dtype, n), r.operand({n})});
  }
  if (r.dtype != DType::I64) return std::nullopt;
  const DType keys = r.draft.among({r.draft.real, DType::I32});
  return Code("searchsorted(sort($), $, \"$\")",
              {r.operand(keys, {r.draft.sizeBeside({})}), r.operand(keys, r.shape),
               r.draft.among({"left", "right"})});
}

std::optional<Code> transposedConvolution(const Request& r) {
  if (!isFloat(r.dtype) || r.rank() < 3) return std::nullopt;
  Shape input, filter;
  std::vector<int> strides, padding, extra, dilation;
  for (const Size& output : std::span(r.shape).subspan(2)) {
    const int kernel = r.draft.among({1, 2, 3, 4});
    strides.push_back(output.isConstant() ? r.draft.among({1, 2, 2, 3}) : 1);
    padding.push_back(r.draft.between(0, 2));
    dilation.push_back(r.draft.among({1, 1, 2}));
    const Size spanned = output + (2 * padding.back() - (kernel - 1) * dilation.back() - 1);
    if (r.draft.least(output) < 1 || r.draft.least(spanned) < 0) return std::nullopt;
    extra.push_back(spanned.constantTerm() % strides.back());
    input.push_back(floorDiv(spanned, strides.back()) + 1);
    filter.emplace_back(kernel);
  }
  const int groups = exactQuotient(r.shape[1], 2) && r.draft.percent(40) ? 2 : 1;
  const Size channels = groups * r.draft.sizeBeside(inserting(input, 0, {r.shape[0], groups}), 0, 17);
  input = inserting(input, 0, {r.shape[0], channels});
  filter = inserting(filter, 0, {channels, floorDiv(r.shape[1], groups)});
  if (!r.draft.fits(input, 2) || !r.draft.fits(filter, 2)) return std::nullopt;
  return Code("(conv_transpose($, $, $, $, $, $, $) / 4)",
              {r.operand(input), r.operand(filter), Code::numbers(strides), Code::numbers(padding),
               Code::numbers(extra), groups, Code::numbers(dilation)});
}

}  // namespace kiln::generator
