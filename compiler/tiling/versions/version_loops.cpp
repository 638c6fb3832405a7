#include "compiler/tiling/versions/version_loops.h"

#include <algorithm>
#include <set>
#include <utility>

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

/// The dims along which the elements of a step meet. Any other may be the length of a batch.
SmallDims coupledDimsOf(const Node& node) {
  SmallDims dims;
  const auto note = [&](const Size& size) {
    if (size.asSymbol() && isDim(*size.asSymbol())) dims.all.insert(*size.asSymbol());
  };
  const Loop loop = Loop::of(node);
  for (const Node* inner : loop.body->nodes) {
    for (const Index& index : indicesOf(*inner))
      if (index.isReduced()) note(index.extent);
    if (infoOf(inner->op).axes == AxisRule::Matrices) note(inner->operand(0)->shape().back());
  }
  for (const batching::Split& split : batching::splitsOf(node))
    if (split.extent.asSymbol()) dims.all.erase(*split.extent.asSymbol());
  for (const Carry& carry : loop.carries)
    for (const Size& size : carry.current->shape())
      if (size.asSymbol() && dims.all.contains(*size.asSymbol())) dims.carried.insert(*size.asSymbol());
  return dims;
}

class Versioner {
 public:
  Versioner(Function& function, const Thresholds& thresholds)
      : graph_(function.graph), thresholds_(thresholds), tapes_(tapes::surveyTapes(function).replayable) {}

  /// Gives whether anything has changed.
  bool version(Region& region) {
    bool hasChanged = false;
    for (const Node* node : region.nodes)
      for (Region* inner : node->regions) hasChanged |= version(*inner);

    SmallDims dims;
    NodeSet loops;
    for (const Node* node : region.nodes) {
      if (!isInnermostLongLoop(*node)) continue;
      SmallDims own = coupledDimsOf(*node);
      if (own.all.empty() ||
          !paysToPad(*node, own.boundsFor(thresholds_.largestPaddedOrder, kLargestSideOrder)))
        continue;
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
    return node.op == Op::Loop &&
           !provablyAtMost(node.get<LoopForm>().capacity, thresholds_.fewestBatchedSteps - 1) &&
           std::ranges::none_of(node.regions[0]->nodes, [](const Node* inner) { return holdsLoop(*inner); });
  }

  bool paysToPad(const Node& loop, const DimBounds& bounds) const {
    const std::vector<Node*>& nodes = loop.regions[0]->nodes;
    const std::vector<batching::Split> batches = batching::splitsOf(loop);
    const auto staysSmall = [&](const Value* value) {
      Shape shape = paddedShape(value->shape(), bounds);
      for (const batching::Split& batch : batches)
        if (!batch.extent.isConstant()) std::erase(shape, batch.extent);
      return hasAtMost(shape, thresholds_.mostPaddedElements);
    };
    ValueSet inner(loop.regions[0]->parameters.begin(), loop.regions[0]->parameters.end());
    for (const Node* node : nodes) inner.insert(node->results.begin(), node->results.end());
    if (!std::ranges::all_of(loop.regions[0]->parameters, staysSmall)) return false;
    double padded = 0;
    for (const Node* node : nodes) {
      if (!takesPadding(*node, bounds)) continue;
      const bool readsTable = node->op == Op::Gather && !inner.contains(node->operand(0));
      if (!std::ranges::all_of(readsTable ? node->results : node->operands + node->results, staysSmall))
        return false;
      ++padded;
    }
    return padded >= thresholds_.leastPaddedShare * static_cast<double>(nodes.size());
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
