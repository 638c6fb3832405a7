#include "compiler/tapes/tape_choice.h"

#include <algorithm>
#include <map>

#include "compiler/analysis/costs.h"
#include "compiler/ir/walk.h"
#include "compiler/tapes/minimum_cut.h"

namespace kiln::tapes {

using namespace analysis;
using namespace ir;

namespace {

/// How many times its carries' bytes a tape may take.
constexpr double kLargestGrowth = 4;
/// It may take more for what is worth storing even at this price, such as the result of a wide product.
constexpr double kHighStoragePrice = 4;
constexpr double kLargestCostlyGrowth = 64;
/// A value with so many elements fills its vectors, so batching steps makes it no cheaper.
constexpr double kWideElements = 32;
/// A step may store this much whatever its carries, and more cheaply, since the tape is likely to stay in a
/// cache.
constexpr double kCachedStepBytes = 2560;
constexpr double kCachedStoragePrice = 0.5;
/// The prices of storage to try, as multiples of its cost in time.
constexpr double kStoragePrices[] = {1, 1.5, 2, 4, 16, 256, 65536};

constexpr double kStoreCost = 16;  // Of writing an element to a tape and reading it back.
constexpr double kStreamCost = 4;  // For each tape, so that a few large ones beat many small ones.

/// A size such as `N - 1000` is negative at a typical N.
double elementsIn(const Value* value) {
  double count = 1;
  for (const Size& size : value->shape()) count *= std::max(typical(size), 1.0);
  return count;
}

double costToStore(const Value* value) { return kStreamCost + kStoreCost * elementsIn(value); }

/// For each symbol, the most axes of one value that it is in.
std::map<std::string, int> powersIn(const Values& values) {
  std::map<std::string, int> most;
  for (const Value* value : values) {
    std::map<std::string, int> own;
    for (const Size& size : value->shape()) {
      std::set<std::string> symbols;
      collectSymbols(size, symbols);
      for (const std::string& symbol : symbols) most[symbol] = std::max(most[symbol], ++own[symbol]);
    }
  }
  return most;
}

/// The choice as a cut. The source's side holds the values that are at hand and the nodes that run: a value
/// at hand whose node does not run pays for its storage, and a node that runs pays for itself and needs its
/// operands.
class Network {
 public:
  Network(const Recomputation& step, double storagePrice)
      : step_(step), storagePrice_(storagePrice), powers_(powersIn(step.carries)) {
    for (Value* carry : step.carries) {
      carried_.insert(carry);
      addValue(carry, MinimumCut::kSink);
    }
    for (const Node* node : step.nodes) addNode(*node);
    for (const Value* value : step.needed) require(MinimumCut::kSource, value);
    cut_.solve();
  }

  TapeChoice choice() const {
    TapeChoice choice;
    for (const auto& [value, maker] : makers_) {
      if (!cut_.isOnSourceSide(vertices_.at(value))) continue;
      if (!cut_.isOnSourceSide(maker)) {
        choice.stored.push_back(value);
      } else if (isHandedOn(value)) {
        choice.handedOn.push_back(value);
      }
    }
    return choice;
  }

 private:
  bool isHandedOn(const Value* value) const {
    return step_.oldValues.contains(value) && carried_.contains(value) && !step_.exact.contains(value);
  }

  /// Indices that are the same at every step, such as the edges of a graph, may be far more than the rows.
  bool picksOwnRows(const Node& node) const {
    const auto isOwn = [&](const Value* index) {
      return index->rank() == 0 || !index->producer || vertices_.contains(behindViews(index));
    };
    return node.op == Op::Gather && std::any_of(node.operands.begin() + 1, node.operands.end(), isOwn);
  }

  int addWork(double cost, const Values& inputs) {
    const int work = cut_.addVertex();
    cut_.addEdge(work, MinimumCut::kSink, cost);
    for (const Value* input : inputs) require(work, input);
    return work;
  }

  void addNode(const Node& node) {
    const int work = addWork(typicalWork(node), node.operands);
    if (anyIn(node.operands, carried_)) {
      carried_.insert(node.results.begin(), node.results.end());
    }
    if (isProduct(node) || anyIn(node.operands, multiplied_))
      multiplied_.insert(node.results.begin(), node.results.end());
    for (Value* result : node.results) {
      addValue(result, isHandedOn(result) ? addWork(elementsIn(result), {step_.oldValues.at(result)}) : work);
    }
  }

  void addValue(Value* value, int maker) {
    const int vertex = vertices_[value] = cut_.addVertex();
    cut_.addEdge(vertex, maker, priceToStore(value));
    makers_.emplace_back(value, maker);
  }

  void require(int from, const Value* value) {
    const auto found = vertices_.find(value);
    if (found != vertices_.end()) cut_.addEdge(from, found->second, MinimumCut::kUncuttable);
  }

  /// What is short or comes of a product, and needs no carry, is better done for many steps at once. A size
  /// that no carry has, or has as often, could be anything, unless it counts the rows picked from one.
  double priceToStore(Value* value) const {
    const Node* node = value->producer;
    if (!node) return storagePrice_ * costToStore(value);
    const auto isBoundedBy = [&](const auto& entry) {
      const auto carried = powers_.find(entry.first);
      return carried != powers_.end() && entry.second <= carried->second;
    };
    const bool isBounded = picksOwnRows(*node) || std::ranges::all_of(powersIn({value}), isBoundedBy);
    const bool isBatched =
        !carried_.contains(value) && (multiplied_.contains(value) || elementsIn(value) < kWideElements);
    if (isBatched || !isBounded || step_.exact.contains(value)) return MinimumCut::kUncuttable;
    // Work that no step waits for overlaps with the rest, so only the costliest, such as noise, is worth a
    // tape.
    const double price =
        carried_.contains(value) ? storagePrice_ : kHighStoragePrice * std::max(storagePrice_, 1.0);
    // Between equals, the operand of a view is stored rather than the view.
    return price * costToStore(value) + (kindOf(node->op) == OpKind::View ? 1 : 0);
  }

  const Recomputation& step_;
  double storagePrice_;
  std::map<std::string, int> powers_;
  ValueSet carried_;     // What depends on a carry,
  ValueSet multiplied_;  // and on a product.
  MinimumCut cut_;
  std::unordered_map<const Value*, int> vertices_;
  std::vector<std::pair<Value*, int>> makers_;
};

double totalBytes(const Values& values) {
  double bytes = 0;
  for (const Value* value : values) bytes += elementsIn(value) * ir::bytesOf(value->dtype());
  return bytes;
}

}  // namespace

TapeChoice chooseTape(const Recomputation& step) {
  TapeChoice generous = Network(step, kCachedStoragePrice).choice();
  if (totalBytes(generous.stored) <= kCachedStepBytes) return generous;
  for (const double price : kStoragePrices) {
    TapeChoice choice = Network(step, price).choice();
    const double growth = price >= kHighStoragePrice ? kLargestCostlyGrowth : kLargestGrowth;
    if (totalBytes(choice.stored) <= growth * totalBytes(step.carries)) return choice;
  }
  return {step.carries, {}};
}

}  // namespace kiln::tapes
