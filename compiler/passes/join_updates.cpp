#include "compiler/passes/join_updates.h"

#include <algorithm>
#include <map>

#include "compiler/analysis/uses.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

/// The one axis that a window cuts, if it cuts no other and takes neighbours.
std::optional<int> axisCut(const Node& update) {
  const Window& window = update.get<WindowWrite>().window;
  Axes cut = axisRange(0, window.shape.size());
  std::erase_if(cut, [&](int axis) { return spans(window, update.result()->shape(), axis); });
  if (cut.size() != 1 || window.steps[cut[0]] != 1 || !provablyAtMost(1, window.shape[cut[0]]))
    return std::nullopt;
  return cut[0];
}

bool continues(const Node* later, const Node* earlier, const Uses& uses) {
  return later && earlier && later->op == Op::Update && earlier->op == Op::Update &&
         uses.soleUser(earlier->result()) == later && later->operand(0) == earlier->result() &&
         later->get<WindowWrite>().write == earlier->get<WindowWrite>().write &&
         axisCut(*later) == axisCut(*earlier);
}

/// The parts in the order of their windows, if these cover the axis. Several may share a window.
std::optional<std::vector<Values>> coveringParts(const std::vector<const Node*>& chain, int axis) {
  std::map<Size, Values> byStart;
  for (const Node* update : chain) {
    Values& parts = byStart[update->get<WindowWrite>().window.starts[axis]];
    parts.push_back(update->operand(1));
    if (parts.back()->type != parts.front()->type) return std::nullopt;
  }
  std::vector<Values> ordered;
  Size end;
  for (auto next = byStart.find(end); next != byStart.end(); next = byStart.find(end)) {
    end += ordered.emplace_back(next->second).front()->shape()[axis];
  }
  if (ordered.size() != byStart.size() || end != chain.front()->result()->shape()[axis]) return std::nullopt;
  return ordered;
}

Value* joinChain(Builder& builder, const Node& last, const Uses& uses) {
  if (last.op != Op::Update || continues(uses.soleUser(last.result()), &last, uses)) return nullptr;
  std::vector<const Node*> chain{&last};
  while (continues(chain.back(), chain.back()->operand(0)->producer, uses)) {
    chain.push_back(chain.back()->operand(0)->producer);
  }
  std::reverse(chain.begin(), chain.end());
  const auto axis = axisCut(last);
  const auto windows = axis ? coveringParts(chain, *axis) : std::nullopt;
  if (!windows) return nullptr;

  const bool adds = last.get<WindowWrite>().write == Write::Add;
  Values parts;
  for (const Values& written : *windows) {
    Value* part = adds ? written.front() : written.back();
    for (size_t i = 1; adds && i < written.size(); ++i) part = builder.add(Op::Add, {part, written[i]});
    parts.push_back(part);
  }
  Value* joined = builder.add(Op::Concat, std::move(parts), Along{*axis});
  return adds ? builder.add(Op::Add, {chain.front()->operand(0), joined}) : joined;
}

}  // namespace

void joinUpdates(Function& function) {
  const Uses uses(*function.body);
  applyRule(function.graph, *function.body,
            [&](Builder& builder, const Node& node) { return joinChain(builder, node, uses); });
  removeDeadCode(function);
}

}  // namespace kiln::passes
