#include "compiler/onnx/operators/classical.h"

#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/reductions.h"
#include "compiler/numpy/shaping.h"

namespace kiln::onnx {
namespace {

Tensor floatsIn(Call& n, std::string_view name, DType dtype) { return n.table(n.numbers(name), dtype); }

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

/// [example, support vector]
Tensor kernelMatrix(Call& n) {
  const Tensor x = examplesOf(n),
               vectors = floatsIn(n, "support_vectors", x.dtype()).reshaped({-1, x.extent(1)});
  Numbers settings = n.numbers("kernel_params");
  settings.resize(3);
  const double gamma = settings[0], offset = settings[1], degree = settings[2];
  const std::string kind = n.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  if (kind == "RBF") return map(Op::Exp, -gamma * n(sum(n.b, square(n.b, x.withNewAxis(1) - vectors), {2})));
  const Tensor products = matmul(x, vectors.transposed({1, 0}));
  if (kind == "LINEAR") return products;
  return kind == "POLY" ? map(Op::Pow, gamma * products + offset, degree)
                        : map(Op::Tanh, gamma * products + offset);
}

Results svmRegressorOp(Call& n) {
  const Tensor x = n.integer("n_supports", 0) > 0 ? kernelMatrix(n) : examplesOf(n);
  n.ignore({"kernel_params", "kernel_type"});
  const Tensor y =
      matmul(x, floatsIn(n, "coefficients", x.dtype()).withNewAxis(1)) + floatsIn(n, "rho", x.dtype());
  return postTransformed(n, n.flag("one_class") ? where(y > 0, 1.0, -1.0) : y);
}

/// Each pair of classes has a score, and gives the winner a vote.
Results svmClassifierOp(Call& n) {
  if (!n.numbers("prob_a").empty() || !n.numbers("prob_b").empty())
    throw n.b.error("Kiln has no SVMClassifier with probabilities");
  const Tensor labels = labelsOf(n, "classlabels_ints"), kernel = kernelMatrix(n);
  const Integers counts = n.integers("vectors_per_class");
  const Numbers offsets = n.numbers("rho");
  const int64_t classes = std::ssize(counts);
  if (classes < 2 || labels.extent(0) != classes || std::ssize(offsets) != classes * (classes - 1) / 2)
    throw n.b.error("an SVMClassifier needs support vectors for each class, and a `rho` for each pair");
  const Tensor weights =
      floatsIn(n, "coefficients", kernel.dtype()).reshaped({classes - 1, kernel.extent(1)});
  Arrays sums;  // For each class, [example, rival].
  Size first;
  for (const int64_t count : counts) {
    sums.push_back(matmul(kernel.part(1, first, count), weights.part(1, first, count).transposed({1, 0})));
    first += count;
  }
  Integers lower, higher;
  for (int64_t i = 0; i < classes; ++i)
    for (int64_t j = i + 1; j < classes; ++j) lower.push_back(i), higher.push_back(j);
  const Tensor all = n(concatenate(n.b, sums, 1)), i = n.table(lower), j = n.table(higher);
  const Tensor scores = all.at(i * (classes - 1) + j - 1, 1) + all.at(j * (classes - 1) + i, 1) +
                        n.table(offsets, kernel.dtype());
  const Tensor votes = n(sum(n.b, equal(where(scores > 0, i, j).withNewAxis(2), labels.positions(0)), {1}));
  return {labels.at(argmax(n.b, votes, {1})),
          postTransformed(n, classes == 2 ? n(concatenate(n.b, {-scores, scores}, 1)) : scores)};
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

/// Kiln has no maps, so the scores stay a matrix with a column for each label.
Results zipMapOp(Call& n) {
  n.ignore({"classlabels_int64s", "classlabels_strings"});
  return n[0];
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

Tensor postTransformed(Call& n, const Tensor& scores) {
  const std::string kind = n.choice("post_transform", {"NONE", "LOGISTIC", "SOFTMAX"});
  return (kind == "NONE"       ? scores
          : kind == "LOGISTIC" ? map(Op::Sigmoid, scores)
                               : n(softmax(n.b, scores, {1})))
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
      {"ai.onnx.ml.Imputer", imputerOp},
      {"ai.onnx.ml.LabelEncoder", labelEncoderOp},
      {"ai.onnx.ml.LinearClassifier", linearClassifierOp},
      {"ai.onnx.ml.LinearRegressor", linearRegressorOp},
      {"ai.onnx.ml.Normalizer", normalizerOp},
      {"ai.onnx.ml.OneHotEncoder", oneHotEncoderOp},
      {"ai.onnx.ml.SVMClassifier", svmClassifierOp},
      {"ai.onnx.ml.SVMRegressor", svmRegressorOp},
      {"ai.onnx.ml.Scaler", scalerOp},
      {"ai.onnx.ml.ZipMap", zipMapOp},
  };
}

}  // namespace kiln::onnx
