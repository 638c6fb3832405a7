#include "compiler/passes/slice_sorts.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/ir/axis_rules.h"
#include "compiler/ir/estimate.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// The axis of a value that has a position for each rank of the order.
struct RankAxis {
  int axis;
  bool isReversed = false;
  std::vector<int> inOperands;  // As in `Index`.
};

/// The ranks at one end of the order, and copies of values that hold just those.
struct End {
  Size count;
  std::unordered_map<const Value*, Value*> copies;
};

/// The axis of `to` along which a reshape leaves an axis of `from` as it is.
std::optional<int> axisAfterReshape(const Shape& from, int axis, const Shape& to) {
  const auto leading = [](const Shape& shape, int count) {
    return elementCount(sizesAt(shape, axisRange(0, count)));
  };
  for (const int kept : axisRange(0, to.size()))
    if (to[kept] == from[axis] && leading(to, kept) == leading(from, axis)) return kept;
  return std::nullopt;
}

class SortSlicer {
 public:
  SortSlicer(const Node& sort, const ValueSet& variables)
      : sort_(sort), length_(sort.result()->shape().back()), variables_(variables) {
    ranked_[sort.result()] = {sort.result()->rank() - 1};
  }

  /// Whether all that the region makes of the order ends in slices of it.
  bool findCuts(const Region& region) {
    const auto isRanked = [&](const Value* value) { return ranked_.contains(value); };
    for (const Node* node : region.nodes)
      if (std::ranges::any_of(inputsOf(*node), isRanked) && !follow(*node)) return false;
    return !cuts_.empty() && std::ranges::none_of(region.results, isRanked);
  }

  /// A count with a dim of its own is taken to be small.
  bool pays(const Thresholds& thresholds) const {
    const Size count = first_.count + last_.count;
    std::set<std::string> symbols;
    collectSymbols(count, symbols);
    return std::ranges::any_of(symbols,
                               [&](const std::string& symbol) { return !mentions(length_, symbol); }) ||
           typical(count) * thresholds.leastSelectionGain <= typical(length_);
  }

  void rewrite(Graph& graph, Region& region) {
    // The count of an empty slice need not fit.
    for (End* end : {&first_, &last_}) end->count = minimum(maximum(end->count, 0), length_);
    applyRule(graph, region, [&](Builder& builder, const Node& node) -> Value* {
      if (const auto cut = cuts_.find(&node); cut != cuts_.end())
        return sliceCopy(builder, node, *cut->second);
      if (!ranked_.contains(node.result())) return nullptr;
      for (End* end : {&first_, &last_}) {
        if (end->count != 0)
          end->copies[node.result()] = &node == &sort_ ? select(builder, *end) : copy(builder, node, *end);
      }
      return nullptr;
    });
  }

 private:
  bool follow(const Node& node) {
    if (!node.regions.empty() || node.results.size() != 1) return false;
    if (node.op == Op::Slice) return followSlice(node);
    if (node.op == Op::Reshape) {
      const RankAxis from = ranked_.at(node.operand(0));
      const auto axis = axisAfterReshape(node.operand(0)->shape(), from.axis, node.result()->shape());
      if (axis) ranked_[node.result()] = {*axis, from.isReversed, {from.axis}};
      return axis.has_value();
    }
    return std::ranges::any_of(indicesOf(node), [&](const Index& index) { return followIndex(node, index); });
  }

  bool followIndex(const Node& node, const Index& index) {
    if (index.isReduced() || index.positions != Index::kAbsent) return false;
    std::set<bool> directions;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const auto found = ranked_.find(node.operand(i));
      if (found == ranked_.end()) continue;
      if (found->second.axis != index.operands[i]) return false;
      directions.insert(found->second.isReversed);
    }
    if (directions.size() == 1) ranked_[node.result()] = {index.result, *directions.begin(), index.operands};
    return directions.size() == 1;
  }

  bool followSlice(const Node& slice) {
    const RankAxis from = ranked_.at(slice.operand(0));
    const auto& window = slice.get<Window>();
    const int64_t step = window.steps[from.axis];
    const Size &start = window.starts[from.axis], &taken = window.shape[from.axis];
    if (taken == length_ && std::abs(step) == 1) {
      ranked_[slice.result()] = {from.axis, from.isReversed != (step < 0), {from.axis}};
      return true;
    }
    if (taken == 0) return false;

    // How many positions it takes to cover the slice, from the axis's front and from its back.
    const Size stop = start + (taken - 1) * step;
    const Size fromFront = (step > 0 ? stop : start) + 1, fromBack = length_ - (step > 0 ? start : stop);
    const auto weight = [&](const Size& count) {
      return estimate(count,
                      [&](const std::string& symbol) { return mentions(length_, symbol) ? kTypicalDim : 1; });
    };
    const bool isAtFront =
        fromBack == length_ || (fromFront != length_ && weight(fromFront) <= weight(fromBack));
    End& end = isAtFront != from.isReversed ? first_ : last_;
    end.count = maximum(end.count, isAtFront ? fromFront : fromBack);
    cuts_[&slice] = &end;
    return true;
  }

  /// Where an end starts along an axis.
  Size startOf(const End& end, const RankAxis& ranks) const {
    return (&end == &first_) != ranks.isReversed ? 0 : length_ - end.count;
  }

  /// What a value of floats negates, unless that must stay in its place for a derivative.
  Value* negatedIn(const Value* value) const {
    const Node* negation = value->producerIf(Op::Neg);
    return negation && isFloat(value->dtype()) && !variables_.contains(value) ? negation->operand(0)
                                                                              : nullptr;
  }

  Value* select(Builder& builder, const End& end) const {
    Value* keys = sort_.operand(0);
    const Node* transpose = keys->producerIf(Op::Transpose);
    Value* negated = negatedIn(transpose ? transpose->operand(0) : keys);
    if (negated) keys = transpose ? rebuildOn(builder, *transpose, negated) : negated;

    const bool isFirst = &end == &first_;
    const Selection selection{
        .count = end.count, .ascends = isFirst == !negated, .isNanLast = isFirst, .reversesTies = !isFirst};
    Value* places = builder.add(Op::ArgTopK, {keys}, selection);
    if (isFirst) return places;
    Window backwards = Window::whole(places->shape());
    backwards.starts.back() = end.count - 1;
    backwards.steps.back() = -1;
    return builder.slice(places, std::move(backwards));
  }

  Value* copy(Builder& builder, const Node& node, const End& end) const {
    const RankAxis& ranks = ranked_.at(node.result());
    Values operands = node.operands;
    for (size_t i = 0; i < operands.size(); ++i) {
      const int axis = ranks.inOperands[i];
      const Node* iota = operands[i]->producerIf(Op::Iota);
      if (ranked_.contains(operands[i])) {
        operands[i] = end.copies.at(operands[i]);
      } else if (axis != Index::kAbsent) {
        operands[i] = builder.slice(operands[i], axis, startOf(end, ranks), end.count);
        // Axis rules know positions only as an `Iota`.
        if (iota && iota->get<IotaAxis>().axis != axis)
          operands[i] = builder.iota(operands[i]->shape(), iota->get<IotaAxis>().axis);
      }
    }
    Attribute attribute = node.attribute;
    if (Shape* shape = statedShape(attribute)) (*shape)[ranks.axis] = end.count;
    if (auto* window = std::get_if<Window>(&attribute); window && window->steps[ranks.axis] < 0)
      window->starts[ranks.axis] = end.count - 1;

    Value* negated = readsOnlyTheOrder(node) ? negatedIn(operands[0]) : nullptr;
    if (negated) operands[0] = negated;
    Value* result = builder.add(node.op, std::move(operands), std::move(attribute));
    return negated ? builder.add(Op::Neg, {result}) : result;
  }

  /// A gather of the sorted elements themselves, none of whose indices is out of range.
  bool readsOnlyTheOrder(const Node& node) const {
    return node.op == Op::Gather && behindViews(sort_.operand(0)) == node.operand(0) &&
           std::all_of(node.operands.begin() + 1, node.operands.end(), [&](const Value* index) {
             return behindViews(index) == sort_.result() || index->producerIf(Op::Iota);
           });
  }

  Value* sliceCopy(Builder& builder, const Node& slice, const End& end) const {
    if (end.count == 0) return nullptr;
    const RankAxis& ranks = ranked_.at(slice.operand(0));
    Window window = slice.get<Window>();
    window.starts[ranks.axis] = window.starts[ranks.axis] - startOf(end, ranks);
    return builder.slice(end.copies.at(slice.operand(0)), std::move(window));
  }

  const Node& sort_;
  const Size length_;
  const ValueSet& variables_;
  std::unordered_map<const Value*, RankAxis> ranked_;
  std::unordered_map<const Node*, const End*> cuts_;
  End first_;
  End last_;
};

void findSorts(Region& region, std::vector<std::pair<Region*, const Node*>>& sorts) {
  for (const Node* node : region.nodes) {
    for (Region* inner : node->regions) findSorts(*inner, sorts);
    if (node->op == Op::Argsort && node->operand(0)->dtype() != DType::Bool)
      sorts.emplace_back(&region, node);
  }
}

}  // namespace

void sliceSorts(Function& function, const Target& target) {
  std::vector<std::pair<Region*, const Node*>> sorts;
  findSorts(*function.body, sorts);
  if (sorts.empty()) return;
  const ValueSet variables = variablesIn(*function.body);
  for (const auto& [region, sort] : sorts) {
    SortSlicer slicer(*sort, variables);
    if (!slicer.findCuts(*region) || !slicer.pays(target.thresholds)) continue;
    slicer.rewrite(function.graph, *region);
    removeDeadCode(function);  // The old readers would keep another sort whole.
  }
}

}  // namespace kiln::passes
