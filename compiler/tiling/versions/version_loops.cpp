#include "compiler/tiling/versions/version_loops.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/analysis/nesting.h"
#include "compiler/batching/splits.h"
#include "compiler/ir/axis_rules.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/hoist.h"
#include "compiler/passes/simplify.h"
#include "compiler/tapes/survey.h"
#include "compiler/tiling/versions/padding.h"

namespace kiln::tiling {
namespace {

using namespace ir;

/// A dim that no carry has, such as the length of an observation, is padded to at most the first of these,
/// but for one last version.
constexpr int64_t kUsualSideOrder = 4;
constexpr int64_t kLargestSideOrder = 6;

/// The dims of a group of loops that may be small.
struct SmallDims {
  std::set<std::string> all;
  std::set<std::string> carried;

  DimBounds boundsFor(int64_t order, int64_t sideOrder) const {
    DimBounds bounds;
    for (const std::string& dim : all)
      bounds[dim] = carried.empty() || carried.contains(dim) ? order : std::min(order, sideOrder);
    return bounds;
  }
};

const std::string* dimOf(const Size& size) {
  return size.asSymbol() && isDim(*size.asSymbol()) ? size.asSymbol() : nullptr;
}

/// The dims along which the elements of a step meet. Those of a batch, or of a table that data indexes, are
/// seldom small.
SmallDims smallDimsOf(const Node& node) {
  SmallDims dims;
  std::set<std::string> square, indexed;
  const auto note = [](const Size& size, std::set<std::string>& set) {
    if (const std::string* dim = dimOf(size)) set.insert(*dim);
  };
  const Loop loop = Loop::of(node);
  for (const Node* inner : loop.body->nodes) {
    for (const Index& index : indicesOf(*inner))
      if (index.isReduced()) note(index.extent, dims.all);
    for (const Value* value : inner->operands + inner->results)
      for (const Size& size : value->shape())
        if (std::ranges::count(value->shape(), size) > 1) note(size, square);
    if (inner->op == Op::Gather || inner->op == Op::Scatter)
      note(inner->operand(0)->shape().front(), indexed);
  }
  for (const std::string& dim : indexed) dims.all.erase(dim);
  // Without a matrix to show the order of a model, several dims are likely to include that of a batch.
  if (square.empty() && dims.all.size() > 1) return {};
  dims.all.merge(square);
  for (const batching::Split& split : batching::splitsOf(node))
    if (const std::string* dim = dimOf(split.extent)) dims.all.erase(*dim);
  for (const Carry& carry : loop.carries)
    for (const Size& size : carry.current->shape())
      if (dimOf(size) && dims.all.contains(*dimOf(size))) note(size, dims.carried);
  return dims;
}

class Versioner {
 public:
  Versioner(Function& function, const Thresholds& thresholds)
      : graph_(function.graph), thresholds_(thresholds), tapes_(tapes::surveyTapes(function).replayable) {}

  /// Gives whether anything has changed.
  bool version(Region& region) {
    bool hasChanged = false;
    for (const Node* node : region.nodes) {
      // A lean variant is for tensors that strain the budget, and those are not small.
      for (Region* inner : node->regions)
        if (!analysis::choosesVariant(*node) || inner != node->regions[0]) hasChanged |= version(*inner);
    }

    SmallDims dims;
    NodeSet loops;
    std::set<tapes::SourcePlace> refused;  // A derivative's loop follows the loop that it was derived from.
    for (const Node* node : region.nodes) {
      if (!isInnermostLongLoop(*node) || refused.contains(tapes::sourcePlaceOf(*node))) continue;
      SmallDims own = smallDimsOf(*node);
      own.all.insert(dims.all.begin(), dims.all.end());
      if (!paysToPad(*node, own.boundsFor(thresholds_.largestPaddedOrder, kLargestSideOrder))) {
        refused.insert(tapes::sourcePlaceOf(*node));
        continue;
      }
      loops.insert(node);
      dims.all.merge(own.all);
      if (!node->origin.derivative || dims.carried.empty()) dims.carried.merge(own.carried);
    }
    if (loops.empty()) return hasChanged;
    const std::vector<DimBounds> versions = versionsFor(loops, dims);
    if (!versions.empty()) versionTogether(region, loops, versions);
    return hasChanged || !versions.empty();
  }

 private:
  bool isInnermostLongLoop(const Node& node) const {
    // With no result but its count, it only checks.
    return node.op == Op::Loop && node.results.size() > 1 &&
           !provablyAtMost(node.get<LoopForm>().capacity, thresholds_.fewestBatchedSteps - 1) &&
           std::ranges::none_of(node.regions[0]->nodes, [](const Node* inner) { return holdsLoop(*inner); });
  }

  bool paysToPad(const Node& loop, const DimBounds& bounds) const {
    const std::vector<Node*>& nodes = loop.regions[0]->nodes;
    bool hasPadding = false;
    const auto staysSmall = [&](const Value* value) {
      Shape shape = paddedShape(value->shape(), bounds);
      hasPadding |= shape != value->shape();
      std::erase_if(shape,
                    [](const Size& size) { return size.asSymbol() && !dimOf(size); });  // The rows of a tile.
      return hasAtMost(shape, thresholds_.mostPaddedElements);
    };
    const Values& parameters = loop.regions[0]->parameters;
    if (!std::ranges::all_of(parameters, staysSmall)) return false;
    ValueSet inner(parameters.begin(), parameters.end());
    int64_t unpadded = 0;
    for (const Node* node : nodes) {
      inner.insert(node->results.begin(), node->results.end());
      const bool readsTable = node->op == Op::Gather && !inner.contains(node->operand(0));
      if (!takesPadding(*node, bounds)) {
        unpadded += isView(*node) || node->results.empty() ? 0 : 1;
      } else if (!std::ranges::all_of(readsTable ? node->results : node->operands + node->results,
                                      staysSmall)) {
        return false;
      }
    }
    return hasPadding && unpadded <= thresholds_.mostUnpaddedNodes;
  }

  /// Each version takes time to compile, so long steps get fewer.
  std::vector<DimBounds> versionsFor(const NodeSet& loops, const SmallDims& dims) const {
    int64_t nodes = 0;
    for (const Node* loop : loops) nodes += std::ssize(loop->regions[0]->nodes);
    const int64_t largest = thresholds_.largestPaddedOrder;
    for (int64_t step = 2; step <= largest / 2 + 1; step *= 2) {
      if (nodes * (largest / step) > thresholds_.mostVersionedNodes) continue;
      std::vector<DimBounds> versions;
      for (int64_t order = step; order <= largest; order += step)
        versions.push_back(dims.boundsFor(order, kUsualSideOrder));
      if (const DimBounds last = dims.boundsFor(largest, kLargestSideOrder); last != versions.back())
        versions.push_back(last);
      return versions;
    }
    return {};
  }

  /// The loops, all that shares their tapes, and what must run between those.
  NodeSet spanOf(const Region& region, const NodeSet& loops) const {
    const auto isAnchor = [&](const Node* node) {
      return loops.contains(node) || anyIn(inputsOf(*node) + node->results, tapes_);
    };
    NodeSet later, span;
    ValueSet made, needed;
    bool effectIsMade = false, effectIsNeeded = false;
    for (const Node* node : region.nodes) {
      const bool isOrdered = hasEffect(*node) && node->op != Op::Require;
      if (!isAnchor(node) && !anyIn(inputsOf(*node), made) && !(isOrdered && effectIsMade)) continue;
      later.insert(node);
      made.insert(node->results.begin(), node->results.end());
      effectIsMade |= isOrdered;
    }
    for (auto place = region.nodes.rbegin(); place != region.nodes.rend(); ++place) {
      const Node* node = *place;
      if (!later.contains(node)) continue;
      if (!isAnchor(node) && !anyIn(node->results, needed) && !(hasEffect(*node) && effectIsNeeded)) continue;
      span.insert(node);
      for (const Value* input : inputsOf(*node)) needed.insert(input);
      effectIsNeeded |= hasEffect(*node);
    }
    return span;
  }

  void versionTogether(Region& region, const NodeSet& loops, const std::vector<DimBounds>& versions) {
    const NodeSet members = spanOf(region, loops);
    std::vector<Node*> span, after;
    ValueSet late;
    bool effectIsLate = false;
    for (Node* node : std::exchange(region.nodes, {})) {
      const bool isOrdered = hasEffect(*node) && node->op != Op::Require;
      const bool waits = members.contains(node) || anyIn(inputsOf(*node), late) ||
                         (isOrdered && effectIsLate) || span.size() == members.size();
      (members.contains(node) ? span : waits ? after : region.nodes).push_back(node);
      if (waits) late.insert(node->results.begin(), node->results.end());
      effectIsLate |= waits && isOrdered;
    }

    // A view is made again afterwards, since as a result it would be stored.
    Values results;
    for (const Node* node : span)
      if (!isView(*node)) results = std::move(results) + node->results;
    Builder builder(graph_, &region, span.front()->origin);
    Cloner outcome;
    outcome.map(results, chooseVersion(builder, {span, loops, results}, versions));
    for (const Node* node : span)
      if (isView(*node)) outcome.clone(builder, *node);

    Region rest{{}, std::move(after), std::move(region.results)};
    replaceUses(rest, [&](Value* value) { return outcome[value]; });
    region.nodes.insert(region.nodes.end(), rest.nodes.begin(), rest.nodes.end());
    region.results = std::move(rest.results);
  }

  struct Span {
    const std::vector<Node*>& nodes;
    const NodeSet& loops;
    const Values& results;
  };

  Values chooseVersion(Builder& builder, const Span& span, std::span<const DimBounds> versions) {
    if (versions.empty()) return copy(builder, span, {});
    const DimBounds& bounds = versions.front();
    Size excess = 0;
    for (const auto& [dim, bound] : bounds) excess = maximum(excess, Size::symbol(dim) - bound);
    Builder padded = builder.nested(), otherwise = builder.nested();
    padded.region()->results = copy(padded, span, bounds);
    otherwise.region()->results = chooseVersion(otherwise, span, versions.subspan(1));
    Value* fits = builder.add(Op::LessEqual, {builder.sizeValue(excess), builder.sizeValue(0)});
    const Values& results = builder.branch(fits, padded.region(), otherwise.region())->results;
    for (size_t i = 0; i < results.size(); ++i) results[i]->name = span.results[i]->name;
    return results;
  }

  static Values copy(Builder& builder, const Span& span, const DimBounds& bounds) {
    Cloner copies;
    Padder padder(bounds, copies);
    for (const Node* node : span.nodes)
      span.loops.contains(node) && !bounds.empty() ? padder.copyLoop(builder, *node)
                                                   : void(copies.clone(builder, *node));
    return copies[span.results];
  }

  Graph& graph_;
  const Thresholds& thresholds_;
  const ValueSet tapes_;
};

}  // namespace

void versionLoops(Function& function, const Target& target) {
  if (!Versioner(function, target.thresholds).version(*function.body)) return;
  passes::simplify(function);
  passes::hoistInvariants(function);
}

}  // namespace kiln::tiling
