#include "compiler/ir/axis_rules.h"

#include <algorithm>
#include <cctype>

#include "compiler/ir/signature.h"

namespace kiln::ir {
namespace {

constexpr int kAbsent = Index::kAbsent;

int positionOf(int axis, const Axes& axes) {
  const auto found = std::ranges::find(axes, axis);
  return found == axes.end() ? kAbsent : static_cast<int>(found - axes.begin());
}

/// The axis of `from` that a reshape leaves as `axis` of `to`.
int axisBeforeReshape(const Shape& from, const Shape& to, int axis) {
  const Size outer = elementCount(sizesAt(to, axisRange(0, axis)));
  for (int i = 0; i < from.size(); ++i)
    if (from[i] == to[axis] && elementCount(sizesAt(from, axisRange(0, i))) == outer) return i;
  return kAbsent;
}

/// Whether each element of `index` is its own position along `axis`.
bool countsAlong(const Value* index, int axis) {
  const Node* node = index->producer;
  if (!node || node->op == Op::Iota) return node && node->get<IotaAxis>().axis == axis;
  int source = kAbsent;
  if (node->op == Op::Broadcast) source = positionOf(axis, node->get<Broadcasting>().axes);
  if (node->op == Op::Slice && spans(node->get<Window>(), node->operand(0)->shape(), axis)) source = axis;
  if (node->op == Op::Reshape) source = axisBeforeReshape(node->operand(0)->shape(), index->shape(), axis);
  return source != kAbsent && countsAlong(node->operand(0), source);
}

class IndexFinder {
 public:
  explicit IndexFinder(const Node& node) : node_(node) {}

  std::vector<Index> find() && {
    switch (infoOf(node_.op).axes) {
      case AxisRule::Opaque: break;
      case AxisRule::Pointwise: pointwise(node_.result()->rank()); break;
      case AxisRule::OtherAxes: otherThanWorking(); break;
      case AxisRule::Window: window(); break;
      case AxisRule::Broadcast:
        for (const int axis : resultAxes()) add({positionOf(axis, node_.get<Broadcasting>().axes)}, axis);
        break;
      case AxisRule::Transpose:
        for (const int axis : resultAxes()) add({node_.get<Axes>()[axis]}, axis);
        break;
      case AxisRule::Reshape: reshape(); break;
      case AxisRule::Gather: indexing(node_.result(), 1); break;
      case AxisRule::Scatter: indexing(node_.operand(1), 2); break;
      case AxisRule::Reduction: reduction(); break;
      case AxisRule::Matrices: matrices(); break;
      case AxisRule::Images: images(); break;
    }
    return std::move(indices_);
  }

 private:
  Axes resultAxes() const { return axisRange(0, node_.result()->rank()); }

  Index& add(std::vector<int> operands, int result) {
    const auto first = std::ranges::find_if(operands, [](int axis) { return axis != kAbsent; });
    Size extent = result != kAbsent ? node_.result()->shape()[result]
                                    : node_.operand(first - operands.begin())->shape()[*first];
    return indices_.emplace_back(Index{std::move(extent), std::move(operands), result});
  }

  void addInAllOperands(int axis, int result) { add(std::vector(node_.operands.size(), axis), result); }

  void pointwise(int rank) {
    for (int axis = 0; axis < rank; ++axis) addInAllOperands(axis, axis);
  }

  void otherThanWorking() {
    const int rank = node_.operand(0)->rank();
    const Axes others = otherAxes(workingAxes(node_), rank);
    for (const int axis : others)
      addInAllOperands(axis, node_.result()->rank() < rank ? positionOf(axis, others) : axis);
  }

  void window() {
    const Window& window = node_.op == Op::Slice ? node_.get<Window>() : node_.get<WindowWrite>().window;
    for (const int axis : resultAxes())
      if (spans(window, node_.operand(0)->shape(), axis)) addInAllOperands(axis, axis);
  }

  void reshape() {
    for (const int axis : resultAxes()) {
      const int source = axisBeforeReshape(node_.operand(0)->shape(), node_.result()->shape(), axis);
      if (source != kAbsent) add({source}, axis);
    }
  }

  void reduction() {
    const auto& [combiner, axes] = node_.get<Reduction>();
    const int rank = node_.operand(0)->rank();
    for (int axis = 0; axis < rank; ++axis)
      add({axis}, positionOf(axis, otherAxes(axes, rank))).combiner = combiner;
  }

  void matrices() {
    const Signature& signature = Signature::of(node_.op);
    const int batchRank = node_.operand(0)->rank() - 2;
    pointwise(batchRank);
    const auto axisOf = [&](char letter, std::string_view axes) {
      return axes.find(letter) == axes.npos ? kAbsent : batchRank + static_cast<int>(axes.find(letter));
    };
    std::string letters(signature.results.front().axes);
    for (const std::string_view axes : signature.operands) letters += axes;
    for (size_t place = 0; place < letters.size(); ++place) {
      const char letter = letters[place];
      if (std::isupper(letter) == 0 || letters.find(letter) < place) continue;
      std::vector<int> operands(node_.operands.size());
      for (size_t i = 0; i < operands.size(); ++i) operands[i] = axisOf(letter, signature.axesOf(i));
      add(std::move(operands), axisOf(letter, signature.results.front().axes));
    }
  }

  void images() {
    if (node_.op == Op::WindowArgmax || node_.op == Op::WindowMax) return pointwise(2);
    node_.op == Op::ConvFilterGradient ? add({0, 0}, kAbsent) : add({0, kAbsent}, 0);
  }

  /// `parts` is what a `Gather` gives or a `Scatter` takes.
  void indexing(const Value* parts, int firstIndex) {
    const int indexCount = node_.operands.size() - firstIndex;
    const int indexRank = node_.operand(firstIndex)->rank();
    for (int axis = 0; axis < parts->rank(); ++axis) {
      std::vector<int> operands(node_.operands.size(), axis < indexRank ? axis : kAbsent);
      int inTable = axis < indexRank ? kAbsent : axis - indexRank + indexCount;
      int positions = kAbsent;
      for (int i = 0; i < indexCount && inTable == kAbsent; ++i) {
        if (node_.operand(0)->shape()[i] != parts->shape()[axis]) continue;
        if (!countsAlong(node_.operand(firstIndex + i), axis)) continue;
        inTable = i;
        positions = firstIndex + i;
      }
      operands[0] = inTable;
      if (node_.op == Op::Gather) {
        add(std::move(operands), axis).positions = positions;
      } else if (inTable != kAbsent || node_.get<Write>() == Write::Add) {
        operands[1] = axis;
        Index& index = add(std::move(operands), inTable);
        index.addsToFirstOperand = index.isReduced();
        index.positions = positions;
      }
    }
  }

  const Node& node_;
  std::vector<Index> indices_;
};

}  // namespace

std::vector<Index> indicesOf(const Node& node) { return IndexFinder(node).find(); }

Axes workingAxes(const Node& node) {
  if (const auto* along = std::get_if<Along>(&node.attribute)) return {along->axis};
  if (const auto* accumulation = std::get_if<Accumulation>(&node.attribute)) return {accumulation->axis};
  if (const auto* reduction = std::get_if<Reduction>(&node.attribute)) return reduction->axes;
  if (const auto* transform = std::get_if<Transform>(&node.attribute)) return {transform->axis};
  const bool ordersRows = node.op == Op::Argsort || node.op == Op::Sort || node.op == Op::ArgTopK;
  return ordersRows ? Axes{node.operand(0)->rank() - 1} : node.get<Axes>();
}

}  // namespace kiln::ir
