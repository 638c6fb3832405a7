#include <limits>

#include "compiler/numpy/reductions.h"
#include "compiler/onnx/operators/shaping.h"
#include "compiler/onnx/operators/table.h"

namespace kiln::onnx {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

/// An input as [batch, head, step, feature]. One of rank 3 has its heads side by side.
Tensor withHeads(Call& n, int place, std::string_view countName) {
  n.ignore({countName});
  if (n[place].rank() != 3) return n.withRank(place, 4);
  const Tensor x = n[place];
  const Size heads = n.integer(countName);
  return x.reshaped({x.extent(0), x.extent(1), heads, floorDiv(x.extent(2), heads)}).transposed({0, 2, 1, 3});
}

/// Undoes `withHeads` for the first input.
Tensor likeFirstInput(Call& n, const Tensor& y) {
  if (n[0].rank() == 4) return y;
  return y.transposed({0, 2, 1, 3}).reshaped({y.extent(0), y.extent(2), y.extent(1) * y.extent(3)});
}

Tensor withPast(Call& n, int place, const Tensor& x) {
  return n.has(place) ? n(concatenate(n.b, {n.withRank(place, 4), x}, 2)) : x;
}

Tensor sharedBetween(const Size& heads, const Tensor& x) {
  return x.extent(1) == heads ? x : x.with(repeat(x.builder(), x, floorDiv(heads, x.extent(1)), 1));
}

/// A mask that is too short hides the last keys.
Tensor withMask(Call& n, const Tensor& scores) {
  const Tensor given = n.withLeastRank(3, 1);
  const Tensor bias = given.dtype() == DType::Bool ? where(given, 0, kMasked).as(scores.dtype()) : given;
  Paddings widths(bias.rank());
  widths.back().after = scores.extent(-1) - bias.extent(-1);
  n.b.require(widths.back().after, "the mask is longer than the {} keys", {scores.extent(-1)});
  return scores + n.broadcaster.stretch(padOrCrop(bias, widths, kMasked), scores.shape());
}

Results attentionOp(Call& n) {
  n.ignore({"softmax_precision"});
  if (n.integer("left_window_size", -1) != -1 || n.integer("right_window_size", -1) != -1)
    throw n.b.error("Kiln has no Attention with a sliding window");
  const Tensor query = withHeads(n, 0, "q_num_heads");
  const Tensor keys = withPast(n, 4, withHeads(n, 1, "kv_num_heads")),
               values = withPast(n, 5, withHeads(n, 2, "kv_num_heads"));
  const Tensor scale = n.has("scale") ? n(Array::ofFloat(n.number("scale")))
                                      : 1 / map(Op::Sqrt, n(Array::ofSize(query.extent(3))));
  const Tensor products =
      matmul(query * scale, sharedBetween(query.extent(1), keys).transposed({0, 1, 3, 2}));
  const double cap = n.number("softcap", 0);
  const Tensor capped = cap > 0 ? cap * map(Op::Tanh, products / cap) : products;
  Tensor scores = n.has(3) ? withMask(n, capped) : capped;
  if (n.flag("is_causal"))
    scores = where(scores.positions(3) <= scores.positions(2) + (n.has(4) ? n[4].extent(2) : Size()), scores,
                   kMasked);

  // A query from which the mask hides every key gives zeros.
  const Tensor isBlind =
      n.has(3) ? n(all(n.b, equal(scores, kMasked), {3})).withNewAxis(3) : n(Array::ofBool(false));
  const Tensor weights = where(isBlind, 0, softmax(n.b, where(isBlind, 0, scores), {3}));
  const Arrays stages{products, capped, scores, weights};
  const int shown = normalizeAxis(n.b, n.integer("qk_matmul_output_mode", 0), stages.size());
  return {likeFirstInput(n, matmul(weights.as(values.dtype()), sharedBetween(query.extent(1), values))), keys,
          values, stages[shown]};
}

Results rotaryEmbeddingOp(Call& n) {
  const Tensor x = withHeads(n, 0, "num_heads");
  const int64_t given = n.integer("rotary_embedding_dim", 0);
  const Size half = floorDiv(given == 0 ? x.extent(3) : given, 2);
  const auto angles = [&](int place) {
    return (n.has(3) ? n.withRank(place, 2).at(n.withRank(3, 2)) : n.withRank(place, 3)).withNewAxis(1);
  };
  const bool isInterleaved = n.flag("interleaved");
  const int pairAxis = isInterleaved ? 4 : 3;
  Shape paired{x.extent(0), x.extent(1), x.extent(2), half};
  paired.insert(paired.begin() + pairAxis, 2);
  const Tensor turning = x.part(3, 0, 2 * half), pairs = turning.reshaped(paired);
  const Tensor first = pairs.at(0, pairAxis), second = pairs.at(1, pairAxis), cos = angles(1),
               sin = angles(2);
  const Tensor turned = n(stack(n.b, {cos * first - sin * second, sin * first + cos * second}, pairAxis));
  const Tensor rest = x.part(3, 2 * half, x.extent(3) - 2 * half);
  return likeFirstInput(n, n(concatenate(n.b, {turned.reshaped(turning.shape()), rest}, 3)));
}

}  // namespace

Operators attentionOperators() {
  return {{"Attention", attentionOp}, {"RotaryEmbedding", rotaryEmbeddingOp}};
}

}  // namespace kiln::onnx
