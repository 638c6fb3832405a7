#include "compiler/onnx/operators/classical.h"

#include <cmath>
#include <numbers>

#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/reductions.h"
#include "compiler/onnx/operators/shaping.h"

namespace kiln::onnx {
namespace {

Tensor linearScores(Call& n) {
  const Tensor x = examplesOf(n);
  const Tensor products =
      matmul(x, floatsIn(n, "coefficients", x.dtype()).reshaped({-1, x.extent(1)}).transposed({1, 0}));
  return n.numbers("intercepts").empty() ? products : products + floatsIn(n, "intercepts", x.dtype());
}

Results linearClassifierOp(Call& n) {
  n.ignore({"multi_class"});
  return classify(n, labelsOf(n, "classlabels_ints"), linearScores(n));
}

Results linearRegressorOp(Call& n) {
  const Tensor scores = linearScores(n);
  return postTransformed(n, scores.fitted({scores.extent(0), n.integer("targets", 1)}));
}

Results scalerOp(Call& n) {
  const DType working = isFloat(n[0].dtype()) ? n[0].dtype() : DType::F32;
  return ((n[0].as(working) - floatsIn(n, "offset", working)) * floatsIn(n, "scale", working)).as(DType::F32);
}

Results normalizerOp(Call& n) {
  const Tensor x = n.withLeastRank(0, 1).as(DType::F32);
  const Axes last{x.rank() - 1};
  const std::string kind = n.choice("norm", {"MAX", "L1", "L2"});
  const Tensor size = n(kind == "MAX"  ? max(n.b, x, last)
                        : kind == "L1" ? sum(n.b, map(Op::Abs, x), last)
                                       : norm(n.b, x, last));
  return x / where(equal(size, 0), 1, size).withNewAxis(-1);
}

/// NaN matches NaN.
Tensor matches(const Tensor& x, const Tensor& key) {
  return equal(x, key) | (notEqual(x, x) & notEqual(key, key));
}

Results imputerOp(Call& n) {
  const Tensor x = n[0];
  const Array real = Array::ofFloat(n.number("replaced_value_float", 0)),
              whole = Array::ofSize(n.integer("replaced_value_int64", 0));
  const Tensor values = isFloat(x.dtype()) ? floatsIn(n, "imputed_value_floats", x.dtype())
                                           : n.table(n.integers("imputed_value_int64s"), x.dtype());
  return where(matches(x, n(isFloat(x.dtype()) ? real : whole)), values, x);
}

Results oneHotEncoderOp(Call& n) {
  const Tensor isHot = equal(n[0].as(DType::I64).withNewAxis(-1), n.table(n.integers("cats_int64s")));
  if (!n.flag("zeros", true))
    n.b.check(all(n.b, any(n.b, isHot, {isHot.rank() - 1}), ir::axisRange(0, isHot.rank() - 1)),
              "a value is none of the categories", {});
  return isHot.as(DType::F32);
}

Results labelEncoderOp(Call& n) {
  const auto column = [&](const std::string& role) {
    if (n.has(role + "_int64s")) return n.table(n.integers(role + "_int64s"));
    if (n.has(role + "_floats")) return floatsIn(n, role + "_floats", DType::F32);
    if (n.has(role + "_tensor")) return n.constant(n.tensor(role + "_tensor")).reshaped({-1});
    throw n.b.error("Kiln has no strings, so the {} of a LabelEncoder must be numbers", role);
  };
  const Tensor keys = column("keys"), values = column("values").fitted(keys.shape());
  n.ignore({"default_float", "default_int64", "default_string"});
  const Array otherwise = n.has("default_tensor")   ? n.constant(n.tensor("default_tensor")).reshaped({})
                          : isFloat(values.dtype()) ? Array::ofFloat(n.number("default_float", -0.0))
                                                    : Array::ofSize(n.integer("default_int64", -1));
  const Tensor isKey = matches(n[0].withNewAxis(-1), keys);
  return where(n(any(n.b, isKey, {n[0].rank()})), values.at(argmax(n.b, isKey, {n[0].rank()})), otherwise);
}

Results arrayFeatureExtractorOp(Call& n) {
  const Tensor picked = n[0].at(n[1].reshaped({elementCount(n[1].shape())}), -1);
  return picked.rank() == 1 ? picked.withNewAxis(0) : picked;
}

/// Each input is cut, or padded with zeros, to its width.
Results featureVectorizerOp(Call& n) {
  const Integers widths = n.integers("inputdimensions");
  if (widths.empty() || std::ssize(widths) != n.inputCount())
    throw n.b.error("`inputdimensions` needs a width for each input");
  Arrays parts;
  for (int place = 0; place < n.inputCount(); ++place) {
    const Tensor x = flattened(n.withLeastRank(place, 1), n[place].rank() == 1 ? 0 : 1).as(DType::F32);
    parts.push_back(padOrCrop(x, {{}, {0, widths[place] - x.extent(1)}}, 0));
  }
  return concatenate(n.b, parts, 1);
}

/// Kiln has no maps, so the scores stay a matrix with a column for each label.
Results zipMapOp(Call& n) {
  n.ignore({"classlabels_int64s", "classlabels_strings"});
  return n[0];
}

/// ONNX's reference and ONNX Runtime both use Winitzki's approximation, which is good to 0.2 %.
Tensor probit(const Tensor& p) {
  constexpr double kShape = 0.147;
  const Tensor log = map(Op::Log, 4 * p * (1 - p)), middle = 2 / (std::numbers::pi * kShape) + log / 2;
  const Tensor magnitude =
      map(Op::Sqrt, 2 * map(Op::Maximum, map(Op::Sqrt, middle * middle - log / kShape) - middle, 0));
  return where(p < 0.5, -magnitude, magnitude);
}

}  // namespace

Tensor examplesOf(Call& n) {
  const Tensor x = n[0].rank() == 1 ? n[0].withNewAxis(0) : n.withRank(0, 2);
  return isFloat(x.dtype()) ? x : x.as(DType::F32);
}

Tensor labelsOf(Call& n, std::string_view name) {
  if (!n.texts("classlabels_strings").empty() || n.integers(name).empty())
    throw n.b.error("Kiln has no strings, so a classifier's labels must be integers");
  return n.table(n.integers(name));
}

Tensor transformed(const Tensor& scores, std::string_view transform) {
  if (transform == "NONE") return scores;
  if (transform == "LOGISTIC") return map(Op::Sigmoid, scores);
  if (transform == "PROBIT") return probit(scores);
  numpy::Builder& b = scores.builder();
  if (transform == "SOFTMAX") return scores.with(softmax(b, scores, {1}));
  // Scores of zero stay zero.
  const Tensor counts = map(Op::Abs, scores) > 1e-7;
  return where(counts, softmax(b, where(counts, scores, -HUGE_VAL), {1}), 0);
}

Tensor postTransformed(Call& n, const Tensor& scores) {
  return transformed(scores,
                     n.choice("post_transform", {"NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"}))
      .as(DType::F32);
}

Results classify(Call& n, const Tensor& labels, Tensor scores, double total) {
  if (scores.extent(1) == 1 && labels.extent(0) == 2)
    scores = n(concatenate(n.b, {total - scores, scores}, 1));
  scores = scores.fitted({scores.extent(0), labels.extent(0)});
  return {labels.at(argmax(n.b, scores, {1})), postTransformed(n, scores)};
}

Operators classicalOperators() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", arrayFeatureExtractorOp},
      {"ai.onnx.ml.Binarizer",
       [](Call& n) -> Results { return (n[0] > n.number("threshold", 0)).as(n[0].dtype()); }},
      {"ai.onnx.ml.FeatureVectorizer", featureVectorizerOp},
      {"ai.onnx.ml.Imputer", imputerOp},
      {"ai.onnx.ml.LabelEncoder", labelEncoderOp},
      {"ai.onnx.ml.LinearClassifier", linearClassifierOp},
      {"ai.onnx.ml.LinearRegressor", linearRegressorOp},
      {"ai.onnx.ml.Normalizer", normalizerOp},
      {"ai.onnx.ml.OneHotEncoder", oneHotEncoderOp},
      {"ai.onnx.ml.Scaler", scalerOp},
      {"ai.onnx.ml.ZipMap", zipMapOp},
  };
}

}  // namespace kiln::onnx
