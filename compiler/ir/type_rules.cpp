#include "compiler/ir/type_rules.h"

#include <algorithm>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/signature.h"
#include "compiler/support/diagnostic.h"

namespace kiln::ir {
namespace {

bool inDomain(DType dtype, Domain domain) {
  switch (domain) {
    case Domain::Numbers: return dtype != DType::Bool;
    case Domain::Floats: return isFloat(dtype);
    case Domain::Bits: return !isFloat(dtype);
    case Domain::Any: break;
  }
  return true;
}

bool isScalar(const Value* value, DType dtype) { return value && value->type == Type{dtype, {}}; }

bool increaseWithin(const Axes& axes, int rank) {
  return std::adjacent_find(axes.begin(), axes.end(), std::greater_equal<>()) == axes.end() &&
         (axes.empty() || (axes.front() >= 0 && axes.back() < rank));
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

std::vector<Type> typesOf(Values::const_iterator begin, Values::const_iterator end) {
  std::vector<Type> types;
  std::transform(begin, end, std::back_inserter(types), [](const Value* value) { return value->type; });
  return types;
}

class Rule {
 public:
  explicit Rule(const Node& node) : node_(node) {}

  std::vector<Type> apply() const {
    const OpInfo& info = infoOf(node_.op);
    expect(info.arity == kVariadic ? !node_.operands.empty() || node_.op == Op::Call
                                   : node_.operands.size() == info.arity,
           "arity");
    for (const Value* operand : node_.operands)
      expect(
          operand && inDomain(operand->dtype(), info.domain) &&
              (!isHalf(operand->dtype()) || node_.op == Op::Matmul || takesHalves(node_.op, node_.attribute)),
          "dtype");
    if (info.axes == AxisRule::Matrices) return matrices();
    if (info.kind == OpKind::Elementwise) return {elementwise()};
    if (info.kind == OpKind::Identity) return {type(0)};
    switch (node_.op) {
      case Op::Vjp: return vjp();
      case Op::Fft:
      case Op::Rfft:
      case Op::RfftAdjoint: return transformed();
      case Op::If: return branch();
      case Op::Call: return call();
      case Op::Loop: return loop();
      case Op::Tile: return tile();
      case Op::Check: checkDetails(); return {};
      case Op::CountSteps: expect(isScalar(node_.operand(0), DType::I64), "steps"); return {};
      case Op::Require: return {};
      default: return {single()};
    }
  }

 private:
  void expect(bool holds, std::string_view what) const {
    if (holds) return;
    std::string operands;
    for (const Value* operand : node_.operands) operands += " " + (operand ? operand->type.str() : "null");
    throw InternalError("`{}` from {} breaks its rule ({}); its operands are{}", infoOf(node_.op).name,
                        node_.origin.span.place(), what, operands);
  }

  const Type& type(int operand) const { return node_.operands.at(operand)->type; }
  Type withShape(Shape shape) const { return {type(0).dtype, std::move(shape)}; }

  Type single() const {
    switch (node_.op) {
      case Op::Constant: return node_.get<Literal>().type();
      case Op::SizeValue:
      case Op::SnapshotDistance: return {DType::I64, {}};
      case Op::Iota:
        expectAxes({node_.get<IotaAxis>().axis}, node_.get<IotaAxis>().shape.size());
        return {DType::I64, node_.get<IotaAxis>().shape};
      case Op::Undefined: return {node_.get<DType>(), {}};
      case Op::Broadcast: return broadcast();
      case Op::Transpose: return transpose();
      case Op::Reshape: return withShape(node_.get<Shape>());
      case Op::Slice: return windowed(node_.get<Window>());
      case Op::Concat: return concat();
      case Op::Update: expect(type(1) == windowed(node_.get<WindowWrite>().window), "part"); return type(0);
      case Op::Gather: return gathered(1);
      case Op::Scatter: expect(type(1) == gathered(2), "parts"); return type(0);
      case Op::Reduce: return reduced(node_.get<Reduction>().axes);
      case Op::Norm:
      case Op::LogSumExp: return reduced(node_.get<Axes>());
      case Op::Direction:
      case Op::Softmax:
      case Op::LogSoftmax: expectAxes(node_.get<Axes>(), type(0).rank()); return type(0);
      case Op::Cumulative: expectAxes({node_.get<Accumulation>().axis}, type(0).rank()); return type(0);
      case Op::Argsort: expect(type(0).rank() > 0, "rank"); return {DType::I64, type(0).shape};
      case Op::Sort: expect(type(0).rank() > 0, "rank"); return type(0);
      case Op::ArgTopK: return selected();
      case Op::Twiddles: return node_.get<TwiddleTable>().type;
      case Op::Conv:
      case Op::ConvInputGradient:
      case Op::ConvFilterGradient: return convolution();
      case Op::WindowArgmax: return {DType::I64, joined(leadingPair(0), node_.get<Convolution>().output())};
      case Op::WindowMax: return {type(0).dtype, joined(leadingPair(0), node_.get<Convolution>().output())};
      case Op::Jvp: expect(type(1) == type(2), "tangent"); return type(0);
      default: throw InternalError("`{}` has no type rule", infoOf(node_.op).name);
    }
  }

  void expectAxes(const Axes& axes, int rank) const { expect(increaseWithin(axes, rank), "axes"); }

  Type elementwise() const {
    Type result = node_.operands.back()->type;
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      const bool isCondition = node_.op == Op::Select && i == 0;
      expect(type(i).shape == result.shape, "equal shapes");
      expect(type(i).dtype == (isCondition ? DType::Bool : result.dtype), "equal dtypes");
    }
    if (node_.op == Op::Cast) result.dtype = node_.get<DType>();
    if (isComparison(node_.op)) result.dtype = DType::Bool;
    return result;
  }

  Type broadcast() const {
    const auto& [shape, axes] = node_.get<Broadcasting>();
    expectAxes(axes, shape.size());
    expect(sizesAt(shape, axes) == type(0).shape, "kept sizes");
    return withShape(shape);
  }

  Type transpose() const {
    const auto& axes = node_.get<Axes>();
    expect(axes.size() == type(0).rank() && otherAxes(axes, axes.size()).empty(), "a permutation");
    return withShape(sizesAt(type(0).shape, axes));
  }

  Type windowed(const Window& window) const {
    const size_t rank = type(0).rank();
    expect(window.starts.size() == rank && window.steps.size() == rank && window.shape.size() == rank,
           "rank");
    return withShape(window.shape);
  }

  Type concat() const {
    const int axis = node_.get<Along>().axis;
    expectAxes({axis}, type(0).rank());
    Type result = type(0);
    Size length;
    for (const Value* part : node_.operands) {
      expect(part->rank() == result.rank(), "rank");
      length += result.shape[axis] = part->shape()[axis];
      expect(part->type == result, "the other sizes");
    }
    result.shape[axis] = length;
    return result;
  }

  Type gathered(int firstIndex) const {
    const int indexCount = node_.operands.size() - firstIndex;
    expect(indexCount >= 1 && indexCount <= type(0).rank(), "the number of indices");
    const Type indices{DType::I64, type(firstIndex).shape};
    for (int i = 0; i < indexCount; ++i) expect(type(firstIndex + i) == indices, "indices");
    return withShape(joined(indices.shape, sizesAt(type(0).shape, axisRange(indexCount, type(0).rank()))));
  }

  Type reduced(const Axes& axes) const {
    expectAxes(axes, type(0).rank());
    return withShape(sizesAt(type(0).shape, otherAxes(axes, type(0).rank())));
  }

  Type selected() const {
    expect(type(0).rank() > 0, "rank");
    Type places{DType::I64, type(0).shape};
    places.shape.back() = node_.get<Selection>().count;
    return places;
  }

  std::vector<Type> transformed() const {
    const auto& form = node_.get<Transform>();
    expectAxes({form.axis}, type(0).rank());
    Type signal = type(0), spectrum = type(0);
    signal.shape[form.axis] = form.length;
    spectrum.shape[form.axis] = node_.op == Op::Fft ? form.length : form.bins();
    const size_t parts = node_.op == Op::Rfft ? 1 : 2;
    expect(node_.operands.size() == parts || node_.operands.size() == parts + 1, "arity");
    for (size_t i = 0; i < parts; ++i) expect(type(i) == (parts == 1 ? signal : spectrum), "length");
    return node_.op == Op::RfftAdjoint ? std::vector{signal} : std::vector{spectrum, spectrum};
  }

  std::vector<Type> matrices() const {
    const std::optional<MatrixSizes> sizes = MatrixSizes::of(node_);
    expect(sizes.has_value(), "its signature");
    const auto isAlike = [&](const Value* operand) { return operand->dtype() == type(0).dtype; };
    const std::optional<DType> dtype =
        node_.op == Op::Matmul ? productDType(type(0).dtype, type(1).dtype) : type(0).dtype;
    expect(node_.op == Op::Matmul ? dtype.has_value() : std::ranges::all_of(node_.operands, isAlike),
           "dtype");
    std::vector<Type> types;
    for (const auto& [axes, isIndex] : Signature::of(node_.op).results)
      types.push_back({isIndex ? DType::I64 : *dtype, sizes->shapeOf(axes)});
    return types;
  }

  Shape leadingPair(int operand) const {
    expect(type(operand).rank() == 2 + node_.get<Convolution>().input.size(), "rank");
    return sizesAt(type(operand).shape, {0, 1});
  }

  Type convolution() const {
    const auto& form = node_.get<Convolution>();
    const Shape first = leadingPair(0);
    const Shape second = leadingPair(1);
    const bool hasFilter = node_.op != Op::ConvFilterGradient;
    const Size& outChannels = hasFilter ? second[0] : second[1];
    const Size inChannels = node_.op == Op::ConvInputGradient ? second[1] * form.groups : first[1];
    const Size groupChannels = hasFilter ? second[1] : floorDiv(inChannels, form.groups);

    Type x = withShape(joined({first[0], inChannels}, form.input));
    Type y = withShape(joined({first[0], outChannels}, form.output()));
    Type filter = withShape(joined({outChannels, groupChannels}, form.kernel));
    expect(type(0) == (node_.op == Op::ConvInputGradient ? y : x) && type(1) == (hasFilter ? filter : y),
           "sizes");
    if (node_.op == Op::Conv) return y;
    return hasFilter ? x : filter;
  }

  std::vector<Type> vjp() const {
    expect(node_.operands.size() > 2 && type(0) == type(1), "cotangent");
    std::vector<Type> types = typesOf(node_.operands.begin() + 2, node_.operands.end());
    for (Type& gradient : types) gradient.dtype = computedIn(gradient.dtype);
    return types;
  }

  void checkDetails() const {
    expect(isScalar(node_.operand(0), DType::Bool), "condition");
    expect(node_.get<Message>().pieces.size() == node_.operands.size(), "pieces");
    for (size_t i = 1; i < node_.operands.size(); ++i)
      expect(isScalar(node_.operand(i), DType::I64), "details");
  }

  std::vector<Type> branch() const {
    expect(isScalar(node_.operand(0), DType::Bool) && node_.regions.size() == 2, "condition");
    const Values& then = node_.regions[0]->results;
    const Values& otherwise = node_.regions[1]->results;
    std::vector<Type> types = typesOf(then.begin(), then.end());
    expect(types == typesOf(otherwise.begin(), otherwise.end()), "equal results");
    return types;
  }

  std::vector<Type> call() const {
    const Call call = Call::of(node_);
    const auto typesIn = [](const Values& values) { return typesOf(values.begin(), values.end()); };
    expect(call.body->parameters.empty() && (call.rule || call.arguments.empty()), "arguments");
    const auto maps = [&](const Region* region, const Values& from, const Values& to) {
      return !region ||
             (typesIn(region->parameters) == typesIn(from) && typesIn(region->results) == typesIn(to));
    };
    const Values& results = call.body->results;
    expect(maps(call.rule, call.transpose ? call.arguments : results + call.arguments, results) &&
               maps(call.transpose, results, call.arguments),
           "the rule's signature");
    return typesIn(results);
  }

  std::vector<Type> carried(const std::vector<Carry>& carries) const {
    std::vector<Type> types;
    for (const Carry& carry : carries) {
      const Type& type = types.emplace_back(carry.initial->type);
      expect(carry.next && carry.current->type == type && carry.next->type == type, "a carry keeps its type");
    }
    return types;
  }

  std::vector<Type> loop() const {
    const Loop loop = Loop::of(node_);
    expect(isScalar(loop.count, DType::I64) && isScalar(loop.proceed, DType::Bool), "count and proceed");
    for (const auto& [whole, element] : loop.sequences) {
      expect(whole->rank() > 0 &&
                 whole->type == Type{element->dtype(), withLeading(whole->shape()[0], element->shape())},
             "sequences");
    }
    std::vector<Type> types = carried(loop.carries);
    types.insert(types.begin(), loop.count->type);
    for (const Output& output : loop.outputs) {
      types.push_back({output.part->dtype(), withLeading(loop.capacity, output.part->shape())});
    }
    return types;
  }

  std::vector<Type> tile() const {
    const Tile tile = Tile::of(node_);
    const TileForm& form = tile.form;
    expect(isScalar(tile.begin, DType::I64) && isScalar(tile.end, DType::I64), "begin and end");
    expect(form.outputAxes.size() == tile.outputs.size() && (!form.parallel || tile.carries.empty()), "form");
    expect(isScalar(tile.nextEnd, DType::I64) && (!tile.mayStop() || (!form.parallel && !form.reverse)),
           "next end");
    std::vector<Type> types = carried(tile.carries);
    types.insert(types.begin(), tile.end->type);
    for (size_t i = 0; i < tile.outputs.size(); ++i) {
      Shape& shape = types.emplace_back(tile.outputs[i].part->type).shape;
      if (const auto axis = form.outputAxes[i]) {
        expect(
            *axis < shape.size() && (shape[*axis] == tile.length() || (shape[*axis] == 1 && form.size == 1)),
            "a joined part has the tile's length");
        shape[*axis] = form.extent;
      } else {
        shape = withLeading(ceilDiv(form.extent, form.size), shape);
      }
    }
    return types;
  }

  const Node& node_;
};

}  // namespace

bool takesHalves(Op op, const Attribute& attribute) {
  if (op == Op::Update) return std::get<WindowWrite>(attribute).write == Write::Set;
  if (op == Op::Scatter) return std::get<Write>(attribute) == Write::Set;
  const OpKind kind = kindOf(op);
  return infoOf(op).isLinear ||
         (kind != OpKind::Elementwise && kind != OpKind::Structured && kind != OpKind::Composite);
}

std::optional<DType> productDType(DType left, DType right) {
  const auto isNarrow = [](DType dtype) { return isHalf(dtype) || isByte(dtype); };
  if (isByte(left) && isByte(right)) return DType::I32;
  if ((left == DType::F32 && isNarrow(right)) || (isNarrow(left) && right == DType::F32)) return DType::F32;
  return left == right && !isHalf(left) ? std::optional(left) : std::nullopt;
}

bool readsNarrow(const Node& product) {
  const DType dtype = product.result()->dtype();
  return product.operand(0)->dtype() != dtype || product.operand(1)->dtype() != dtype;
}

std::vector<Type> resultTypes(const Node& node) { return Rule(node).apply(); }

}  // namespace kiln::ir
