#include "compiler/passes/expand_small.h"

#include <limits>

#include "compiler/ir/expr.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

using Row = std::vector<Expr>;
using Matrix = std::vector<Row>;

/// The part at one position of an axis, without that axis.
Expr at(const Expr& x, int axis, int position) {
  Builder& builder = x.builder();
  const Shape rest = sizesAt(x->shape(), otherAxes({axis}, x->rank()));
  return x.with(builder.reshape(builder.slice(x.value(), axis, position, 1), rest));
}

Expr stack(const Row& parts, int axis) {
  Builder& builder = parts.front().builder();
  Shape shape = parts.front()->shape();
  shape.insert(shape.begin() + axis, 1);
  Values operands;
  for (const Expr& part : parts) operands.push_back(builder.reshape(part.value(), shape));
  return {builder, builder.add(Op::Concat, std::move(operands), Along{axis})};
}

/// Each entry has the shape of the batch.
Matrix entriesOf(const Expr& a) {
  const int n = a->shape().back().constantTerm();
  const int batchRank = a->rank() - 2;
  Matrix entries(n);
  for (int i = 0; i < n; ++i) {
    const Expr row = at(a, batchRank, i);
    for (int j = 0; j < n; ++j) entries[i].push_back(at(row, batchRank, j));
  }
  return entries;
}

Value* assemble(const Matrix& entries) {
  const int batchRank = entries[0][0]->rank();
  Row rows;
  for (const Row& row : entries) rows.push_back(stack(row, batchRank));
  return stack(rows, batchRank).value();
}

Expr minusProduct(const Expr& total, const Expr& a, const Expr& b) { return apply(Op::Fma, {-a, b, total}); }

Value* cholesky(const Expr& a) {
  Matrix l = entriesOf(a);
  const int n = l.size();
  for (int j = 0; j < n; ++j) {
    for (int i = j; i < n; ++i) {
      for (int k = 0; k < j; ++k) l[i][j] = minusProduct(l[i][j], l[i][k], l[j][k]);
    }
    // An earlier pivot of zero shows when it is divided by.
    if (j == n - 1) l[j][j] = where(equal(l[j][j], 0), std::numeric_limits<double>::quiet_NaN(), l[j][j]);
    l[j][j] = apply(Op::Sqrt, {l[j][j]});
    const Expr reciprocal = 1 / l[j][j];
    for (int i = j + 1; i < n; ++i) {
      l[i][j] = l[i][j] * reciprocal;
      l[j][i] = reciprocal.filled(0);
    }
  }
  return assemble(l);
}

Value* choleskyAdjoint(const Expr& factor, const Expr& cotangent) {
  const Matrix l = entriesOf(factor);
  Matrix z = entriesOf(cotangent);
  const int n = l.size();
  for (int j = n - 1; j >= 0; --j) {
    const Expr reciprocal = 1 / l[j][j];
    for (int i = n - 1; i >= j; --i) {
      for (int k = n - 1; k > j; --k) z[i][j] = minusProduct(z[i][j], z[i][k], l[k][j]);
      z[j][i] = z[i][j] = z[i][j] * reciprocal;
    }
  }
  return assemble(z);
}

Value* substitute(const Expr& a, const Expr& b, Triangle triangle) {
  const Matrix entries = entriesOf(a);
  const int n = entries.size();
  const int batchRank = a->rank() - 2;
  Row x;
  for (int i = 0; i < n; ++i) x.push_back(at(b, batchRank, i));
  const auto alongRow = [&](const Expr& entry) { return spread(entry, x[0]->shape(), {batchRank}); };
  const auto rowAt = [&](int step) { return triangle == Triangle::Lower ? step : n - 1 - step; };
  for (int step = 0; step < n; ++step) {
    const int i = rowAt(step);
    for (int earlier = 0; earlier < step; ++earlier) {
      x[i] = minusProduct(x[i], alongRow(entries[i][rowAt(earlier)]), x[rowAt(earlier)]);
    }
    x[i] = x[i] * alongRow(1 / entries[i][i]);
  }
  return stack(x, batchRank).value();
}

void swapWhere(const Expr& condition, Expr& a, Expr& b) {
  const Expr first = where(condition, b, a);
  b = where(condition, a, b);
  a = first;
}

Values factorise(const Expr& a) {
  Matrix lu = entriesOf(a);
  const int n = lu.size();
  Expr sign = lu[0][0].filled(1);
  Row rows;
  for (int i = 0; i < n; ++i) rows.push_back(a.with(a.builder().filled({DType::I64, sign->shape()}, i)));
  for (int j = 0; j < n; ++j) {
    for (int i = j + 1; i < n; ++i) {
      const Expr pivotSize = apply(Op::Abs, {lu[j][j]});
      const Expr isLarger = less(pivotSize, apply(Op::Abs, {lu[i][j]}));
      for (int k = 0; k < n; ++k) swapWhere(isLarger, lu[j][k], lu[i][k]);
      swapWhere(isLarger, rows[j], rows[i]);
      sign = where(isLarger, -sign, sign);
    }
    // Below a pivot of zero there is nothing to eliminate, and the determinant must come out as zero.
    const Expr divisor = where(equal(lu[j][j], 0), 1, lu[j][j]);
    for (int i = j + 1; i < n; ++i) {
      lu[i][j] = lu[i][j] / divisor;
      for (int k = j + 1; k < n; ++k) lu[i][k] = minusProduct(lu[i][k], lu[i][j], lu[j][k]);
    }
  }
  Value* factors = assemble(lu);
  return {factors, stack(rows, sign->rank()).value(), sign.value()};
}

bool hasOrderAtMost(const Value* matrix, int64_t limit) {
  return matrix->shape().back() != 0 && hasAtMost({matrix->shape().back()}, limit);
}

Expr plusProduct(const Expr& total, const Expr& a, const Expr& b, Guards guards) {
  if (guards.left && guards.right) return total + multiply(a, b, guards);
  if (guards.right) return apply(Op::GuardedFma, {b, a, total});
  return apply(guards.left ? Op::GuardedFma : Op::Fma, {a, b, total});
}

/// Elementwise, so that a large result need never be stored.
Value* sumOfOuterProducts(const Expr& a, const Expr& b, Guards guards) {
  const int rowAxis = a->rank() - 2;
  Shape shape = a->shape();
  shape.back() = b->shape().back();
  const auto column = [&](int k) { return spread(at(a, rowAxis + 1, k), shape, {rowAxis + 1}); };
  const auto row = [&](int k) { return spread(at(b, rowAxis, k), shape, {rowAxis}); };
  Expr total = multiply(column(0), row(0), guards);
  for (int k = 1; k < a->shape().back().constantTerm(); ++k)
    total = plusProduct(total, column(k), row(k), guards);
  return total.value();
}

/// Whether a CPU's routine should stream this matrix past a vector. A sweep would fetch it more slowly.
bool isStreamed(const Value* matrix, const Target& target) {
  const Size count = elementCount(sizesAt(matrix->shape(), {matrix->rank() - 2, matrix->rank() - 1}));
  return target.kind == TargetKind::Cpu && longAxes(matrix->shape()).size() == 2 && count.isConstant() &&
         count.constantTerm() >= target.thresholds.fewestStreamedElements;
}

/// A small product keeps its result along the last axis, so that no sum runs across a vector's lanes. A large
/// one reads its matrix in the order in which it is stored.
std::optional<Values> product(Builder& builder, const Node& node, const Target& target) {
  Value *a = node.operand(0), *b = node.operand(1);
  const DType dtype = node.result()->dtype();
  const Guards guards = guardsIn(node.attribute);
  const Shape sizes{a->shape().end()[-2], a->shape().back(), b->shape().back()};
  const bool isSmall = isSmallEnoughToExpand(node, target.thresholds);
  const bool isShallow = !isSmall && isFloat(dtype) && hasOrderAtMost(a, target.thresholds.mostOuterProducts);
  if (!isSmall && !isShallow) {
    const size_t longSizes = squeezed(sizes).size();
    if (longSizes == 3) return std::nullopt;
    // The cast of a narrow matrix might come to be stored.
    const Value* matrix = sizes[0] == 1 ? b : a;
    if (longSizes == 2 && sizes[1] != 1 && (matrix->dtype() != dtype || isStreamed(matrix, target)))
      return std::nullopt;
  }
  if (const Node* pack = b->producerIf(Op::Pack)) b = pack->operand(0);
  a = builder.cast(a, dtype);
  b = builder.cast(b, dtype);
  if (isShallow) return Values{sumOfOuterProducts({builder, a}, {builder, b}, guards)};
  InnerAxis place = InnerAxis::Between;
  if (sizes[2] == 1 && (isSmall || untransposed(a))) place = InnerAxis::First;
  if (sizes[0] == 1 && !isSmall && untransposed(b)) place = InnerAxis::Last;
  return Values{sumOfProducts(builder, a, b, place, guards)};
}

std::optional<Values> expand(Builder& builder, const Node& node, const Target& target) {
  const auto operand = [&](int index) { return Expr(builder, node.operand(index)); };
  builder.origin.asWritten = false;
  if (node.op == Op::Matmul) return product(builder, node, target);
  if (!isSmallEnoughToExpand(node, target.thresholds)) return std::nullopt;
  switch (node.op) {
    case Op::Cholesky: return Values{cholesky(operand(0))};
    case Op::CholeskyAdjoint: return Values{choleskyAdjoint(operand(0), operand(1))};
    case Op::SolveTriangular: return Values{substitute(operand(0), operand(1), node.get<Triangle>())};
    default: return factorise(operand(0));
  }
}

}  // namespace

bool isSmallEnoughToExpand(const Node& node, const Thresholds& thresholds) {
  switch (node.op) {
    case Op::Matmul: {
      const Shape& left = node.operand(0)->shape();
      return hasAtMost({left.end()[-2], left.back(), node.result()->shape().back()},
                       thresholds.mostProductTerms);
    }
    case Op::Cholesky:
    case Op::CholeskyAdjoint:
    case Op::SolveTriangular: return hasOrderAtMost(node.operand(0), thresholds.largestTriangle);
    case Op::Lu: return hasOrderAtMost(node.operand(0), thresholds.largestPivoted);
    default: return false;
  }
}

void expandSmall(Function& function, const Target& target) {
  rewriteNodes(function.graph, *function.body,
               [&](Builder& builder, const Node& node) { return expand(builder, node, target); });
}

}  // namespace kiln::passes
