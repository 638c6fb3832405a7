#include "compiler/frontend/evaluator/collecting.h"

#include <algorithm>

#include "compiler/frontend/evaluator/dependence.h"
#include "compiler/frontend/evaluator/expressions.h"
#include "compiler/frontend/evaluator/names.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/promotion.h"

namespace kiln::frontend {
namespace {

/// `else h` might mean the first `h`, the last, or that of the step.
void refuseCarriedFill(Context& c, const Array& fill, const std::map<std::string, Value>& carried) {
  if (!fill.value()) return;
  Dependencies sources(fill.value());
  for (const auto& [name, start] : carried) {
    const Arrays starts = tensorsOf(start);
    for (const Array& last : tensorsOf(existingValue(c, name).value_or(start))) {
      if (last.value() && std::ranges::count(starts, last) == 0 && sources.contains(last.value()))
        throw c.b
            .error("a fill is the same for every step, so it cannot use `{}`, which the loop changes", name)
            .note({}, "give the value that you mean another name before the loop, or use `where` after it");
    }
  }
}

Array filled(Context& c, const ast::Expression& written, const Array& rows, const Array& reached,
             const std::map<std::string, Value>& carried) {
  const Setting<Span> here = c.at(written.span);
  const Array fill = toArray(c.b, evaluate(c, written), "a fill");
  refuseCarriedFill(c, fill, carried);
  const ir::Shape row(rows.shape().begin() + 1, rows.shape().end());
  const Array each =
      broadcastTo(c.b, rows.weak() ? fill : convertToStore(c.b, fill, rows.kind(), "the rows"), row);
  return where(c.b, Array(c.b.broadcast(reached.value(), rows.shape(), {0})), rows, each);
}

}  // namespace

std::vector<const ast::Collect*> collectsOf(const ast::Loop& loop) {
  std::vector<const ast::Collect*> collects;
  for (const ast::Statement* statement : ast::statementsOfStep(loop.body))
    if (const auto* collect = statement->as<ast::Collect>()) collects.push_back(collect);
  return collects;
}

void beginStep(Context& c, const ast::Loop& loop) {
  for (const std::string_view flag : {kBroken, kJumped}) c.frame->bind(flag, {Array::ofBool(false), {}});
  for (const ast::Collect* collect : collectsOf(loop)) c.frame->bind(collectedAs(collect->name.text), {});
}

void run(Context& c, const ast::Collect& collect) {
  Values parts{toTensor(c.b, evaluate(c, *collect.value), "what is collected")};
  if (collect.fill) parts.emplace_back(Array::ofBool(true));
  c.frame->bind(collectedAs(collect.name.text), {makeList(c.b, std::move(parts)), c.b.origin.span});
}

void bindCollected(Context& c, const ast::Collect& collect, const Arrays& stacks,
                   const std::map<std::string, Value>& carried) {
  const Setting<Span> here = c.at(collect.name.span);
  if (stacks.empty()) throw c.b.error("no step reaches this `collect`, so the type of its rows is unknown");
  checkLimits(c.b, stacks.front().type());
  c.b.requireShape(stacks.front().shape());
  const Array rows = collect.fill ? filled(c, *collect.fill, stacks[0], stacks[1], carried) : stacks.front();
  rows.value()->name = collect.name.text;
  c.frame->bind(collect.name.text, {rows, collect.name.span});
}

}  // namespace kiln::frontend
