#include "tools/kiln/terminal/repeats.h"

#include <algorithm>
#include <tuple>

#include "tools/kiln/terminal/numbered_names.h"

namespace kiln::cli {

std::vector<Repeats> findRepeats(std::span<const LayerItem> items, const kiln_descriptor& model,
                                 const LayerOutline& outline, size_t room) {
  const bool folds = !outline.showsAll() && items.size() > room;
  const auto layerOf = [&](size_t item) {
    return items[item].layer < 0 ? "" : model.layers[items[item].layer].name;
  };
  // In an ONNX file each repeat has lines of its own. So items match by which of their layer's lines they
  // have.
  std::map<std::pair<int, std::string>, std::map<std::string, size_t>> lines;
  std::map<std::tuple<int, std::string, size_t>, size_t> places;
  std::vector<Repeats> groups;
  for (size_t i = 0; i < items.size(); ++i) {
    const auto& [layer, source, likeness] = items[i];
    if (!outline.includes(layer)) continue;
    std::map<std::string, size_t>& own = lines[{layer, likeness}];
    const size_t line = folds ? own.try_emplace(source, own.size()).first->second : i;
    const auto [place, isNew] = places.try_emplace({outline.roleOf(layer), likeness, line}, groups.size());
    if (isNew) groups.push_back({.source = source});
    groups[place->second].items.push_back(i);
  }
  for (Repeats& group : groups) {
    std::vector<std::string> names;
    names.reserve(group.items.size());
    for (const size_t item : group.items) names.emplace_back(layerOf(item));
    group.layer = mergeNames(names);
    if (std::ranges::any_of(group.items, [&](size_t item) { return items[item].source != group.source; }))
      group.source += ", …";
  }
  return groups;
}

}  // namespace kiln::cli
