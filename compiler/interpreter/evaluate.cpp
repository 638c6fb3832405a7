#include "compiler/interpreter/evaluate.h"

#include <algorithm>
#include <cmath>

#include "codegen_templates/common/checkpoint_schedule.h"
#include "compiler/interpreter/operations.h"
#include "compiler/support/diagnostic.h"

namespace kiln::interpreter {
namespace {

using ir::Literal;
using ir::Op;

Index evaluateAll(const std::vector<ir::Size>& sizes, const Symbols& symbols) {
  Index values;
  for (const ir::Size& size : sizes) values.push_back(evaluate(size, symbols));
  return values;
}

KnownWindow evaluateWindow(const ir::Window& window, const Symbols& symbols) {
  return {evaluateAll(window.starts, symbols), window.steps, evaluateAll(window.shape, symbols)};
}

/// Fills in the results of an operation that is not elementwise.
void compute(Literals& results, const ir::Node& node, const Literals& operands, const Symbols& symbols) {
  if (ir::infoOf(node.op).axes == ir::AxisRule::Matrices) return applyToMatrices(results, node, operands);
  Literal& result = results.front();
  switch (node.op) {
    case Op::Constant: result = node.get<Literal>(); return;
    case Op::SizeValue: return result.setInteger(0, evaluate(node.get<ir::Size>(), symbols));
    case Op::Iota: return fillIota(result, node.get<ir::IotaAxis>().axis);
    case Op::Undefined: return result.setFloat(0, NAN);
    case Op::Broadcast: return broadcast(result, operands[0], node.get<ir::Broadcasting>().axes);
    case Op::Transpose: return transpose(result, operands[0], node.get<ir::Axes>());
    case Op::Reshape: result = operands[0].reshaped(result.shape()); return;
    case Op::Slice: return slice(result, operands[0], evaluateWindow(node.get<ir::Window>(), symbols));
    case Op::Barrier:
    case Op::Variable:
    case Op::StopGradient:
    case Op::Transfer:
    case Op::Pack: result = operands[0]; return;
    case Op::Concat: return concat(result, operands, node.get<ir::Along>().axis);
    case Op::Update: {
      const auto& form = node.get<ir::WindowWrite>();
      result = operands[0];
      return update(result, operands[1], evaluateWindow(form.window, symbols), form.write);
    }
    case Op::Gather: return gather(result, operands[0], std::span(operands).subspan(1));
    case Op::Scatter:
      result = operands[0];
      return scatter(result, operands[1], std::span(operands).subspan(2), node.get<ir::Write>());
    case Op::Reduce: return reduce(result, operands[0], node.get<ir::Reduction>());
    case Op::Cumulative: return accumulate(result, operands[0], node.get<ir::Accumulation>());
    case Op::Argsort: return argsort(result, operands[0]);
    case Op::Sort: return sort(result, operands[0]);
    case Op::ArgTopK: return argTopK(result, operands[0], node.get<ir::Selection>());
    case Op::Fft:
    case Op::Rfft:
    case Op::RfftAdjoint: return transformLines(results, node.op, operands, node.get<ir::Transform>().axis);
    case Op::Twiddles: return;  // The transforms here do without them.
    case Op::Conv:
    case Op::ConvInputGradient:
    case Op::ConvFilterGradient: return convolve(result, node.op, operands, node.get<ir::Convolution>());
    case Op::WindowArgmax:
    case Op::WindowMax: {
      const auto& form = node.get<ir::Convolution>();
      return (node.op == Op::WindowMax ? windowMax : windowArgmax)(result, operands[0], form,
                                                                   evaluateAll(form.kernel, symbols));
    }
    case Op::LogSumExp:
    case Op::Softmax:
    case Op::LogSoftmax: return normalizeExponentials(result, node.op, operands[0], node.get<ir::Axes>());
    case Op::Norm:
    case Op::Direction: return normalizeLengths(result, node.op, operands[0], node.get<ir::Axes>());
    case Op::SnapshotDistance:
      return result.setInteger(0, kn::snapshotDistance(operands[0].integerAt(0), operands[1].integerAt(0)));
    default: throw InternalError("`{}` cannot be evaluated by itself", ir::infoOf(node.op).name);
  }
}

}  // namespace

int64_t evaluate(const ir::Size& size, const Symbols& symbols) {
  if (size.isConstant()) return size.constantTerm();
  const auto valueOf = [&](const std::string& symbol) {
    const auto found = symbols.find(symbol);
    if (found == symbols.end()) throw InternalError("the size symbol `{}` has no value", symbol);
    return ir::Size(found->second);
  };
  return ir::substitute(size, valueOf).constantTerm();
}

Literal zerosOf(const ir::Type& type, const Symbols& symbols) {
  Index shape = evaluateAll(type.shape, symbols);
  if (std::any_of(shape.begin(), shape.end(), [](int64_t size) { return size < 0; }))
    throw InternalError("{} has a negative size, and no requirement caught it", type.str());
  return Literal(type.dtype, std::move(shape));
}

Literals evaluate(const ir::Node& node, const Literals& operands, const Symbols& symbols) {
  if (ir::kindOf(node.op) == ir::OpKind::Elementwise)
    return {mapElements(node.op, node.result()->dtype(), operands)};
  if (node.results.empty()) throw InternalError("`{}` has no value", ir::infoOf(node.op).name);
  Literals results;
  for (const ir::Value* result : node.results) results.push_back(zerosOf(result->type, symbols));
  compute(results, node, operands, symbols);
  return results;
}

}  // namespace kiln::interpreter
