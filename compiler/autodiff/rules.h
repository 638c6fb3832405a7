#pragma once

#include "compiler/autodiff/cotangents.h"
#include "compiler/autodiff/derivative.h"

/// The derivatives of single operations.
namespace kiln::autodiff {

using Derivatives = std::vector<Derivative>;

/// `node` is a copy of the operation, whose operands and results the new code may read. At least one of the
/// derivatives that a rule is given is not zero.
struct Rule {
  /// Forward mode: from a tangent for each operand to one for each result.
  Derivatives (*push)(ir::Builder& builder, const ir::Node& node, const Derivatives& tangents);
  /// Reverse mode: from a cotangent for each result to a contribution for each operand that is `wanted`.
  std::vector<Contribution> (*pull)(ir::Builder& builder, const ir::Node& node, const Derivatives& cotangents,
                                    const std::vector<bool>& wanted);
};

// The rules that ops.def names. Three are no more than markers:
// - `Zero`: the derivative is always zero.
// - `Regions`: each mode goes through the node's regions itself.
// - `Late`: the operation is made, or gone, by the time that it could be differentiated.
#define KN_OP(op, kind, operands, dtypes, cost, work, axes, derivative, ...) \
  extern const Rule k##derivative##Rule;  // NOLINT(readability-redundant-declaration)
#include "compiler/ir/ops.def"

const Rule& ruleOf(ir::Op op);

/// Whether the first operand says which derivative the operation stands for.
inline bool takesOrders(ir::Op op) { return &ruleOf(op) == &kOrdersRule; }

/// False where the derivative by a float operand is always zero.
bool isDifferentiable(const ir::Node& node, int operand);

/// The derivative between one operand and the only result, in either direction.
using Partial = Linear (*)(const ir::Node& node, int operand, const Linear& derivative);

/// Makes the rule of an operation with one result from its partial derivatives.
template <Partial pushOne, Partial pullOne = pushOne>
constexpr Rule ruleFromPartials() {
  return {[](ir::Builder& builder, const ir::Node& node, const Derivatives& tangents) {
            Derivative total;
            for (size_t i = 0; i < tangents.size(); ++i)
              if (tangents[i]) total = add(builder, total, pushOne(node, i, {builder, tangents[i]}));
            return Derivatives{total};
          },
          [](ir::Builder& builder, const ir::Node& node, const Derivatives& cotangents,
             const std::vector<bool>& wanted) {
            std::vector<Contribution> contributions(wanted.size());
            for (size_t i = 0; i < wanted.size(); ++i)
              if (wanted[i]) contributions[i] = {pullOne(node, i, {builder, cotangents.front()})};
            return contributions;
          }};
}

}  // namespace kiln::autodiff
