// The choice of vectors drops out where each is multiplied by itself and the products are summed. So this
// follows the axis that counts the vectors, and whether a change of one's sign changes the sign along it.
// Where it loses track, the function just takes in more code.

#include "compiler/autodiff/spectral_functions.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "compiler/autodiff/spectral_rules.h"
#include "compiler/ir/axis_rules.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

/// How a tensor depends on the vectors along one axis. Of the terms of a sum, the greatest counts.
enum class Parity : uint8_t { None, Even, Odd };

Parity productOf(Parity a, Parity b) {
  return a == Parity::Odd && b == Parity::Odd ? Parity::Even : std::max(a, b);
}

struct Dependence {
  std::vector<Parity> axes;
  bool isLost = false;  // It depends on the vectors in some other way.
  bool onValues = false;

  bool onVectors() const { return isLost || std::ranges::count(axes, Parity::None) < std::ssize(axes); }
};

bool multiplies(Op op) {
  return op == Op::Matmul || op == Op::Mul || op == Op::Div || op == Op::GuardedMul || op == Op::GuardedDiv;
}

bool dropsSign(const Node& node) {
  return node.op == Op::Abs || (node.op == Op::Pow && isUniformly(node.operand(1), 2));
}

bool keepsAxesInPlace(Op op) {
  return op == Op::Slice || op == Op::Update || op == Op::Concat || op == Op::Cumulative;
}

/// What a node's results take from its operands.
class Transfer {
 public:
  Transfer(const Node& node, std::vector<Dependence> operands)
      : node_(node), operands_(std::move(operands)) {}

  Dependence result() && {
    result_.axes.resize(node_.result()->rank());
    result_.onValues = std::ranges::any_of(operands_, &Dependence::onValues);
    if (keepsAxesInPlace(node_.op)) {
      for (int axis = 0; axis < node_.result()->rank(); ++axis)
        mark(axis, take(std::vector(operands_.size(), axis)));
    } else if (node_.results.size() == 1) {
      for (const Index& index : indicesOf(node_)) follow(index);
    }
    result_.isLost |= std::ranges::any_of(operands_, &Dependence::onVectors);
    return std::move(result_);
  }

 private:
  void follow(const Index& index) {
    const std::optional<int> heir = index.isReduced() ? heirOf(index) : index.result;
    const Parity parity = take(index.operands);
    if (heir) return mark(*heir, parity);
    const bool cancels = parity == Parity::Even && index.combiner == Combiner::Sum;
    result_.isLost |= parity != Parity::None && !cancels;
  }

  /// A factor that has nothing of the vectors, such as `diag(w)`, hands the index on to its other axis.
  std::optional<int> heirOf(const Index& summed) const {
    if (node_.op != Op::Matmul) return std::nullopt;
    for (const int side : {0, 1}) {
      const int other = node_.result()->rank() - 2 + side;
      if (operands_[side].axes[summed.operands[side]] == Parity::None && node_.result()->shape()[other] != 1)
        return other;
    }
    return std::nullopt;
  }

  /// Combines one axis of each operand. Any axis that is never taken makes the result lost.
  Parity take(const std::vector<int>& axes) {
    Parity parity = Parity::None;
    for (size_t i = 0; i < axes.size(); ++i) {
      if (axes[i] == Index::kAbsent) continue;
      const Parity own = std::exchange(operands_[i].axes[axes[i]], Parity::None);
      parity = multiplies(node_.op) ? productOf(parity, own) : std::max(parity, own);
    }
    return dropsSign(node_) ? productOf(parity, parity) : parity;
  }

  void mark(int axis, Parity parity) { result_.axes[axis] = std::max(result_.axes[axis], parity); }

  const Node& node_;
  std::vector<Dependence> operands_;
  Dependence result_;
};

class Finder {
 public:
  Finder(const Node& factorization, const Region& region, const Activity& activity)
      : factorization_(factorization), region_(region), activity_(activity) {}

  void addTo(SpectralFunctions& functions) {
    const ValueSet escaping = escapingValues();
    const ValueSet ys(activity_.ys().begin(), activity_.ys().end());
    const auto note = [&](Value* value, const Dependence& dependence, bool readsVectors) {
      if (!activity_.isActive(value)) return;
      const bool escapes = dependence.onVectors() && escaping.contains(value);
      const bool ends =
          readsVectors && dependence.onValues && (!dependence.onVectors() || escapes || ys.contains(value));
      if (ends || escapes) functions.push_back({&factorization_, nodesBefore(value), value, escapes});
      // What follows a function takes its result as given.
      if (!ends && (dependence.onVectors() || dependence.onValues)) dependences_[value] = dependence;
    };

    for (Value* result : factorization_.results) note(result, firstDependenceOf(result), false);
    for (const Node* node : region_.nodes) {
      if (!activity_.isActive(*node) || isOpaque(*node)) continue;
      std::vector<Dependence> inputs;
      for (const Value* input : inputsOf(*node)) inputs.push_back(dependenceOf(input));
      const bool readsVectors = std::ranges::any_of(inputs, &Dependence::onVectors);
      Dependence dependence = Transfer(*node, std::move(inputs)).result();
      for (Value* result : node->results) {
        dependence.axes.resize(result->rank());
        note(result, dependence, readsVectors);
      }
    }
  }

 private:
  /// Its derivative is made from other code than its own.
  static bool isOpaque(const Node& node) { return hasRule(node) || node.op == Op::Vjp; }

  ValueSet escapingValues() const {
    Values values = region_.results;
    for (const Node* node : region_.nodes) {
      if (!activity_.isActive(*node) || !isOpaque(*node)) continue;
      if (hasRule(*node)) {
        values = std::move(values) + node->operands;
      } else {
        const Activity subject(variablesOf(*node), {node->operand(0)}, ProgramOrder());
        values = std::move(values) + capturesOf({.nodes = subject.nodes()});
      }
    }
    return {values.begin(), values.end()};
  }

  Dependence firstDependenceOf(const Value* result) const {
    Dependence dependence{std::vector<Parity>(result->rank())};
    if (result == spectrumOf(factorization_)) {
      dependence.onValues = true;
    } else {
      const bool isVt = factorization_.op == Op::Svd && result == factorization_.results.back();
      dependence.axes.end()[isVt ? -2 : -1] = Parity::Odd;
    }
    return dependence;
  }

  Dependence dependenceOf(const Value* value) const {
    const auto found = dependences_.find(value);
    return found == dependences_.end() ? Dependence{std::vector<Parity>(value->rank())} : found->second;
  }

  std::vector<Node*> nodesBefore(const Value* result) const {
    NodeSet needed{result->producer};
    std::vector<Node*> nodes;
    for (auto node = region_.nodes.rbegin(); *node != &factorization_; ++node) {
      if (!needed.contains(*node)) continue;
      nodes.push_back(*node);
      for (const Value* input : inputsOf(**node))
        if (dependences_.contains(input)) needed.insert(input->producer);
    }
    std::ranges::reverse(nodes);
    return nodes;
  }

  const Node& factorization_;
  const Region& region_;
  const Activity& activity_;
  std::unordered_map<const Value*, Dependence> dependences_;
};

}  // namespace

SpectralFunctions findSpectralFunctions(const Region& region, const Activity& activity) {
  SpectralFunctions functions;
  for (const Node* node : region.nodes) {
    if (isSpectral(node->op) && activity.isActive(node->operand(0)) && activity.isActive(spectrumOf(*node)))
      Finder(*node, region, activity).addTo(functions);
  }
  return functions;
}

}  // namespace kiln::autodiff
