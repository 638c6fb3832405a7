#include <limits>

#include "compiler/numpy/reductions.h"
#include "compiler/onnx/operators/shaping.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/translation.h"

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

/// Hides the keys that are padding, or are too far ahead of each query or behind it.
Tensor withinReach(Call& n, Tensor scores) {
  const Tensor key = scores.positions(3);
  Term earlier = n.has(4) ? n[4].extent(2) : Size();
  if (n.has(6)) {
    if (n.has(4)) throw n.b.error("Attention takes either `past_key` or `nonpad_kv_seqlen`");
    const Tensor length = n[6].alignedWith(scores, 0);
    scores = where(key < length, scores, kMasked);
    earlier = length - scores.extent(2);
  }
  const Tensor query = scores.positions(2) + earlier;
  if (n.flag("is_causal")) scores = where(key <= query, scores, kMasked);
  if (const int64_t left = n.integer("left_window_size", -1); left >= 0)
    scores = where(query - key <= left, scores, kMasked);
  if (const int64_t right = n.integer("right_window_size", -1); right >= 0)
    scores = where(key - query <= right, scores, kMasked);
  return scores;
}

Tensor scaledProducts(Call& n, const Tensor& query, const Tensor& keys) {
  n.ignore({"softmax_precision"});
  const Tensor scale = n.has("scale") ? n(Array::ofFloat(n.number("scale")))
                                      : 1 / map(Op::Sqrt, n(Array::ofSize(query.extent(3))));
  return matmul(query * scale, sharedBetween(query.extent(1), keys).transposed({0, 1, 3, 2}));
}

Tensor mixed(const Tensor& weights, const Tensor& values) {
  return matmul(weights.as(values.dtype()), sharedBetween(weights.extent(1), values));
}

Results attentionOp(Call& n) {
  const Tensor query = withHeads(n, 0, "q_num_heads");
  const Tensor keys = withPast(n, 4, withHeads(n, 1, "kv_num_heads")),
               values = withPast(n, 5, withHeads(n, 2, "kv_num_heads"));
  const Tensor products = scaledProducts(n, query, keys);
  const double cap = n.number("softcap", 0);
  const Tensor capped = cap > 0 ? cap * map(Op::Tanh, products / cap) : products;
  const Tensor scores = withinReach(n, n.has(3) ? withMask(n, capped) : capped);

  // A query from which every key is hidden gives zeros.
  const bool mayBeBlind = n.has(3) || n.has(6) || n.integer("left_window_size", -1) >= 0;
  const Tensor isBlind =
      mayBeBlind ? n(all(n.b, equal(scores, kMasked), {3})).withNewAxis(3) : n(Array::ofBool(false));
  const Tensor weights = where(isBlind, 0, softmax(n.b, where(isBlind, 0, scores), {3}));
  const Arrays stages{products, capped, scores, weights};
  const int shown = normalizeAxis(n.b, n.integer("qk_matmul_output_mode", 0), stages.size());
  return {likeFirstInput(n, mixed(weights, values)), keys, n.declareOutput(2, values, n.declaredInput(2)),
          stages[shown]};
}

/// Graphs may change the scores and the probabilities.
Results flexAttentionOp(Call& n) {
  const auto modified = [&](std::string_view name, const Tensor& x) {
    if (!n.has(name)) return x;
    const Tensor given = x.as(n.dtype("softmax_precision", x.dtype()));
    const Arrays results = requireTensors(n.b, n.translation.runSubgraph(n.graph(name), {given}), "results");
    if (results.size() != 1) throw n.b.error("`{}` must give one result, but gives {}", name, results.size());
    return n(results.front()).fitted(x.shape()).as(x.dtype());
  };
  const Tensor scores = modified("score_mod", scaledProducts(n, n.withRank(0, 4), n.withRank(1, 4)));
  return mixed(modified("prob_mod", n(softmax(n.b, scores, {3}))), n.withRank(2, 4));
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
  return {{"Attention", attentionOp},
          {"RotaryEmbedding", rotaryEmbeddingOp},
          {"ai.onnx.preview.FlexAttention", flexAttentionOp}};
}

}  // namespace kiln::onnx
