// Expressions of spectra, matrix functions, least squares and bands.

#include <fmt/core.h>

#include <map>

#include "tests/generator/writing/request.h"

namespace kiln::generator {
namespace {

/// The interpreter takes several sweeps over a matrix, and an exponential's derivatives double its order.
constexpr int64_t kLargestOrder = 17;

/// Calls a helper that makes a well-conditioned problem of any matrix [m, n].
Code tamed(const Request& r, const std::string& kind, const Shape& shape) {
  static const std::map<std::string, std::string> kHelpers = {
      // The values lie well apart, and each vector has one large element.
      {"separated",
       "(tanh(a) / (m + n + 1) + (arange(m)[:, None] == arange(n)) * (1 + arange(n))) / (n + 1)"},
      {"bounded", "4 * tanh(a) / (n + 1)"},
      {"band", "tanh(a) / (2 * m + 1) + (arange(m) == 0)[:, None]"}};
  r.draft.program.declarations[kind] =
      fmt::format("fn {}(a, m, n) {{\nreturn {}\n}}", kind, kHelpers.at(kind));
  return {"$($, $, $)", {kind, r.operand(shape), shape.end()[-2], shape.back()}};
}

/// The request, as a vector or a batch of matrices that stands on the right of a system.
struct RightSide {
  explicit RightSide(const Request& r)
      : axis(std::max(r.rank() - 2, 0)),
        batch(r.shape.begin(), r.shape.begin() + axis),
        rows(r.shape[axis]) {}

  Shape matrices(const Size& m, const Size& n) const { return inserting(batch, axis, {m, n}); }

  int axis;
  Shape batch;
  Size rows;
};

bool isAffordable(const Request& r, const Shape& shape) {
  return r.draft.fits(shape) && r.draft.most(shape.back()) <= kLargestOrder;
}

std::optional<Code> spectrum(const Request& r) {
  if (!isFloat(r.dtype) || r.rank() == 0) return std::nullopt;
  const Size& n = r.shape.back();
  const bool isSymmetric = r.draft.percent(50);
  const Shape shape = inserting(r.shape, r.rank() - 1, {isSymmetric ? n : n + r.draft.below(3)});
  if (!isAffordable(r, shape)) return std::nullopt;
  return Code(isSymmetric ? "eigh($)[0]" : r.draft.among({"svd($)[1]", "svd($.mT)[1]"}),
              {tamed(r, "separated", shape)});
}

std::optional<Code> squareFunction(const Request& r) {
  if (!isFloat(r.dtype) || r.rank() == 0) return std::nullopt;
  const RightSide right(r);
  const Shape square = right.matrices(right.rows, right.rows);
  if (!isAffordable(r, square)) return std::nullopt;
  const auto [pattern, kind] =
      r.draft.among<std::pair<const char*, const char*>>({{"(eigh($)[1] @ $)", "separated"},
                                                          {"(svd($)[0] @ $)", "separated"},
                                                          {"(expm($) @ $)", "bounded"},
                                                          {"(expm($) @ $)", "bounded"},
                                                          {"cho_solve(1 / 8 + $, $)", "separated"}});
  return Code(pattern, {tamed(r, kind, square), r.operand()});
}

std::optional<Code> tallFunction(const Request& r) {
  if (!isFloat(r.dtype) || r.rank() == 0) return std::nullopt;
  const RightSide right(r);
  const Size m = right.rows + r.draft.below(3);
  const Shape tall = right.matrices(m, right.rows), longer = replacing(r.shape, right.axis, {m});
  if (!isAffordable(r, tall) || !r.draft.fits(longer)) return std::nullopt;
  return Code(r.draft.among({"lstsq($, $)", "(svd($)[0].mT @ $)", "(svd($.mT)[2] @ $)"}),
              {tamed(r, "separated", tall), r.operand(longer)});
}

std::optional<Code> signedDeterminant(const Request& r) {
  if (!isFloat(r.dtype)) return std::nullopt;
  const Size n = r.draft.sizeBeside(r.shape, 0, kLargestOrder);
  const Shape square = inserting(r.shape, r.rank(), {n, n});
  if (!isAffordable(r, square)) return std::nullopt;
  return Code("slogdet(flip($, -1))[$]", {tamed(r, "separated", square), r.draft.below(2)});
}

std::optional<Code> banded(const Request& r) {
  if (!isFloat(r.dtype) || r.rank() == 0) return std::nullopt;
  if (r.rank() > 1 && r.draft.most(r.shape.end()[-2]) <= kLargestOrder && r.draft.percent(30))
    return Code("cholesky_banded($)", {tamed(r, "band", r.shape)});
  const RightSide right(r);
  const Shape own = right.matrices(r.draft.between(1, 4), right.rows);
  const Shape band = r.draft.percent(30) ? Shape(own.end() - 2, own.end()) : own;
  if (!r.draft.fits(band)) return std::nullopt;
  return Code(r.draft.among({"cho_solve_banded($, $)", "cho_solve_banded(cholesky_banded($), $)"}),
              {tamed(r, "band", band), r.operand()});
}

std::optional<Code> kronecker(const Request& r) {
  if (!isFloat(r.dtype) || r.rank() == 0 || r.rank() > 4) return std::nullopt;
  Shape blocks, block;
  for (const Size& size : r.shape) {
    const bool halves = size.isConstant() && size.constantTerm() % 2 == 0, isOuter = r.draft.percent(50);
    blocks.push_back(halves ? Size(2) : isOuter ? size : Size(1));
    block.push_back(halves ? Size(size.constantTerm() / 2) : isOuter ? Size(1) : size);
  }
  return Code("kron($, $)", {r.operand(blocks), r.operand(block)});
}

std::optional<Code> shift(const Request& r) {
  if (!isFloat(r.dtype) || r.rank() == 0 || !r.draft.fits({r.shape.back(), r.shape.back()}))
    return std::nullopt;
  return Code("($ @ eye($, $, k=$))", {r.operand(), r.shape.back(), r.dtype, r.draft.between(-2, 2)});
}

constexpr Form kMatrixForms[] = {
    {spectrum, 3}, {squareFunction, 5}, {tallFunction, 3}, {signedDeterminant, 1},
    {banded, 4},   {kronecker, 1},      {shift, 1}};

}  // namespace

std::optional<Code> matrixFunction(const Request& r) {
  return r.draft.weighted(std::span<const Form>(kMatrixForms)).write(r);
}

}  // namespace kiln::generator
