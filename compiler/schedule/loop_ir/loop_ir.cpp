#include "compiler/schedule/loop_ir/loop_ir.h"

#include "compiler/support/overloaded.h"

namespace kiln::schedule {
namespace {

void visitLeaves(const Expr& expr, const std::function<void(const Expr&)>& visit) {
  const auto* apply = std::get_if<Apply>(&expr);
  if (!apply) return visit(expr);
  for (const Expr& operand : apply->operands) visitLeaves(operand, visit);
}

void visitAll(Expr& expr, const std::function<void(Expr&)>& visit) {
  if (auto* apply = std::get_if<Apply>(&expr))
    for (Expr& operand : apply->operands) visitAll(operand, visit);
  visit(expr);
}

template <class B, class S>
std::vector<B*> innerBlocks(S& statement) {
  if (auto* loop = std::get_if<For>(&statement)) return {&loop->body};
  if (auto* branch = std::get_if<If>(&statement)) return {&branch->then, &branch->otherwise};
  if (auto* launch = std::get_if<Launch>(&statement)) return {&launch->body};
  return {};
}

}  // namespace

std::string typeName(ir::DType dtype, int lanes) {
  const std::string element(dtype == ir::DType::Bool ? "u8" : ir::nameOf(dtype));
  return lanes == 1 ? element : "Vec<" + element + ", " + std::to_string(lanes) + ">";
}

Work& Work::operator+=(const Work& other) {
  flops += other.flops;
  bytes += other.bytes;
  operations.insert(operations.end(), other.operations.begin(), other.operations.end());
  return *this;
}

void forEachLeaf(const Statement& statement, const std::function<void(const Expr&)>& visit) {
  const auto each = [&](const auto&... exprs) { (visitLeaves(exprs, visit), ...); };
  const auto ofSharing =
      Overloaded{[&](const SharedRange& range) { each(Frame{}, range.extent, range.cyclesPerItem); },
                 [&](const SharedTasks& tasks) {
                   each(Frame{}, tasks.count, tasks.workersPerTask, Pointer{tasks.holder, 0});
                 },
                 [&](const Callback& callback) {
                   for (const Expr& operand : callback.routine.operands) each(operand);
                 },
                 [&](const Grid& grid) { each(Frame{}, grid.blocks); }, [](std::monostate) {}};
  std::visit(Overloaded{[&](const Allocate& allocate) {
                          if (!allocate.buffer->isOnStack()) each(Frame{});
                        },
                        [&](const Assign& assign) { each(assign.target, assign.value); },
                        [&](const For& loop) { each(loop.begin, loop.end, loop.step); },
                        [&](const If& branch) { each(branch.condition); },
                        [&](const Launch& launch) {
                          if (launch.profileSite) each(Frame{});
                          std::visit(ofSharing, launch.sharing);
                        },
                        [](const Jump&) {}, [&](const auto& withValue) { each(withValue.value); }},
             statement.alternatives());
}

void forEachExpr(Statement& statement, const std::function<void(Expr&)>& visit) {
  if (auto* define = std::get_if<Define>(&statement)) visitAll(define->value, visit);
  if (auto* bind = std::get_if<Bind>(&statement)) visitAll(bind->value, visit);
  if (auto* evaluate = std::get_if<Evaluate>(&statement)) visitAll(evaluate->value, visit);
  if (auto* branch = std::get_if<If>(&statement)) visitAll(branch->condition, visit);
  if (auto* assign = std::get_if<Assign>(&statement)) {
    visitAll(assign->target, visit);
    visitAll(assign->value, visit);
  }
}

std::vector<const Block*> blocksOf(const Statement& statement) { return innerBlocks<const Block>(statement); }
std::vector<Block*> blocksOf(Statement& statement) { return innerBlocks<Block>(statement); }

}  // namespace kiln::schedule
