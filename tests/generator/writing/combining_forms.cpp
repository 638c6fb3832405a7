// Expressions that combine many elements: reductions, products, linear algebra, windows and layers.

#include <fmt/core.h>

#include "tests/generator/writing/request.h"
#include "tests/generator/writing/signal_forms.h"

namespace kiln::generator {
namespace {

/// The interpreter takes a term of a product much faster than an elementwise operation.
constexpr int kProductFactor = 20;

const char* reducer(const Request& r) {
  if (r.dtype == DType::Bool) return r.draft.among({"any($, $)", "all($, $)"});
  if (r.dtype == DType::I64) return r.draft.among({"sum($, $)", "prod($, $)", "max($, $)", "min($, $)"});
  if (!isFloat(r.dtype)) return r.draft.among({"max($, $)", "min($, $)"});
  return r.draft.among({"mean($, $)", "mean($, $)", "max($, $)", "min($, $)", "prod(1 + 0.05 * sin($), $)",
                        "logsumexp($, $)", "log(sum(exp(sin($)), $))", "var($, $)", "norm(2 + sin($), $)"});
}

std::optional<Code> reduction(const Request& r) {
  const bool mayBeEmpty = isFloat(r.dtype) && r.draft.percent(40);
  Shape larger = r.shape;
  ir::Axes axes;
  for (int count = r.draft.among({1, 1, 2}); count > 0; --count) {
    axes.push_back(r.draft.between(axes.empty() ? 0 : axes.back() + 1, larger.size()));
    larger = inserting(larger, axes.back(), {r.draft.sizeBeside(larger, mayBeEmpty ? 0 : 1)});
  }
  if (!r.draft.fits(larger)) return std::nullopt;
  if (r.dtype == DType::I64 && axes.size() == 1 && r.draft.percent(50))
    return Code("$($, $)", {r.draft.among({"argmax", "argmin"}), r.operand(r.draft.real, larger), axes[0]});
  const char* pattern = mayBeEmpty ? "(0.2 * sum($, $))" : reducer(r);
  return Code(pattern, {r.operand(larger), Code::numbers(axes)});
}

std::optional<Code> alongAxis(const Request& r) {
  if (r.rank() == 0 || (!isFloat(r.dtype) && r.dtype != DType::I64)) return std::nullopt;
  if (r.dtype == DType::I64) {
    if (r.draft.percent(50)) return Code("argsort($, $)", {r.operand(r.draft.real, r.shape), r.anyAxis()});
    // A product of weak integers would fail the call where it overflows.
    const char* pattern = r.draft.among({"cumsum($, $)", "cumprod(i64($), $)", "sort($, $)"});
    return Code(pattern, {r.operand(), r.anyAxis()});
  }
  const char* pattern = r.draft.among({"cumsum(0.2 * $, $)", "cumprod(1 + 0.05 * sin($), $)", "softmax($, $)",
                                       "log_softmax($, $)", "log(softmax(sin($), $))", "sort($, $)"});
  return Code(pattern, {r.operand(), r.anyAxis()});
}

std::optional<Code> product(const Request& r) {
  if (r.dtype == DType::Bool || r.dtype == DType::U8) return std::nullopt;
  const Size k = r.draft.sizeBeside(r.rank() < 2 ? r.shape : replacing(r.shape, r.rank() - 1, {}));
  if (!r.draft.fits(withLeading(k, r.shape), kProductFactor)) return std::nullopt;
  const char* pattern = isFloat(r.dtype) && r.draft.most(k) > 9 ? "($ @ $ / 8)" : "($ @ $)";
  if (r.rank() == 0 || r.draft.percent(r.rank() == 1 ? 50 : 8)) {
    const Shape matrix = inserting(r.shape, r.rank(), {k});
    if (!r.draft.fits(matrix)) return std::nullopt;
    return Code(pattern, {r.operand(matrix), r.operand({k})});
  }
  const Shape left = replacing(r.shape, r.rank() - 1, {k});
  const Shape right =
      r.rank() > 2 && r.draft.percent(50) ? replacing(r.shape, r.rank() - 2, {k}) : Shape{k, r.shape.back()};
  if (!r.draft.fits(right, 2)) return std::nullopt;
  return Code(pattern, {r.operand(left), r.operand(right)});
}

std::optional<Code> einsum(const Request& r) {
  if (!isFloat(r.dtype)) return std::nullopt;
  const Shape all = inserting(r.shape, r.rank(), {r.draft.sizeBeside(r.shape)});
  if (!r.draft.fits(all)) return std::nullopt;
  const std::string letters = "abcde";
  std::string subscripts[2];
  Shape shapes[2];
  for (const int axis : r.draft.permutation(all.size())) {
    const int absentFrom = r.draft.below(axis == r.rank() ? 8 : 3);
    for (const int side : {0, 1}) {
      if (side == absentFrom) continue;
      subscripts[side] += letters[axis];
      shapes[side].push_back(all[axis]);
    }
  }
  return Code("einsum(\"$,$->$\", $, $)", {subscripts[0], subscripts[1], letters.substr(0, r.rank()),
                                           r.operand(shapes[0]), r.operand(shapes[1])});
}

/// Calls a helper that makes a well-conditioned matrix of any other.
Code conditioned(const Request& r, const std::string& kind, const Shape& square) {
  static const std::map<std::string, std::string> kHelpers = {
      {"positive", "tanh(a) @ tanh(a).mT / (n + 1) + eye(n)"},
      {"dominant", "tanh(a) / (n + 1) + eye(n)"},
      {"pivoted", "flip(tanh(a) / (n + 1) + eye(n), -1)"}};
  r.draft.program.declarations[kind] = fmt::format("fn {}(a, n) {{\nreturn {}\n}}", kind, kHelpers.at(kind));
  return {"$($, $)", {kind, r.operand(square), square.back()}};
}

std::optional<Code> linearAlgebra(const Request& r) {
  if (!isFloat(r.dtype)) return std::nullopt;
  const bool isDeterminant = r.rank() == 0 || r.draft.percent(15);
  const Size n = isDeterminant ? r.draft.sizeBeside(r.shape, 0, 17) : r.shape[std::max(r.rank() - 2, 0)];
  const Shape batch(r.shape.begin(), r.shape.end() - (isDeterminant ? 0 : std::min(r.rank(), 2)));
  const Shape square = inserting(batch, batch.size(), {n, n});
  if (!r.draft.fits(square, 2)) return std::nullopt;
  const char* general = r.draft.among({"pivoted", "pivoted", "positive"});
  if (isDeterminant) return Code("$($)", {r.draft.among({"det", "logdet"}), conditioned(r, general, square)});
  const auto [pattern, kind] = r.draft.among<std::pair<const char*, const char*>>(
      {{"solve($, $)", general},
       {"(inv($) @ $)", general},
       {"(qr($)[0] @ $)", general},
       {"(qr($)[1] @ $)", general},
       {"(cholesky($) @ $)", "positive"},
       {"solve_triangular(cholesky($), $)", "positive"},
       {"solve_triangular($, $)", "dominant"},
       {"solve_triangular($, $, lower=false)", "dominant"}});
  return Code(pattern, {conditioned(r, kind, square), r.operand()});
}

/// Settings under which windows give the requested space axes, and the input that they need.
struct Windows {
  Shape input;
  std::vector<int> kernel, strides, padding, dilation;
};

std::optional<Windows> chooseWindows(const Request& r, bool isPool) {
  if (!isFloat(r.dtype) || r.rank() < 3) return std::nullopt;
  Windows windows{{r.shape[0], r.shape[1]}};
  for (const Size& output : std::span(r.shape).subspan(2)) {
    const int kernel = windows.kernel.emplace_back(r.draft.among({1, 2, 3, 3}));
    const int stride =
        windows.strides.emplace_back(isPool && r.draft.percent(50) ? kernel : r.draft.among({1, 1, 2}));
    const int padding = windows.padding.emplace_back(r.draft.between(0, isPool ? kernel / 2 : 1));
    const int dilation = windows.dilation.emplace_back(isPool ? 1 : r.draft.among({1, 1, 1, 2}));
    const int unused = r.draft.below(stride);
    windows.input.push_back((output - 1) * stride + ((kernel - 1) * dilation + 1 - 2 * padding + unused));
    if (r.draft.least(output) < 1 || r.draft.least(windows.input.back()) < 1) return std::nullopt;
  }
  return r.draft.fits(windows.input, 2) ? std::optional(windows) : std::nullopt;
}

std::optional<Code> convolution(const Request& r) {
  const auto windows = chooseWindows(r, false);
  if (!windows) return std::nullopt;
  const int groups = exactQuotient(r.shape[1], 2) && r.draft.percent(40) ? 2 : 1;
  const Size channels = r.draft.sizeBeside(replacing(windows->input, 1, {groups}), 0, 17);
  const Shape filter = inserting({windows->kernel.begin(), windows->kernel.end()}, 0, {r.shape[1], channels});
  if (!r.draft.fits(filter, 2)) return std::nullopt;
  return Code("(conv($, $, $, $, $, $) / 4)",
              {r.operand(replacing(windows->input, 1, {channels * groups})), r.operand(filter),
               Code::numbers(windows->strides), Code::numbers(windows->padding),
               Code::numbers(windows->dilation), groups});
}

std::optional<Code> pooling(const Request& r) {
  const auto windows = chooseWindows(r, true);
  if (!windows) return std::nullopt;
  return Code("$($, $, $, $)", {r.draft.among({"max_pool", "avg_pool"}), r.operand(windows->input),
                                Code::numbers(windows->kernel), Code::numbers(windows->strides),
                                Code::numbers(windows->padding)});
}

std::optional<Code> layer(const Request& r) {
  if (!isFloat(r.dtype) || r.rank() == 0 || !r.shape.back().isConstant()) return std::nullopt;
  const Size& width = r.shape.back();
  const Shape leading = replacing(r.shape, r.rank() - 1, {});
  const Size inputs = r.draft.most(r.draft.sizeBeside(leading, 1, 17));
  if (width == 0 || r.draft.most(width) > 65) return std::nullopt;
  const auto declare = [&](const char* kind, const Code& sizes) {
    const std::string name = r.draft.newGlobalName("layer");
    r.draft.program.declarations[name] = Code("$ = $($, dtype=$)", {name, kind, sizes, r.dtype}).text();
    return name;
  };
  const Code both("$, $", {inputs, width});
  const int kind = r.draft.below(8);
  if (kind == 0) return Code("$($)", {declare("Embedding", both), r.index(inputs, leading)});
  if (kind == 1) return Code("$($)", {declare("LayerNorm", width), r.operand()});
  if (kind == 2 && r.rank() == 2 && r.draft.least(r.shape[0]) > 1 && !r.draft.isSmooth)
    return Code("$($, $)", {declare("BatchNorm", width), r.operand(), r.operand(DType::Bool, {})});
  const bool recurs = kind == 3 && r.rank() > 1 && r.draft.most(r.shape[0]) * r.draft.repeats < 70;
  return Code("$($)", {declare(recurs ? r.draft.among({"Lstm", "Gru"}) : "Dense", both),
                       r.operand(inserting(leading, leading.size(), {inputs}))});
}

constexpr Form kCombiningForms[] = {{reduction, 9},     {alongAxis, 5},     {product, 12},
                                    {einsum, 2},        {linearAlgebra, 2}, {convolution, 8},
                                    {pooling, 4},       {layer, 4},         {fourierTransform, 3},
                                    {topElements, 1},   {tableLookUp, 1},   {transposedConvolution, 3},
                                    {matrixFunction, 3}};

}  // namespace

std::span<const Form> combiningForms() { return kCombiningForms; }

}  // namespace kiln::generator
