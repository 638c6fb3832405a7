#include "compiler/tapes/minimum_cut.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace kiln::tapes {
namespace {

TEST(MinimumCut, IsAsCheapAsAnyPartition) {
  constexpr int kVertices = 8;
  struct Edge {
    int from, to, capacity;
  };
  std::minstd_rand random(1);
  for (int round = 0; round < 200; ++round) {
    MinimumCut cut;
    while (cut.addVertex() < kVertices - 1) {
    }
    std::vector<Edge> edges(20);
    for (Edge& edge : edges) {
      edge = {int(random() % kVertices), int(random() % kVertices), int(random() % 9)};
      cut.addEdge(edge.from, edge.to, edge.capacity);
    }
    const auto costOf = [&](unsigned sourceSide) {
      int cost = 0;
      for (const Edge& edge : edges)
        cost += (sourceSide >> edge.from & 1) > (sourceSide >> edge.to & 1) ? edge.capacity : 0;
      return cost;
    };
    int cheapest = costOf(1);
    for (unsigned others = 0; others < 1U << (kVertices - 2); ++others)
      cheapest = std::min(cheapest, costOf(others << 2 | 1));

    cut.solve();
    unsigned found = 0;
    for (int vertex = 0; vertex < kVertices; ++vertex)
      found |= unsigned{cut.isOnSourceSide(vertex)} << vertex;
    ASSERT_EQ(found & 3, 1U);
    ASSERT_EQ(costOf(found), cheapest);
  }
}

}  // namespace
}  // namespace kiln::tapes
