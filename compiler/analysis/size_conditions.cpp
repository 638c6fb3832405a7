#include "compiler/analysis/size_conditions.h"

#include <algorithm>

#include "compiler/ir/module.h"
#include "compiler/ir/walk.h"

namespace kiln::analysis {

using namespace ir;

std::optional<Size> indicatorOf(const Node& branch, int arm) try {
  const Node* test = branch.op == Op::If ? branch.operand(0)->producer : nullptr;
  if (!test || (test->op != Op::Less && test->op != Op::LessEqual)) return std::nullopt;
  const std::optional<Size> left = knownSize(test->operand(0)), right = knownSize(test->operand(1));
  if (!left || !right) return std::nullopt;
  const Size margin =
      *right - *left + (test->op == Op::LessEqual ? 1 : 0);  // Positive if the condition holds.
  std::set<std::string> symbols;
  collectSymbols(margin, symbols);
  for (const char* planned : {kQuotaSymbol, kReplaysSymbol, kLeanSymbol}) symbols.erase(planned);
  if (!std::ranges::all_of(symbols, isDim)) return std::nullopt;
  return minimum(maximum(arm == 0 ? margin : 1 - margin, 0), 1);
} catch (const SizeOverflow&) {
  return std::nullopt;
}

Size choiceOf(const Node& branch) {
  const Node* test = branch.op == Op::If ? branch.operand(0)->producerIf(Op::Less) : nullptr;
  return test ? knownSize(test->operand(1)).value_or(0) : 0;
}

bool isReplay(const Node& branch) { return choiceOf(branch) == Size::symbol(kReplaysSymbol); }

}  // namespace kiln::analysis
