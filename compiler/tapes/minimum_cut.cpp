#include "compiler/tapes/minimum_cut.h"

#include <algorithm>

namespace kiln::tapes {

int MinimumCut::addVertex() {
  leaving_.emplace_back();
  return leaving_.size() - 1;
}

void MinimumCut::addEdge(int from, int to, double capacity) {
  leaving_[from].push_back(edges_.size());
  edges_.push_back({to, capacity});
  leaving_[to].push_back(edges_.size());
  edges_.push_back({from, 0});
}

void MinimumCut::solve() {
  while (findLevels()) saturateShortestPaths();
}

bool MinimumCut::findLevels() {
  levels_.assign(leaving_.size(), -1);
  levels_[kSource] = 0;
  std::vector<int> queue{kSource};
  for (size_t head = 0; head < queue.size(); ++head) {
    for (const int edge : leaving_[queue[head]]) {
      const auto [to, spare] = edges_[edge];
      if (spare <= 0 || levels_[to] >= 0) continue;
      levels_[to] = levels_[queue[head]] + 1;
      queue.push_back(to);
    }
  }
  return levels_[kSink] >= 0;
}

void MinimumCut::saturateShortestPaths() {
  std::vector<size_t> tried(leaving_.size());
  std::vector<int> path;
  while (true) {
    const int vertex = path.empty() ? kSource : edges_[path.back()].to;
    if (vertex == kSink) {
      double flow = kUncuttable;
      for (const int edge : path) flow = std::min(flow, edges_[edge].spare);
      for (const int edge : path) {
        edges_[edge].spare -= flow;
        edges_[edge ^ 1].spare += flow;
      }
      path.erase(std::find_if(path.begin(), path.end(), [&](int edge) { return edges_[edge].spare <= 0; }),
                 path.end());
    } else if (tried[vertex] < leaving_[vertex].size()) {
      const int edge = leaving_[vertex][tried[vertex]];
      if (edges_[edge].spare > 0 && levels_[edges_[edge].to] == levels_[vertex] + 1) {
        path.push_back(edge);
      } else {
        ++tried[vertex];
      }
    } else if (path.empty()) {
      return;
    } else {
      ++tried[edges_[path.back() ^ 1].to];
      path.pop_back();
    }
  }
}

}  // namespace kiln::tapes
