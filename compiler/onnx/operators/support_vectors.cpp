#include "compiler/numpy/control_flow.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/making.h"
#include "compiler/numpy/reductions.h"
#include "compiler/numpy/shaping.h"
#include "compiler/onnx/operators/classical.h"

namespace kiln::onnx {
namespace {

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

/// Platt's estimate that the first class of each pair wins.
Tensor pairProbabilities(Call& n, const Tensor& scores) {
  constexpr double kLeast = 1e-7;
  const auto perPair = [&](std::string_view name) {
    return floatsIn(n, name, scores.dtype()).fitted({scores.extent(1)});
  };
  return clamp(map(Op::Sigmoid, -(scores * perPair("prob_a") + perPair("prob_b"))), kLeast, 1 - kLeast);
}

/// Each class's probability, given the chance that it beats each rival: [example, class, rival]. This is the
/// second method of Wu, Lin and Weng (2004), which stops where LIBSVM's does, since that is far from the
/// limit.
Tensor coupled(const Tensor& wins) {
  constexpr int kMaxSweeps = 100;
  numpy::Builder& b = wins.builder();
  const Size& classes = wins.extent(1);
  const Tensor losses = wins.transposed({0, 2, 1});
  const Tensor form =
      where(equal(wins.positions(1), wins.positions(2)), sumOver(losses * losses, {2}), -wins * losses);
  const auto residual = [&](const Tensor& p) {
    const Tensor slope = sumOver(form * p.withNewAxis(1), {2}).at(0, 2);
    return slope - sumOver(p * slope, {1});
  };
  const auto relax = [&](const Array& which, const Arrays& current, const Arrays&) {
    const Tensor p = wins.with(current[0]);
    const Tensor change = (-residual(p).at(which, 1) / form.at(which, 1).at(which, 1)).withNewAxis(1);
    return numpy::Scanned{{where(equal(p.positions(1), which), p + change, p) / (1 + change)}};
  };
  const auto sweep = [&](const Array&, const Arrays& p, const Arrays&) {
    const Tensor isOff = wins.with(any(b, map(Op::Abs, residual(wins.with(p[0]))) * classes >= 0.005, {1}));
    const Array relaxed = scan(b, classes, p, {}, relax).carries[0];
    return numpy::Scanned{{where(isOff.withNewAxis(1), relaxed, p[0])}, {}, any(b, isOff, {0})};
  };
  const Array even =
      full(b, {wins.extent(0), classes}, 1 / wins.with(Array::ofSize(classes)).as(wins.dtype()));
  return wins.with(scan(b, kMaxSweeps, {even}, {}, sweep).carries[0]);
}

/// Each pair of classes has a score, and gives the winner a vote.
Results svmClassifierOp(Call& n) {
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
  const Tensor label = labels.at(argmax(n.b, votes, {1}));
  if (n.numbers("prob_a").empty() && n.numbers("prob_b").empty())
    return {label, postTransformed(n, classes == 2 ? n(concatenate(n.b, {-scores, scores}, 1)) : scores)};
  const Array none = numpy::zeros(n.b, {scores.extent(0), classes, classes}, scores.kind());
  const Tensor wins = pairProbabilities(n, scores);
  const Array upper = write(n.b, none, {numpy::Slice(), i, j}, wins, ir::Write::Set);
  return {label, postTransformed(
                     n, coupled(n(write(n.b, upper, {numpy::Slice(), j, i}, 1 - wins, ir::Write::Set))))};
}

}  // namespace

Operators supportVectorOperators() {
  return {{"ai.onnx.ml.SVMClassifier", svmClassifierOp}, {"ai.onnx.ml.SVMRegressor", svmRegressorOp}};
}

}  // namespace kiln::onnx
