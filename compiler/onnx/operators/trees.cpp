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

/// The trees as `TreeEnsembleRegressor` lists them: a row for each node, and one for each weight of a leaf.
struct TreeLists {
  Integers trees, ids, features, ifFalse, ifTrue, missingIsTrue;
  Numbers thresholds;
  std::vector<std::string> modes;
  Integers leafTrees, leafIds, targets;
  Numbers weights;
  Integers roots = {};  // Their rows, unless they are the first of each tree.
};

/// `role` starts the names of the leaves' attributes.
TreeLists listsOf(Call& n, const std::string& role) {
  n.ignore({"nodes_hitrates", "nodes_hitrates_as_tensor"});
  return {n.integers("nodes_treeids"),       n.integers("nodes_nodeids"),
          n.integers("nodes_featureids"),    n.integers("nodes_falsenodeids"),
          n.integers("nodes_truenodeids"),   n.integers("nodes_missing_value_tracks_true"),
          preciseNumbers(n, "nodes_values"), n.texts("nodes_modes"),
          n.integers(role + "_treeids"),     n.integers(role + "_nodeids"),
          n.integers(role + "_ids"),         preciseNumbers(n, role + "_weights")};
}

void requireEqualLengths(Call& n, std::initializer_list<size_t> lengths) {
  if (std::min(lengths) != std::max(lengths) || std::min(lengths) == 0)
    throw n.b.error("the lists that describe these trees are empty, or differ in length");
}

/// All the trees' nodes, as tables. A leaf leads to itself, so every example can take as many steps down
/// every tree as the deepest one needs.
class Forest {
 public:
  Forest(Call& n, TreeLists lists) : n_(n), lists_(std::move(lists)), roots_(lists_.roots) {
    const Integers &trees = lists_.trees, &ids = lists_.ids;
    lists_.missingIsTrue.resize(ids.size());
    requireEqualLengths(n, {trees.size(), ids.size(), lists_.ifFalse.size(), lists_.ifTrue.size(),
                            lists_.modes.size(), lists_.features.size(), lists_.thresholds.size()});
    for (size_t i = 0; i < ids.size(); ++i) {
      if (!places_.emplace(std::pair(trees[i], ids[i]), i).second)
        throw n.b.error("tree {} has two nodes numbered {}", trees[i], ids[i]);
      if (lists_.roots.empty() && (i == 0 || trees[i] != trees[i - 1])) roots_.push_back(i);
    }
    for (size_t i = 0; i < ids.size(); ++i) {
      const auto* test =
          std::ranges::find(kNodeTests, lists_.modes[i], &std::pair<std::string_view, int>::first);
      if (test == std::end(kNodeTests))
        throw n.b.error("Kiln has no tree node of the mode {}", printable(lists_.modes[i]));
      const bool isLeaf = test->second == 0;
      tests_.push_back(isLeaf || lists_.missingIsTrue[i] == 0 ? test->second : test->second | kMissing);
      if (isLeaf) lists_.features[i] = 0;
      for (const int64_t child : {lists_.ifFalse[i], lists_.ifTrue[i]})
        children_.push_back(isLeaf ? i : placeOf(trees[i], child));
    }
  }

  /// The weights of the leaves that the examples reach: [example, tree, column].
  Tensor leafWeights(int64_t columns, bool hasOneColumn, const Aggregate& aggregate = kSumOfLeaves) const {
    const Integers &trees = lists_.leafTrees, &ids = lists_.leafIds, &targets = lists_.targets;
    const Numbers& weights = lists_.weights;
    requireEqualLengths(n_, {trees.size(), ids.size(), targets.size(), weights.size()});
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
    const auto [lowest, highest] = std::ranges::minmax(lists_.features);
    if (lowest < 0) throw n_.b.error("a tree tests the feature {}", lowest);
    n_.b.require(x.extent(1) - 1 - highest, "a tree tests the feature {}, but there are only {}",
                 {highest, x.extent(1)});
    // A gather reads zero out of range, so these bounds are safe even if the tables are overwritten.
    const numpy::Bounds anyNode{0, std::ssize(tests_) - 1};
    const Tensor features = n_.table(lists_.features, DType::I32),
                 thresholds = n_.table(lists_.thresholds, x.dtype());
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
  TreeLists lists_;
  std::map<std::pair<int64_t, int64_t>, int64_t> places_;  // By tree and number.
  Integers roots_;
  Integers tests_;
  Integers children_;  // The false and the true one of each node.
};

Tensor withBaseValues(Call& n, const Tensor& scores) {
  const Numbers base = preciseNumbers(n, "base_values");
  return base.empty() ? scores : (scores + n.table(base, scores.dtype())).fitted(scores.shape());
}

Tensor regressed(Call& n, TreeLists lists, std::string_view kind) {
  const Aggregate& aggregate = kind == "MAX" ? kLargestLeaf : kind == "MIN" ? kSmallestLeaf : kSumOfLeaves;
  const Tensor weights = Forest(n, std::move(lists)).leafWeights(n.integer("n_targets"), false, aggregate);
  Tensor scores = n(Array(n.b.reduce(weights.value(), aggregate.combiner, {1})));
  if (kind == "AVERAGE") scores = scores / weights.extent(1);
  // A target for which none of the leaves has a weight scores 0.
  return aggregate.identity == 0 ? scores : where(equal(scores, aggregate.identity), 0, scores);
}

Results treeRegressorOp(Call& n) {
  const std::string kind = n.choice("aggregate_function", {"SUM", "AVERAGE", "MAX", "MIN"});
  return postTransformed(n, withBaseValues(n, regressed(n, listsOf(n, "target"), kind)));
}

/// `TreeEnsemble` lists the branches of all trees, and the leaves apart. Here they become one tree with many
/// roots, and a test for the members of a set becomes a chain of tests for each.
TreeLists listsOfEnsemble(Call& n) {
  n.ignore({"nodes_hitrates"});
  TreeLists lists{.features = n.integers("nodes_featureids"),
                  .missingIsTrue = n.integers("nodes_missing_value_tracks_true"),
                  .thresholds = numbersOf(n.tensor("nodes_splits")),
                  .targets = n.integers("leaf_targetids"),
                  .weights = numbersOf(n.tensor("leaf_weights")),
                  .roots = n.integers("tree_roots")};
  const Numbers modes = numbersOf(n.tensor("nodes_modes"));
  const int64_t branches = std::ssize(modes), leaves = std::ssize(lists.weights);
  const auto checked = [&](int64_t row, int64_t count) {
    if (row < 0 || row >= count) throw n.b.error("these trees refer to item {} of a list of {}", row, count);
    return row;
  };
  for (const auto& [side, children] :
       {std::pair{"false", &lists.ifFalse}, std::pair{"true", &lists.ifTrue}}) {
    const Integers ids = n.integers(fmt::format("nodes_{}nodeids", side)),
                   isLeaf = n.integers(fmt::format("nodes_{}leafs", side));
    requireEqualLengths(
        n, {modes.size(), ids.size(), isLeaf.size(), lists.features.size(), lists.thresholds.size()});
    for (int64_t i = 0; i < branches; ++i)
      children->push_back(isLeaf[i] ? branches + checked(ids[i], leaves) : checked(ids[i], branches));
  }
  if (lists.roots.empty()) throw n.b.error("TreeEnsemble lacks its `tree_roots`");
  for (const int64_t root : lists.roots) checked(root, branches);
  constexpr int kEquality = 4, kMembership = 6;
  for (const double mode : modes)
    lists.modes.emplace_back(
        kNodeTests[1 + (mode == kMembership ? kEquality : checked(static_cast<int64_t>(mode), kMembership))]
            .first);
  lists.missingIsTrue.resize(branches);
  const auto addNode = [&](std::string mode, int64_t like, double threshold) {
    lists.modes.push_back(std::move(mode));
    lists.thresholds.push_back(threshold);
    for (Integers* column : {&lists.features, &lists.ifFalse, &lists.ifTrue, &lists.missingIsTrue})
      column->push_back((*column)[like]);
    return std::ssize(lists.modes) - 1;
  };
  for (int64_t i = 0; i < leaves; ++i) lists.leafIds.push_back(addNode("LEAF", 0, 0));
  const Numbers members = n.has("membership_values") ? numbersOf(n.tensor("membership_values")) : Numbers();
  size_t next = 0;
  for (int64_t i = 0; i < branches; ++i) {
    if (modes[i] != kMembership) continue;
    if (next >= members.size()) throw n.b.error("`membership_values` has too few sets");
    lists.thresholds[i] = members[next];
    while (++next < members.size() && !std::isnan(members[next])) {
      const int64_t added = addNode("BRANCH_EQ", i, members[next]);
      lists.ifFalse[i] = added;
    }
    ++next;
  }
  for (size_t i = 0; i < lists.modes.size(); ++i) lists.ids.push_back(i);
  lists.trees.resize(lists.ids.size());
  lists.leafTrees.resize(leaves);
  return lists;
}

Results treeEnsembleOp(Call& n) {
  const auto numbered = [&](std::string_view name, int64_t otherwise,
                            const std::vector<std::string_view>& options) {
    const int64_t number = n.integer(name, otherwise);
    if (number < 0 || number >= std::ssize(options)) throw n.b.error("`{}` cannot be {}", name, number);
    return options[number];
  };
  const Tensor scores =
      regressed(n, listsOfEnsemble(n), numbered("aggregate_function", 1, {"AVERAGE", "SUM", "MIN", "MAX"}));
  return transformed(
      scores, numbered("post_transform", 0, {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

/// With two classes, the leaves may score only the second: as a probability if no weight is negative.
Results treeClassifierOp(Call& n) {
  const Tensor labels = labelsOf(n, "classlabels_int64s");
  const Integers classes = n.integers("class_ids");
  const bool isBinary =
      labels.extent(0) == 2 && std::ranges::adjacent_find(classes, std::not_equal_to()) == classes.end();
  const Tensor weights =
      Forest(n, listsOf(n, "class")).leafWeights(isBinary ? 1 : labels.extent(0).constantTerm(), isBinary);
  const bool isProbability = std::ranges::min(preciseNumbers(n, "class_weights")) >= 0 &&
                             (!n.has("post_transform") || n.text("post_transform") == "NONE");
  return classify(n, labels, withBaseValues(n, n(sum(n.b, weights, {1}))), isProbability ? 1 : 0);
}

}  // namespace

Operators treeOperators() {
  return {{"ai.onnx.ml.TreeEnsemble", treeEnsembleOp},
          {"ai.onnx.ml.TreeEnsembleClassifier", treeClassifierOp},
          {"ai.onnx.ml.TreeEnsembleRegressor", treeRegressorOp}};
}

}  // namespace kiln::onnx
