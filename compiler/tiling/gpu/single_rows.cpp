#include "compiler/tiling/gpu/single_rows.h"

#include <utility>

#include "compiler/batching/row_copier.h"
#include "compiler/tiling/gpu/task_fit.h"
#include "compiler/tiling/rows/build_tiles.h"

namespace kiln::tiling {
namespace {

using namespace batching;
using namespace ir;

/// Each thread has sums of its own, which no budget limits. They may be so many times its state.
constexpr int64_t kMostSumsPerElement = 4;

/// Whether the loop has something to do even without rows, when no thread would run.
bool needsRows(const Split& split) { return split.checksWithoutRows || !split.seeds.empty(); }

/// Whether threads can leave their parts of a result side by side, along one axis for rows and columns.
bool canBeJoined(const Sharding& row, const Sharding& column) {
  return !row.isMerged() && !column.isMerged() &&
         (!row.isRows() || !column.isRows() || column.axis == row.axis + 1);
}

/// Gives the results that differ between both rows and columns, if they can be put together.
std::optional<ValueSet> resultsOfElements(const Node& loop, const Split& rows, const Split& columns) {
  ValueSet results;
  Size state, sums;
  for (int i = 0; i < std::ssize(loop.results); ++i) {
    const Sharding &row = rows.results[i], &column = columns.results[i];
    if (row.isReplicated() || column.isReplicated()) continue;
    if (!canBeJoined(row, column)) return std::nullopt;
    results.insert(loop.results[i]);
    const Size count = elementCount(column.ofRows(row.ofRows(loop.results[i]->shape(), 1), 1));
    if (row.isPartial() || column.isPartial()) {
      sums += count;
    } else if (i <= loop.get<LoopForm>().carryCount) {
      state += count;
    }
  }
  const bool pays = state != 0 && provablyAtMost(sums, kMostSumsPerElement * state);
  return pays ? std::optional(results) : std::nullopt;
}

/// The axis of a result along which the threads' parts are joined.
int jointAxisOf(const Sharding& row, const Sharding& column) {
  return row.isRows() ? row.axis : column.isRows() ? column.axis : 0;
}

/// A result's shape, with these sizes in the place of its axes of rows and columns.
Shape withJoint(Shape shape, const Sharding& row, const Sharding& column, const Shape& joint) {
  const auto place = shape.begin() + jointAxisOf(row, column);
  shape.insert(shape.erase(place, place + int{row.isRows()} + int{column.isRows()}), joint.begin(),
               joint.end());
  return shape;
}

}  // namespace

RowGroup groupOf(Node& loop, const Split& split) {
  RowGroup group{split.extent, {{&loop, split}}};
  for (size_t i = 0; i < loop.results.size(); ++i)
    if (!split.results[i].isReplicated()) group.escaping.insert(loop.results[i]);
  return group;
}

const Region& oneRowOf(Graph& graph, const RowGroup& group) {
  Builder builder(graph, graph.newRegion());
  RowCopier copier(0, 1);
  for (const Member& member : group.members) copier.copy(builder, *member.node, member.split);
  for (Value* result : resultsOf(group)) builder.region()->results.push_back(copier[result]);
  return *builder.region();
}

std::optional<ElementSplit> splitIntoElements(Graph& graph, Node& loop, const Thresholds& thresholds) {
  for (const Split& rows : splitsOf(loop, Search::Thorough)) {
    RowGroup group = groupOf(loop, rows);
    Node& row = *oneRowOf(graph, group).nodes.back();
    const std::vector<Split> splits = splitsOf(row, Search::Thorough);
    for (size_t i = 0; i < splits.size(); ++i) {
      const std::optional<ValueSet> results = resultsOfElements(loop, rows, splits[i]);
      if (!results || needsRows(rows) || needsRows(splits[i])) continue;
      const Region& element = oneRowOf(graph, groupOf(row, splits[i]));
      if (!fitsThread(element, thresholds) || !fitsKernel(element)) continue;
      group.escaping = *results;
      return ElementSplit{std::move(group), i, splits[i].extent};
    }
  }
  return std::nullopt;
}

Values buildElementTiles(Builder builder, const ElementSplit& split) {
  const auto& [loop, rows, isAlsoUsedOutside] = split.rows.members[0];
  TileBuilder tiles(builder, rows.extent * split.width, 1);
  tiles.tile().form.parallel = true;
  tiles.tile().form.runner = Runner::Thread;
  std::vector<Node*>& nodes = tiles.body().region()->nodes;
  const Size rowIndex = floorDiv(tiles.tile().start(), split.width);
  RowCopier(rowIndex, 1).copy(tiles.body(), *loop, rows);
  const Node& row = *nodes.back();
  nodes.pop_back();
  const Split columns = splitsOf(row, Search::Thorough).at(split.columns);
  RowCopier(tiles.tile().start() - rowIndex * split.width, 1).copy(tiles.body(), row, columns);
  const Values parts = nodes.back()->results;

  std::vector<size_t> given;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (!split.rows.escaping.contains(loop->results[i])) continue;
    given.push_back(i);
    const Shape shape = withJoint(parts[i]->shape(), rows.results[i], columns.results[i], {1});
    tiles.addOutput(tiles.body().reshape(parts[i], shape), jointAxisOf(rows.results[i], columns.results[i]));
  }
  Values results = each(tiles.finish().outputs, &Output::whole);
  for (size_t k = 0; k < given.size(); ++k) {
    const size_t i = given[k];
    const Sharding &ofRows = rows.results[i], &ofColumns = columns.results[i];
    results[k] = builder.reshape(
        results[k], withJoint(loop->results[i]->shape(), ofRows, ofColumns, {rows.extent, split.width}));
    Axes summed;
    if (ofRows.isPartial()) summed.push_back(jointAxisOf(ofRows, ofColumns));
    if (ofColumns.isPartial()) summed.push_back(jointAxisOf(ofRows, ofColumns) + 1);
    if (summed.empty()) continue;
    results[k] = builder.sum(results[k], summed);
    if (std::cmp_less_equal(i, loop->get<LoopForm>().carryCount))
      results[k] = builder.add(Op::Add, {loop->operands[i], results[k]});
  }
  return results;
}

}  // namespace kiln::tiling
