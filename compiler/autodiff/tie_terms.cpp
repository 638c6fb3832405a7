#include "compiler/autodiff/tie_terms.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "compiler/autodiff/forward_mode.h"
#include "compiler/autodiff/recompute.h"
#include "compiler/autodiff/reverse_mode.h"
#include "compiler/autodiff/spectral_rules.h"
#include "compiler/ir/walk.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

void check(Builder& builder, Value* condition, std::string message) {
  builder.addNode(Op::Check, {condition}, Message{{std::move(message)}});
}

/// The same values, but a derivative by them fails the call.
Value* withoutDerivative(Builder& builder, Value* values) {
  Builder body = builder.nested(), rule = builder.nested();
  body.region()->results = {values};
  rule.addParameter(values->type);
  rule.region()->results = {rule.addParameter(values->type)};
  check(rule, rule.scalar(DType::Bool, 0),
        "a derivative of this order is not available at tied eigenvalues or singular values");
  return Call{.body = body.region(), .rule = rule.region(), .arguments = {values}}
      .appendTo(builder)
      ->result();
}

Expr largestOf(const Expr& x) { return reduce(apply(Op::Abs, {x}), Combiner::Max, axisRange(0, x->rank())); }

/// A spectral function computed again, with new variables for the results of the factorization.
class FunctionCopy {
 public:
  FunctionCopy(Builder& builder, const SpectralFunction& function, const Cloner& primals)
      : builder_(builder),
        order_(ProgramOrder::beforeNewValues(builder.graph())),
        factorization_(*primals[function.factorization->result()]->producer) {
    Cloner copies;
    for (Value* input : capturesOf({.nodes = function.nodes})) copies.map(input, primals[input]);
    for (Value* result : function.factorization->results) {
      const bool isSpectrum = result == spectrumOf(*function.factorization);
      Value* source = isSpectrum ? withoutDerivative(builder, primals[result]) : primals[result];
      copies.map(result, variables_.emplace_back(builder.add(Op::Variable, {source})));
    }
    for (const Node* node : function.nodes) recompute(builder, copies, *node);
    result_ = copies[function.result];
    Value* values = copies[spectrumOf(*function.factorization)];
    slope_ = along({values}, result_, {{splitting({builder, values}).value(), false}}).value;
    std::erase(variables_, values);
  }

  Derivative push(Derivative tangent) const { return slope_ ? turned(slope_, tangent) : Derivative{}; }

  Derivative pull(Derivative cotangent) const {
    if (!slope_) return {};
    Derivatives cotangents = reverseDerivative(builder_, Activity(variables_, {slope_}, order_), {cotangent});
    if (std::ranges::none_of(cotangents, &Derivative::value)) return {};
    cotangents.insert(cotangents.begin() + placeOfSpectrum(), Derivative{});
    return ruleWithinTies(factorization_.op)
        .pull(builder_, factorization_, cotangents, {true})
        .front()
        .derivative;
  }

  /// Turns the tied vectors in a direction that favours none, and requires the result to stay.
  void checkInvariance() const {
    const Expr matrix(builder_, factorization_.operand(0));
    const Expr rows = cast(positions(matrix, -2), matrix->dtype()) + 1;
    const Expr columns = cast(positions(matrix, -1), matrix->dtype()) + 2;
    const Derivative change =
        turned(result_, {apply(Op::Sin, {rows * rows * columns + columns}).value(), false});
    if (!change) return;
    const Expr result(builder_, result_);
    Expr scale = largestOf(result);
    if (slope_) {
      const Expr values = cast(result.with(spectrumOf(factorization_)), result->dtype());
      scale = scale + largestOf(values) * largestOf(result.with(slope_));
    }
    const double tolerance =
        std::ldexp(1.0, -std::min(infoOf(matrix->dtype()).digits, infoOf(result->dtype()).digits) / 2);
    const Expr moves = less(tolerance * scale, largestOf(result.with(change.value)));
    check(builder_, builder_.logicalNot(moves.value()),
          "at tied eigenvalues or singular values, a derivative needs the vectors to be summed over before "
          "they "
          "leave the loop, branch or rule that holds them; return `(V * f(w)) @ V.mT`, say, and not `V`");
  }

 private:
  int placeOfSpectrum() const {
    return std::ranges::find(factorization_.results, spectrumOf(factorization_)) -
           factorization_.results.begin();
  }

  Derivative along(const Values& xs, Value* y, const Derivatives& tangents) const {
    return forwardDerivative(builder_, Activity(xs, {y}, order_), tangents).front();
  }

  /// The change in `y` as a tangent of the matrix turns tied vectors.
  Derivative turned(Value* y, Derivative tangent) const {
    Derivatives turns = ruleWithinTies(factorization_.op).push(builder_, factorization_, {tangent});
    turns.erase(turns.begin() + placeOfSpectrum());
    // Vectors that are not tied stay, whatever the function's slope is there.
    for (Derivative& turn : turns) turn.masked = true;
    return along(variables_, y, turns);
  }

  Builder& builder_;
  ProgramOrder order_;
  const Node& factorization_;
  Values variables_;  // Those of the vectors.
  Value* result_ = nullptr;
  Value* slope_ = nullptr;  // Of the result, as the values split. Null if it does not read them.
};

Derivative atTies(Builder& builder, const SpectralFunction& function, const Cloner& primals,
                  const std::function<Derivative(const FunctionCopy&)>& termOf) {
  Builder outer = builderFor(builder, *function.factorization);
  Builder tied = outer.nested(), apart = outer.nested();
  const FunctionCopy copy(tied, function, primals);
  if (function.escapes) copy.checkInvariance();
  const Derivative term = termOf(copy);
  if (term) {
    tied.region()->results = {term.value};
    apart.region()->results = {apart.zeros(term.value->type)};
  }
  Value* condition = hasTies(outer, *primals[function.factorization->result()]->producer);
  const Node* branch = outer.branch(condition, tied.region(), apart.region());
  return {term ? branch->result() : nullptr};
}

}  // namespace

Derivative pushTieTerm(Builder& builder, const SpectralFunction& function, const Cloner& primals,
                       Derivative tangent) {
  return atTies(builder, function, primals, [&](const FunctionCopy& copy) { return copy.push(tangent); });
}

Derivative pullTieTerm(Builder& builder, const SpectralFunction& function, const Cloner& primals,
                       Derivative cotangent) {
  return atTies(builder, function, primals, [&](const FunctionCopy& copy) { return copy.pull(cotangent); });
}

}  // namespace kiln::autodiff
