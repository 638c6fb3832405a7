// Layers of language models that hand a state of constant size from one call to the next.

#include "compiler/numpy/control_flow.h"
#include "compiler/numpy/making.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/operators/window_geometry.h"

namespace kiln::onnx {
namespace {

Tensor stateOrZeros(Call& n, int place, const Shape& shape) {
  return n.has(place) ? n[place].fitted(shape).as(n[0].dtype()) : n(numpy::zeros(n.b, shape, n[0].kind()));
}

Results causalConvWithStateOp(Call& n) {
  const Tensor x = n.withRank(0, 3), filter = n.withRank(1, 3).fitted({x.extent(1), 1, n[1].extent(2)});
  const int64_t dilation = n.integer("dilation", 1),
                taps = n.toInteger(filter.extent(2), "the length of the filter");
  if (dilation < 1 || dilation > kMaxWindowSetting || taps < 1)
    throw n.b.error("the dilation and the length of the filter must be at least 1");
  const Size history = Size(taps - 1) * dilation, &steps = x.extent(2);
  const Tensor all = n(concatenate(n.b, {stateOrZeros(n, 3, {x.extent(0), x.extent(1), history}), x}, 2));
  // A convolution needs a window, even where there are no steps.
  const Tensor padded = padSpace(all, {{0, n.b.atLeastZero(1 - steps)}}, 0);
  Tensor y = n(conv(n.b, padded, filter, {.dilation = {dilation}},
                    n.toInteger(filter.extent(0), "the number of channels")))
                 .part(2, 0, steps);
  if (n.has(2)) y = y + n[2].alignedWith(y, 1);
  if (n.choice("activation", {"none", "silu", "swish"}) != "none") y = y * map(Op::Sigmoid, y);
  return {y, all.part(2, steps, history)};
}

/// An input whose heads are side by side, as [step, batch, head, feature], with each head repeated to make up
/// `wanted`.
Tensor stepsOfHeads(Call& n, int place, const Size& heads, const Size& wanted) {
  const Tensor x = n.withRank(place, 3).fitted({n[0].extent(0), n[0].extent(1), n[place].extent(2)});
  const Tensor parted =
      x.reshaped({x.extent(0), x.extent(1), heads, floorDiv(x.extent(2), heads)}).transposed({1, 0, 2, 3});
  return n(repeat(n.b, parted, floorDiv(wanted, heads), 2));
}

/// The state of each head is a matrix, [key feature, value feature].
Results linearAttentionOp(Call& n) {
  n.ignore({"chunk_size"});
  const int64_t queryHeads = n.integer("q_num_heads"), keyHeads = n.integer("kv_num_heads");
  const int64_t stateHeads = n.integer("v_num_heads", 0) == 0 ? keyHeads : n.integer("v_num_heads"),
                heads = std::max(queryHeads, stateHeads);
  if (std::min({queryHeads, keyHeads, stateHeads}) < 1 || stateHeads % keyHeads != 0 ||
      heads % queryHeads != 0 || heads % stateHeads != 0)
    throw n.b.error("{} query, {} key and {} value heads do not form equal groups", queryHeads, keyHeads,
                    stateHeads);
  const std::string rule = n.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const bool decays = rule.starts_with("gated"), corrects = rule.ends_with("delta");
  const Tensor queries = stepsOfHeads(n, 0, queryHeads, heads),
               keys = stepsOfHeads(n, 1, keyHeads, stateHeads),
               values = stepsOfHeads(n, 2, stateHeads, stateHeads);
  const Size &steps = queries.extent(0), &batch = queries.extent(1), &features = queries.extent(3);
  Arrays sequences{queries.reshaped({steps, batch, stateHeads, heads / stateHeads, features}),
                   keys.withNewAxis(3), values.withNewAxis(3)};
  if (decays) sequences.push_back(map(Op::Exp, stepsOfHeads(n, 4, stateHeads, stateHeads)).withNewAxis(4));
  if (corrects)
    sequences.push_back(stepsOfHeads(n, 5, n.withRank(5, 3).extent(2), stateHeads).withNewAxis(4));
  const auto step = [&](const Array&, const Arrays& carries, const Arrays& token) {
    const Tensor key = n(token[1]), kept = decays ? n(carries[0]) * token[3] : n(carries[0]);
    const Tensor update = corrects ? token.back() * (token[2] - matmul(key, kept)) : n(token[2]);
    const Tensor state = kept + key.transposed({0, 1, 3, 2}) * update;
    return numpy::Scanned{{state}, {matmul(n(token[0]), state), state}};
  };
  const numpy::Scanned all = scan(
      n.b, steps, {stateOrZeros(n, 3, {batch, stateHeads, features, values.extent(3)})}, sequences, step);
  const Tensor y = n(all.outputs[0]).withAxisMoved(0, 1).reshaped({batch, steps, heads * values.extent(3)});
  const double scale = n.number("scale", 0);
  const DType kept = n.declaredInput(n.has(3) ? 3 : 0);
  return {scale == 0 ? y / map(Op::Sqrt, n(Array::ofSize(features))) : y * scale,
          n.declareOutput(1, n(all.carries[0]), kept),
          n.declareOutput(2, n(all.outputs[1]).withAxisMoved(0, 1), kept)};
}

}  // namespace

Operators statefulOperators() {
  return {{"CausalConvWithState", causalConvWithStateOp}, {"LinearAttention", linearAttentionOp}};
}

}  // namespace kiln::onnx
