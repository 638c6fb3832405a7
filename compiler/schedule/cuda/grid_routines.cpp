#include "compiler/schedule/cuda/grid_routines.h"

#include <algorithm>

#include "codegen_templates/cuda/rounds.h"

namespace kiln::schedule {
namespace {

using ir::Op;
using ir::Size;

/// Each block of a running sum adds up the totals of all the parts before its own.
constexpr int64_t kMostScanParts = 512;

int64_t sortTileOf(const Thresholds& thresholds) {
  return std::min<int64_t>(thresholds.sortTile, kn::kSortTile);
}

void lowerSort(CudaEmitter& emitter, Storage& storage, const ir::Node& node) {
  ir::Value* x = node.operand(0);
  const Size rows = leadingCount(x, 1), length = x->shape().back(), kept = node.result()->shape().back();
  const auto* selection = std::get_if<ir::Selection>(&node.attribute);
  const Expr ranking = selection ? aggregate("Ranking", {flag(selection->ascends), flag(selection->isNanLast),
                                                         flag(selection->reversesTies)})
                                 : call("sortedOrder", {});
  const Expr input = denseInput(emitter, x), output = denseOutput(storage, node.result());

  const int64_t tile = sortTileOf(emitter.thresholds());
  const Size pitch = selection ? ir::minimum(length, ir::ceilDiv(length, tile) * kept) : length;
  const auto wordsIfLongerThan = [&](int64_t most) -> Expr {
    const ir::Type type{ir::DType::I64, {rows * indicatorOf(length - most - 1), pitch}};
    return Pointer{emitter.allocateInWorkspace(type, "scratch"), 0, true};
  };
  // The last pass writes the result instead of `first`, so that is needed only if there are three.
  const GridSort sort{.rows = rows,
                      .length = length,
                      .kept = kept,
                      .first = node.op == Op::Argsort ? output : wordsIfLongerThan(2 * tile),
                      .second = wordsIfLongerThan(tile),
                      .pitch = pitch,
                      .keys = call(node.op == Op::Sort ? "rankedElements" : "rankedPlaces",
                                   {ranking, input, length, output, kept})};
  launchSort(emitter, kernelNameOf(node), sort, routineWork(node, 0));
}

/// One launch finds the totals of the parts of each line, and another continues from them.
void lowerRunningSum(CudaEmitter& emitter, Storage& storage, const ir::Node& node) {
  const int axis = node.get<ir::Accumulation>().axis;
  const ir::Shape& shape = node.result()->shape();
  const Size& length = shape[axis];
  const Size outer = ir::elementCount({shape.begin(), shape.begin() + axis});
  const Size inner = ir::elementCount({shape.begin() + axis + 1, shape.end()});
  const Size lines = outer * inner, strips = outer * ir::ceilDiv(inner, kn::kWarpThreads);
  const Size elements = length * ir::minimum(inner, kn::kWarpThreads);
  const int64_t shortest = emitter.thresholds().shortestScanPart;
  const Size useful = indicatorOf(elements - 4 * shortest - 1) * ir::floorDiv(elements, shortest);
  const Size allowed = ir::floorDiv(Size::symbol(ir::kQuotaSymbol), lines * sizeof(double));
  const Size wanted = ir::minimum(useful, ir::floorDiv(kMostScanParts, strips));
  const Size parts = ir::provablyAtMost(wanted, 1) ? 1 : ir::maximum(ir::minimum(wanted, allowed), 1);

  RoutineCall scan = cumulativeCall(emitter, storage, node);
  const std::string name = kernelNameOf(node);
  if (parts != 1) {
    const ir::DType dtype = ir::isFloat(node.result()->dtype()) ? ir::DType::F64 : node.result()->dtype();
    const Size isCut = indicatorOf(parts - 2);
    const Size room = ir::minimum(lines * parts, kMostScanParts * kn::kWarpThreads) * isCut;
    const Buffer* totals = emitter.allocateInWorkspace({dtype, {room}}, "partials");
    std::vector<Expr> arguments(scan.arguments.begin(), scan.arguments.end() - 1);
    arguments.insert(arguments.end(), {parts, Pointer{totals, 0, true}});
    emitter.launchFunction(name, strips * parts * isCut, {0, node.result()->type.bytes(), {&node}},
                           "sumParts", std::move(arguments));
    scan.arguments.insert(scan.arguments.end(), {parts, Pointer{totals, 0}});
  }
  const bool hasThreadPerLine = parts == 1 && ir::provablyAtMost(length, kn::kBlockThreads);
  emitter.launchFunction(name, hasThreadPerLine ? ir::ceilDiv(lines, kn::kBlockThreads) : strips * parts,
                         routineWork(node, scan.flops), scan.function, std::move(scan.arguments));
}

}  // namespace

bool isGridRoutine(const ir::Node& node) {
  if (node.op == Op::Cumulative) return node.get<ir::Accumulation>().combiner == ir::Combiner::Sum;
  return node.op == Op::Sort || node.op == Op::Argsort || node.op == Op::ArgTopK;
}

void lowerGridRoutine(CudaEmitter& emitter, Storage& storage, const ir::Node& node) {
  node.op == Op::Cumulative ? lowerRunningSum(emitter, storage, node) : lowerSort(emitter, storage, node);
}

void launchSort(CudaEmitter& emitter, const std::string& name, const GridSort& sort, const Work& work) {
  const int64_t tile = sortTileOf(emitter.thresholds());
  const Expr plan =
      aggregate("SortPlan", {sort.rows, sort.length, sort.kept, tile, sort.first, sort.second, sort.pitch});
  const Size tiles = sort.rows * ir::ceilDiv(sort.length, tile);
  // Short rows share a block. Each has less than twice the threads that it needs.
  const Size threads = 2 * sort.rows * ir::ceilDiv(sort.length, kn::kWordsPerThread);
  const Size blocks =
      tile == kn::kSortTile ? ir::minimum(tiles, ir::ceilDiv(threads, kn::kBlockThreads)) : tiles;
  emitter.launchFunction(name, blocks, work, "sortTiles", {plan, sort.keys});
  if (ir::provablyAtMost(sort.length, tile)) return;
  const Size passes = emitter.bind("passes", call("roundsToReach", {sort.length, tile, 2}));
  emitter.repeat(passes, false, [&](const Size& pass) {
    emitter.launchFunction(name, tiles, work, "mergeRuns", {plan, sort.keys, pass + 1});
  });
}

}  // namespace kiln::schedule
