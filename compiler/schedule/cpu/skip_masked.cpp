#include "compiler/schedule/cpu/skip_masked.h"

#include <algorithm>

#include "codegen_templates/common/scratch_sizes.h"
#include "compiler/analysis/uses.h"
#include "compiler/batching/row_copier.h"
#include "compiler/ir/expr.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rules.h"
#include "compiler/passes/simplify.h"
#include "compiler/schedule/loop_ir/view.h"

namespace kiln::schedule {
namespace {

using batching::Sharding;
using ir::Node;
using ir::Op;
using ir::Size;
using ir::Value;

constexpr int64_t kWholeVectors = 16;
/// It keeps a sum of hidden rows from overflowing where the product with each would not.
constexpr double kSumScale = 0x1p32;

/// An integer as a function of positions; or for a bool, one that is negative just where it is false.
std::optional<Affine> formulaOf(const Value* value, IndexMap at, int rank) {
  for (; value->producer && isAffineView(*value->producer); value = value->producer->operand(0))
    at = operandIndices(*value->producer, at, rank);
  const Node* node = value->producer;
  if (!node || (value->dtype() != ir::DType::I64 && value->dtype() != ir::DType::Bool)) return std::nullopt;
  if (node->op == Op::Iota) return at[node->get<ir::IotaAxis>().axis];
  if (const auto size = ir::knownSize(value); size && std::abs(size->constantTerm() / 2) < INT32_MAX)
    return Affine{*size, std::vector<Size>(rank)};
  const bool compares = node->op == Op::Less || node->op == Op::LessEqual;
  if ((!compares && node->op != Op::Add && node->op != Op::Sub) ||
      node->operand(0)->dtype() != ir::DType::I64)
    return std::nullopt;
  auto first = formulaOf(node->operand(compares ? 1 : 0), at, rank);
  const auto second = formulaOf(node->operand(compares ? 0 : 1), at, rank);
  if (!first || !second) return std::nullopt;
  first->addMultiple(*second, node->op == Op::Add ? 1 : -1);
  if (node->op == Op::Less) first->offset += -1;
  return first;
}

/// The column from which a condition is `beyond` in every row.
std::optional<Size> endOfColumns(const Value* condition, bool beyond) {
  const ir::Shape& shape = condition->shape();
  std::optional<Affine> margin = formulaOf(condition, identityMap(shape), shape.size());
  const int sign = beyond ? -1 : 1;
  if (!margin || margin->strides.back() * sign != -1) return std::nullopt;
  Size end = margin->offset * sign + (beyond ? 0 : 1);
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) {
    const auto stride = (margin->strides[axis] * sign).asConstant();
    if (!stride) return std::nullopt;
    end += (shape[axis] - 1) * std::max<int64_t>(*stride, 0);
  }
  return end;
}

/// The one column of a value whose columns are all the same, or null.
Value* repeatedColumn(ir::Builder& builder, const Value* value) {
  const Node* node = value->producerIf(Op::Broadcast);
  if (!node || std::ranges::count(node->get<ir::Broadcasting>().axes, value->rank() - 1) > 0) return nullptr;
  return builder.broadcast(node->operand(0), {value->shape().begin(), value->shape().end() - 1},
                           node->get<ir::Broadcasting>().axes);
}

/// A masked value and all that is made from it, as their first columns and one for the rest.
class Narrowing {
 public:
  Narrowing(const Node& select, int fill, const Size& width, const analysis::Uses& uses)
      : select_(select),
        fill_(fill),
        columns_(select.result()->shape().back()),
        width_(width),
        uses_(uses),
        copier_(0, width) {}

  /// Finds the readers, and says whether they can all do without the hidden columns.
  bool followReaders(const ir::Region& region, ir::Builder scratch) {
    ir::ValueSet wide{select_.result()};
    const auto isWide = [&](const Value* value) { return wide.contains(value); };
    for (const Node* node : region.nodes) {
      if (!ir::anyIn(ir::inputsOf(*node), wide)) continue;
      if (ir::kindOf(node->op) == ir::OpKind::Elementwise) {
        const auto fits = [&](const Value* operand) {
          return isWide(operand) || repeatedColumn(scratch, operand);
        };
        if (!std::ranges::all_of(node->operands, fits)) return false;
        wide.insert(node->result());
      } else if (node->op == Op::Reduce) {
        const auto& [combiner, axes] = node->get<ir::Reduction>();
        if (axes != ir::Axes{lastAxis()} || combiner == ir::Combiner::Product ||
            !ir::isFloat(node->result()->dtype()))
          return false;
      } else if (node->op != Op::Matmul || isWide(node->operand(1)) || ir::guardsIn(node->attribute).right) {
        return false;
      }
      readers_.insert(node);
    }
    return !ir::anyIn(region.results, wide);
  }

  /// The nodes must come in order. Only those that end the columns are replaced.
  Value* rewrite(ir::Builder& builder, const Node& node) {
    if (&node == &select_) {
      for (const Value* operand : node.operands) narrowSources(builder, operand, Sharding::rows(lastAxis()));
      copy(builder, node);
      rests_[node.result()] = repeatedColumn(builder, node.operand(fill_));
    } else if (readers_.contains(&node)) {
      copy(builder, node);
      if (node.op == Op::Reduce) return finishReduction(builder, node);
      if (node.op == Op::Matmul) return finishProduct(builder, node);
      ir::Values rests;
      for (const Value* operand : node.operands)
        rests.push_back(rests_.contains(operand) ? rests_.at(operand) : repeatedColumn(builder, operand));
      rests_[node.result()] = passes::rebuild(builder, node, std::move(rests));
    }
    return nullptr;
  }

 private:
  int lastAxis() const { return select_.result()->rank() - 1; }

  void copy(ir::Builder& builder, const Node& node) {
    copier_.copy(builder, node, *batching::splitReading(node, columns_, 0, Sharding::rows(lastAxis())));
  }

  void narrowSources(ir::Builder& builder, const Value* value, const Sharding& columns) {
    const Node* node = value->producer;
    if (!node || !columns.isRows() || !uses_.soleUser(value) ||
        (node->op != Op::Matmul && ir::kindOf(node->op) != ir::OpKind::Elementwise) ||
        value->shape() != select_.result()->shape())
      return;
    const batching::Split split = *batching::splitGiving(*node, columns_, columns);
    for (size_t i = 0; i < node->operands.size() && node->op != Op::Matmul; ++i)
      narrowSources(builder, node->operand(i), split.inputs[i]);
    copier_.copy(builder, *node, split);
  }

  ir::Expr hiddenCount(ir::Builder& builder, const Value* like) const {
    return {builder, builder.broadcast(builder.sizeValue(columns_ - width_), like->shape())};
  }

  Value* finishReduction(ir::Builder& builder, const Node& node) {
    const ir::Expr first(builder, copier_[node.result()]), rest(builder, rests_.at(node.operand(0)));
    const ir::Expr count = hiddenCount(builder, node.result());
    const ir::Combiner combiner = node.get<ir::Reduction>().combiner;
    const ir::Expr all = combiner == ir::Combiner::Sum ? ir::cast(count, rest->dtype()) * rest : rest;
    return where(less(0, count), ir::apply(operationOf(combiner), {first, all}), first).value();
  }

  Value* finishProduct(ir::Builder& builder, const Node& node) {
    const ir::Expr first(builder, copier_[node.result()]), rest(builder, rests_.at(node.operand(0)));
    const int rowAxis = lastAxis() - 1;
    const ir::Expr hidden = first.with(builder.slice(node.operand(1), rowAxis, width_, columns_ - width_));
    const ir::Expr totals = sum(ir::cast(hidden, first->dtype()) * (1 / kSumScale), {rowAxis});
    const ir::Expr term =
        multiply(perRow(rest, first), perColumn(totals, first), ir::guardsIn(node.attribute));
    return where(less(0, hiddenCount(builder, node.result())), first + term * kSumScale, first).value();
  }

  const Node& select_;
  int fill_;  // The operand that the hidden columns take.
  Size columns_;
  Size width_;
  const analysis::Uses& uses_;
  batching::RowCopier copier_;
  ir::NodeSet readers_;
  std::unordered_map<const Value*, Value*> rests_;
};

/// Gives whether the selection could be narrowed.
bool narrow(ir::Function& function, const Node& tile, const Node& select) {
  ir::Region& body = *tile.regions[0];
  ir::Builder scratch(function.graph, function.graph.newRegion());
  const Size& columns = select.result()->shape().back();
  const std::string& start = tile.get<ir::TileForm>().start;
  for (const int fill : {1, 2}) {
    const std::optional<Size> end = endOfColumns(select.operand(0), fill == 1);
    if (!end || !mentions(*end, start) || mentions(columns, start) ||
        !repeatedColumn(scratch, select.operand(fill)))
      continue;
    const analysis::Uses uses(body);
    Narrowing narrowing(select, fill, minimum(kn::scratch::padded(maximum(*end, 0), kWholeVectors), columns),
                        uses);
    if (!narrowing.followReaders(body, scratch)) return false;
    passes::applyRule(function.graph, body, [&](ir::Builder& builder, const Node& node) {
      return narrowing.rewrite(builder, node);
    });
    return true;
  }
  return false;
}

}  // namespace

void skipMaskedColumns(ir::Function& function) {
  std::vector<std::pair<const Node*, const Node*>> candidates;
  ir::forEachNode(*function.body, [&](const Node& tile) {
    if (tile.op != Op::Tile) return;
    for (const Node* node : tile.regions[0]->nodes)
      if (node->op == Op::Select && node->result()->rank() >= 2) candidates.emplace_back(&tile, node);
  });
  bool hasChanged = false;
  for (const auto& [tile, select] : candidates) hasChanged |= narrow(function, *tile, *select);
  if (hasChanged) passes::simplify(function);
}

}  // namespace kiln::schedule
