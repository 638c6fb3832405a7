#include "compiler/ir/op.h"

#include <cctype>
#include <string_view>

namespace kiln::ir {
namespace {

std::string inCamelCase(std::string name) {
  name.front() = static_cast<char>(std::tolower(name.front()));
  return name;
}

bool isLinearRule(std::string_view rule) { return rule == "Linear" || rule == "Fourier"; }

}  // namespace

std::span<const OpInfo> allOps() {
  static const OpInfo kOps[] = {
#define KN_OP(op, kind, operands, dtypes, cost, work, axes, derivative, lowering) \
  {Op::op, inCamelCase(#op), OpKind::kind,   operands,           Domain::dtypes,  \
   cost,   WorkRule::work,   AxisRule::axes, Lowering::lowering, isLinearRule(#derivative)},
#include "compiler/ir/ops.def"
  };
  return kOps;
}

}  // namespace kiln::ir
