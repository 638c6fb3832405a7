#include <algorithm>
#include <cmath>

#include "compiler/numpy/control_flow.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/making.h"
#include "compiler/numpy/reductions.h"
#include "compiler/onnx/names.h"
#include "compiler/onnx/operators/classical.h"

namespace kiln::onnx {
namespace {

constexpr int64_t kMaxLeafWeights = int64_t{1} << 28;

/// How a feature compares with a threshold. A node's test is the set of those that take its true branch.
constexpr int kBelow = 1, kEqual = 2, kAbove = 4, kMissing = 8;

constexpr std::pair<std::string_view, int> kNodeTests[] = {{"LEAF", 0},
                                                           {"BRANCH_LEQ", kBelow | kEqual},
                                                           {"BRANCH_LT", kBelow},
                                                           {"BRANCH_GTE", kAbove | kEqual},
                                                           {"BRANCH_GT", kAbove},
                                                           {"BRANCH_EQ", kEqual},
                                                           {"BRANCH_NEQ", kBelow | kAbove | kMissing}};

/// How the weights that an example reaches become its score.
struct Aggregate {
  ir::Combiner combiner;
  double identity;
  double (*combine)(double, double);
};

constexpr Aggregate kSumOfLeaves{ir::Combiner::Sum, 0, [](double x, double y) { return x + y; }};
constexpr Aggregate kLargestLeaf{ir::Combiner::Max, -HUGE_VAL,
                                 [](double x, double y) { return std::max(x, y); }};
constexpr Aggregate kSmallestLeaf{ir::Combiner::Min, HUGE_VAL,
                                  [](double x, double y) { return std::min(x, y); }};

/// A list that may be given as a tensor, to be more precise.
Numbers preciseNumbers(Call& n, const std::string& name) {
  return n.has(name + "_as_tensor") ? numbersOf(n.tensor(name + "_as_tensor")) : n.numbers(name);
}

/// All the trees' nodes, as tables. A leaf leads to itself, so every example can take as many steps down
/// every tree as the deepest one needs.
class Forest {
 public:
  explicit Forest(Call& n)
      : n_(n), features_(n.integers("nodes_featureids")), thresholds_(preciseNumbers(n, "nodes_values")) {
    n.ignore({"nodes_hitrates", "nodes_hitrates_as_tensor"});
    const Integers trees = n.integers("nodes_treeids"), ids = n.integers("nodes_nodeids");
    const Integers ifFalse = n.integers("nodes_falsenodeids"), ifTrue = n.integers("nodes_truenodeids");
    const std::vector<std::string> modes = n.texts("nodes_modes");
    Integers missingIsTrue = n.integers("nodes_missing_value_tracks_true");
    missingIsTrue.resize(ids.size());
    requireEqualLengths({trees.size(), ids.size(), ifFalse.size(), ifTrue.size(), modes.size(),
                         features_.size(), thresholds_.size()});
    for (size_t i = 0; i < ids.size(); ++i) {
      if (!places_.emplace(std::pair(trees[i], ids[i]), i).second)
        throw n.b.error("tree {} has two nodes numbered {}", trees[i], ids[i]);
      if (i == 0 || trees[i] != trees[i - 1]) roots_.push_back(i);
    }
    for (size_t i = 0; i < ids.size(); ++i) {
      const auto* test = std::ranges::find(kNodeTests, modes[i], &std::pair<std::string_view, int>::first);
      if (test == std::end(kNodeTests))
        throw n.b.error("Kiln has no tree node of the mode {}", printable(modes[i]));
      const bool isLeaf = test->second == 0;
      tests_.push_back(isLeaf || missingIsTrue[i] == 0 ? test->second : test->second | kMissing);
      if (isLeaf) features_[i] = 0;
      for (const int64_t child : {ifFalse[i], ifTrue[i]})
        children_.push_back(isLeaf ? i : placeOf(trees[i], child));
    }
  }

  /// The weights of the leaves that the examples reach: [example, tree, column]. `role` starts their names.
  Tensor leafWeights(const std::string& role, int64_t columns, bool hasOneColumn,
                     const Aggregate& aggregate = kSumOfLeaves) const {
    const Integers trees = n_.integers(role + "_treeids"), ids = n_.integers(role + "_nodeids"),
                   targets = n_.integers(role + "_ids");
    const Numbers weights = preciseNumbers(n_, role + "_weights");
    requireEqualLengths({trees.size(), ids.size(), targets.size(), weights.size()});
    if (columns < 1 || columns > kMaxLeafWeights / std::ssize(tests_))
      throw n_.b.error("these trees cannot have {} targets", columns);
    Numbers table(tests_.size() * columns, aggregate.identity);
    for (size_t i = 0; i < ids.size(); ++i) {
      const int64_t column = hasOneColumn ? 0 : targets[i];
      if (column < 0 || column >= columns)
        throw n_.b.error("a leaf has a weight for target {}, of {}", column, columns);
      double& weight = table[placeOf(trees[i], ids[i]) * columns + column];
      weight = aggregate.combine(weight, weights[i]);
    }
    const Tensor x = examplesOf(n_);
    return n_.table(table, x.dtype()).reshaped({-1, columns}).at(leavesOf(x));
  }

 private:
  void requireEqualLengths(std::initializer_list<size_t> lengths) const {
    if (std::min(lengths) != std::max(lengths) || std::min(lengths) == 0)
      throw n_.b.error("the lists that describe these trees are empty, or differ in length");
  }

  int64_t placeOf(int64_t tree, int64_t id) const {
    const auto found = places_.find({tree, id});
    if (found == places_.end()) throw n_.b.error("tree {} has no node {}", tree, id);
    return found->second;
  }

  int64_t depth() const {
    int64_t levels = 0, visits = 0;
    for (std::set<int64_t> level(roots_.begin(), roots_.end());; ++levels) {
      std::set<int64_t> next;
      for (const int64_t node : level)
        if (tests_[node] != 0) next.insert({children_[2 * node], children_[2 * node + 1]});
      if (next.empty()) return levels;
      // Converters let branches share a subtree, so a node may be met on several levels.
      constexpr int64_t kMaxVisitsPerNode = 256;
      if ((visits += std::ssize(next)) > kMaxVisitsPerNode * std::ssize(tests_) ||
          levels >= std::ssize(tests_))
        throw n_.b.error("the nodes of a tree form a cycle");
      level = std::move(next);
    }
  }

  Array leavesOf(const Tensor& x) const {
    const auto [lowest, highest] = std::ranges::minmax(features_);
    if (lowest < 0) throw n_.b.error("a tree tests the feature {}", lowest);
    n_.b.require(x.extent(1) - 1 - highest, "a tree tests the feature {}, but there are only {}",
                 {highest, x.extent(1)});
    // A gather reads zero out of range, so these bounds are safe even if the tables are overwritten.
    const numpy::Bounds anyNode{0, std::ssize(tests_) - 1};
    const Tensor features = n_.table(features_, DType::I32), thresholds = n_.table(thresholds_, x.dtype());
    const Tensor tests = n_.table(tests_, DType::I32),
                 children = n_.table(children_, DType::I32).reshaped({-1, 2});
    const auto step = [&](const Array&, const Arrays& nodes, const Arrays&) {
      const Array node = nodes[0].withBounds(anyNode);
      const Tensor value =
          n_(takeAlongAxis(n_.b, x, features.at(node).withBounds(numpy::Bounds{0, highest}), 1));
      const Tensor threshold = thresholds.at(node);
      const Tensor outcome =
          where(value < threshold, kBelow,
                where(value > threshold, kAbove, where(equal(value, threshold), kEqual, kMissing)));
      const Tensor branch = notEqual(tests.at(node) & outcome, 0).as(DType::I64);
      return numpy::Scanned{{n_(read(n_.b, children, {node, branch})).as(DType::I64)}};
    };
    const Array starts = full(n_.b, {x.extent(0), std::ssize(roots_)}, n_.table(roots_));
    return scan(n_.b, depth(), {starts}, {}, step).carries[0].withBounds(anyNode);
  }

  Call& n_;
  std::map<std::pair<int64_t, int64_t>, int64_t> places_;  // By tree and number.
  Integers roots_;
  Integers features_;
  Numbers thresholds_;
  Integers tests_;
  Integers children_;  // The false and the true one of each node.
};

Tensor withBaseValues(Call& n, const Tensor& scores) {
  const Numbers base = preciseNumbers(n, "base_values");
  return base.empty() ? scores : (scores + n.table(base, scores.dtype())).fitted(scores.shape());
}

Results treeRegressorOp(Call& n) {
  const std::string kind = n.choice("aggregate_function", {"SUM", "AVERAGE", "MAX", "MIN"});
  const Aggregate& aggregate = kind == "MAX" ? kLargestLeaf : kind == "MIN" ? kSmallestLeaf : kSumOfLeaves;
  const Tensor weights = Forest(n).leafWeights("target", n.integer("n_targets"), false, aggregate);
  Tensor scores = n(Array(n.b.reduce(weights.value(), aggregate.combiner, {1})));
  if (kind == "AVERAGE") scores = scores / weights.extent(1);
  // A target for which none of the leaves has a weight scores 0.
  if (aggregate.identity != 0) scores = where(equal(scores, aggregate.identity), 0, scores);
  return postTransformed(n, withBaseValues(n, scores));
}

/// With two classes, the leaves may score only the second: as a probability if no weight is negative.
Results treeClassifierOp(Call& n) {
  const Tensor labels = labelsOf(n, "classlabels_int64s");
  const Integers classes = n.integers("class_ids");
  const bool isBinary =
      labels.extent(0) == 2 && std::ranges::adjacent_find(classes, std::not_equal_to()) == classes.end();
  const Tensor weights =
      Forest(n).leafWeights("class", isBinary ? 1 : labels.extent(0).constantTerm(), isBinary);
  const bool isProbability = std::ranges::min(preciseNumbers(n, "class_weights")) >= 0 &&
                             (!n.has("post_transform") || n.text("post_transform") == "NONE");
  return classify(n, labels, withBaseValues(n, n(sum(n.b, weights, {1}))), isProbability ? 1 : 0);
}

}  // namespace

Operators treeOperators() {
  return {{"ai.onnx.ml.TreeEnsembleClassifier", treeClassifierOp},
          {"ai.onnx.ml.TreeEnsembleRegressor", treeRegressorOp}};
}

}  // namespace kiln::onnx
