#include "compiler/tapes/streams/repeat_loops.h"

#include <algorithm>

#include "compiler/analysis/recomputations.h"
#include "compiler/ir/clone.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/variants.h"
#include "compiler/tapes/streams/row_work.h"

namespace kiln::tapes {
namespace {

using namespace analysis;
using namespace ir;

constexpr int kMostRepeatsOfALoop = 3;

/// A pass is worth a loop only if the one before it can then do without the rows.
std::optional<SecondPass> nextPassOver(const Region& region, size_t place, const ValueSet& variables) {
  const Node& node = *region.nodes[place];
  if (node.op != Op::Loop) return std::nullopt;
  const Loop loop = Loop::of(node);
  const auto after = std::span(region.nodes).subspan(place + 1);
  if (!loop.runsToCapacity() || loop.outputs.empty() || anyIn(node.results, variables)) return std::nullopt;
  std::optional<SecondPass> pass = findSecondPass(node, after, region);
  const auto isVariable = [&](const Node* rows) { return anyIn(rows->results, variables); };
  if (!pass || std::ranges::any_of(pass->rowNodes, isVariable)) return std::nullopt;
  return findRowWork(node, loop.outputs, after.first(pass->place), region, variables) ? pass : std::nullopt;
}

bool isSlowerWithItsRows(const Region& region, size_t place, const ValueSet& variables) {
  const Node& node = *region.nodes[place];
  if (node.op != Op::Loop || !Loop::of(node).runsToCapacity()) return false;
  const std::optional<RowWork> work = findRowWork(
      node, Loop::of(node).outputs, std::span(region.nodes).subspan(place + 1), region, variables);
  return work && work->isSlower();
}

/// Gives the readers from the pass on rows of their own, and gives the place of the loop that makes them.
size_t repeatFor(Graph& graph, Region& region, size_t place, const SecondPass& pass) {
  const Node& loop = *region.nodes[place];
  const size_t start = place + 1 + pass.place;
  Region rest{{}, {region.nodes.begin() + start, region.nodes.end()}};
  region.nodes.resize(start);
  Builder builder(graph, &region);
  Cloner copies;
  copies.clone(builder, loop);
  for (Value* result : each(Loop::of(loop).carries, &Carry::final)) copies.map(result, result);
  for (const Node* node : pass.rowNodes) copies.clone(builder, *node);
  replaceUses(rest, [&](Value* value) { return copies[value]; });
  region.nodes.insert(region.nodes.end(), rest.nodes.begin(), rest.nodes.end());
  return start;
}

/// Gives the branch between the variants, making it if some loop would gain.
const Node* variantsFor(Function& function) {
  const Region& body = *function.body;
  const auto existing =
      std::ranges::find_if(body.nodes, [](const Node* node) { return choosesVariant(*node); });
  if (existing != body.nodes.end()) return *existing;
  const ValueSet variables = variablesIn(body);
  for (size_t place = 0; place < body.nodes.size(); ++place) {
    if (!nextPassOver(body, place, variables) && !isSlowerWithItsRows(body, place, variables)) continue;
    // The variants end with the last node that has a row for each step.
    const Size& steps = body.nodes[place]->get<LoopForm>().capacity;
    const auto readsRows = [&](const Node* node) {
      return std::ranges::any_of(node->operands, [&](const Value* operand) {
        return exactQuotient(elementCount(operand->shape()), steps).has_value();
      });
    };
    const auto end = std::find_if(body.nodes.rbegin(), body.nodes.rend(), readsRows).base();
    return passes::splitThroughDerivatives(function, end - body.nodes.begin() - 1);
  }
  return nullptr;
}

}  // namespace

void repeatLoops(Function& function) {
  const Node* branch = variantsFor(function);
  if (!branch) return;
  Region& lean = *branch->regions[0];
  const ValueSet variables = variablesIn(lean);
  const TileBounds bounds(function);
  RecomputationLog log(function, bounds);
  std::unordered_map<const Node*, int> repeats;
  for (size_t place = 0; place < lean.nodes.size(); ++place) {
    const Node* loop = lean.nodes[place];
    const std::optional<SecondPass> pass = nextPassOver(lean, place, variables);
    if (!pass || repeats[loop] == kMostRepeatsOfALoop) continue;
    const size_t copy = repeatFor(function.graph, lean, place, *pass);
    repeats[lean.nodes[copy]] = repeats[loop] + 1;
    log.noteWork(*loop, Nesting().within(*branch));
  }
  passes::removeDeadCode(function);
}

}  // namespace kiln::tapes
