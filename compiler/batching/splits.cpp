#include "compiler/batching/splits.h"

#include <algorithm>
#include <optional>

#include "compiler/batching/loop_splits.h"

namespace kiln::batching {
namespace {

using namespace ir;

std::optional<int> positionOf(int axis, const Axes& axes) {
  const auto found = std::find(axes.begin(), axes.end(), axis);
  return found == axes.end() ? std::nullopt : std::optional<int>(found - axes.begin());
}

/// The axis of `from` that a reshape leaves as `axis` of `to`.
std::optional<int> axisBeforeReshape(const Shape& from, const Shape& to, int axis) {
  const Size outer = elementCount(sizesAt(to, axisRange(0, axis)));
  for (int i = 0; i < from.size(); ++i)
    if (from[i] == to[axis] && elementCount(sizesAt(from, axisRange(0, i))) == outer) return i;
  return std::nullopt;
}

/// Whether each element of `index` is its own position along `axis`.
bool countsAlong(const Value* index, int axis) {
  const Node* node = index->producer;
  if (!node || node->op == Op::Iota) return node && node->get<IotaAxis>().axis == axis;
  std::optional<int> source;
  if (node->op == Op::Broadcast) source = positionOf(axis, node->get<Broadcasting>().axes);
  if (node->op == Op::Reshape) source = axisBeforeReshape(node->operand(0)->shape(), index->shape(), axis);
  return source && countsAlong(node->operand(0), *source);
}

class Splitter {
 public:
  explicit Splitter(const Node& node) : node_(node) {}

  std::vector<Split> list() && {
    switch (node_.op) {
      case Op::Gather: indexing(node_.result(), 1); break;
      case Op::Scatter: indexing(node_.operand(1), 2); break;
      case Op::Reduce: reduction(); break;
      case Op::Matmul: product(); break;
      case Op::Conv:
      case Op::ConvInputGradient: add({Sharding::rows(0), {}}, Sharding::rows(0)); break;
      case Op::ConvFilterGradient: add({Sharding::rows(0), Sharding::rows(0)}, Sharding::partial()); break;
      default:
        for (int axis = 0; axis < node_.result()->rank(); ++axis) alongResult(axis);
    }
    return std::move(splits_);
  }

 private:
  void add(std::vector<Sharding> inputs, Sharding result, int localIndex = -1) {
    const auto cut = std::find_if(inputs.begin(), inputs.end(),
                                  [](const Sharding& sharding) { return sharding.isRows(); });
    const Size& extent = result.isRows() ? node_.result()->shape()[result.axis]
                                         : node_.operand(cut - inputs.begin())->shape()[cut->axis];
    splits_.push_back({extent, std::move(inputs), std::vector(node_.results.size(), result), localIndex});
  }

  /// Every operand and result is cut along this axis.
  void alike(int axis) {
    add(std::vector(node_.operands.size(), Sharding::rows(axis)), Sharding::rows(axis));
  }

  void alongResult(int axis) {
    const Sharding result = Sharding::rows(axis);
    if (node_.op == Op::Broadcast) {
      const std::optional<int> source = positionOf(axis, node_.get<Broadcasting>().axes);
      add({source ? Sharding::rows(*source) : Sharding{}}, result);
    } else if (node_.op == Op::Transpose) {
      add({Sharding::rows(node_.get<Axes>()[axis])}, result);
    } else if (node_.op == Op::Reshape) {
      if (const auto source = axisBeforeReshape(node_.operand(0)->shape(), node_.result()->shape(), axis))
        add({Sharding::rows(*source)}, result);
    } else if (leavesAlone(axis)) {
      alike(axis);
    }
  }

  bool leavesAlone(int axis) const {
    const int rank = node_.result()->rank();
    switch (node_.op) {
      case Op::Iota: return true;
      case Op::Slice: return spans(node_.get<Window>(), node_.operand(0)->shape(), axis);
      case Op::Update: return spans(node_.get<WindowWrite>().window, node_.operand(0)->shape(), axis);
      case Op::Concat: return axis != node_.get<Along>().axis;
      case Op::Cumulative: return axis != node_.get<Accumulation>().axis;
      case Op::Argsort: return axis < rank - 1;
      case Op::Cholesky:
      case Op::SolveTriangular:
      case Op::Lu: return axis < rank - 2;
      case Op::WindowArgmax: return axis < 2;
      default: return kindOf(node_.op) == OpKind::Elementwise;
    }
  }

  void reduction() {
    const auto& [combiner, axes] = node_.get<Reduction>();
    const Axes kept = otherAxes(axes, node_.operand(0)->rank());
    for (int axis = 0; axis < node_.operand(0)->rank(); ++axis) {
      const std::optional<int> place = positionOf(axis, kept);
      add({Sharding::rows(axis)}, place ? Sharding::rows(*place) : Sharding::partial(combiner));
    }
  }

  void product() {
    const int rows = node_.result()->rank() - 2;
    const int columns = rows + 1;
    for (int axis = 0; axis < rows; ++axis) alike(axis);
    add({Sharding::rows(rows), {}}, Sharding::rows(rows));
    add({{}, Sharding::rows(columns)}, Sharding::rows(columns));
    add({Sharding::rows(columns), Sharding::rows(rows)}, Sharding::partial());
  }

  /// `parts` is what a `Gather` gives or a `Scatter` takes.
  void indexing(const Value* parts, int firstIndex) {
    const int indexCount = node_.operands.size() - firstIndex;
    const int indexRank = node_.operand(firstIndex)->rank();
    const bool gathers = node_.op == Op::Gather;
    for (int axis = 0; axis < parts->rank(); ++axis) {
      std::vector<Sharding> inputs(node_.operands.size(),
                                   axis < indexRank ? Sharding::rows(axis) : Sharding{});
      inputs[0] = axis < indexRank ? Sharding{} : Sharding::rows(axis - indexRank + indexCount);
      int localIndex = -1;
      for (int i = 0; i < indexCount && inputs[0].isReplicated(); ++i) {
        if (node_.operand(0)->shape()[i] != parts->shape()[axis]) continue;
        if (!countsAlong(node_.operand(firstIndex + i), axis)) continue;
        inputs[0] = Sharding::rows(i);
        localIndex = firstIndex + i;
      }
      if (!gathers) inputs[1] = Sharding::rows(axis);
      if (!gathers && inputs[0].isReplicated()) {
        if (node_.get<Write>() == Write::Set) continue;
        inputs[0] = Sharding::partial();
      }
      add(inputs, gathers ? Sharding::rows(axis) : inputs[0], localIndex);
    }
  }

  const Node& node_;
  std::vector<Split> splits_;
};

}  // namespace

std::vector<Split> splitsOf(const Node& node) {
  if (node.op == Op::Loop) return splitsOfLoop(node);
  if (node.results.empty() || !node.regions.empty()) return {};
  return Splitter(node).list();
}

}  // namespace kiln::batching
