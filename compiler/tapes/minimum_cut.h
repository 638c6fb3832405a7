#pragma once

#include <limits>
#include <vector>

namespace kiln::tapes {

/// A flow network whose cheapest cut is found by Dinic's method.
class MinimumCut {
 public:
  static constexpr int kSource = 0;
  static constexpr int kSink = 1;
  static constexpr double kUncuttable = std::numeric_limits<double>::infinity();

  int addVertex();
  /// Every path from the source to the sink must have an edge that can be cut.
  void addEdge(int from, int to, double capacity);

  void solve();
  bool isOnSourceSide(int vertex) const { return levels_[vertex] >= 0; }

 private:
  struct Edge {
    int to;
    double spare;
  };

  bool findLevels();
  void saturateShortestPaths();

  std::vector<Edge> edges_;  // Each is followed by its opposite.
  std::vector<std::vector<int>> leaving_ = {{}, {}};
  std::vector<int> levels_;
};

}  // namespace kiln::tapes
