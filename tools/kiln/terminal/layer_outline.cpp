#include "tools/kiln/terminal/layer_outline.h"

#include <algorithm>
#include <queue>

#include "runtime/text.h"
#include "tools/kiln/model.h"
#include "tools/kiln/terminal/numbered_names.h"

namespace kiln::cli {
namespace {

/// No more layers than this are listed as they are, and no more rows are made for others.
constexpr size_t kMostOutlineRows = 40;
constexpr size_t kMostSiblings = 24;
/// A layer is not opened for less than this share of the whole.
constexpr double kLeastShare = 0.01;
/// Nor if this much of it would be one row.
constexpr double kDominantShare = 0.95;
/// Layers that are not neighbours fold only from this many on, so that a block's two norms keep their places.
constexpr size_t kLeastScatteredRepeats = 3;

/// `blocks` names `blocks.0` too, though a list is no layer.
bool isNamedBy(std::string_view layer, std::string_view name) {
  return layer.starts_with(name) &&
         (layer.size() == name.size() || layer[name.size()] == '.' || layer[name.size()] == '/');
}

/// Is the same for layers that repeat one another.
std::string likenessOf(const Summary::Row& layer) {
  return fmt::format("{}\n{}\n{}\n{}\n{}\n{}", stemOf(layer.name), layer.kind, layer.device,
                     layer.parametersInside, layer.stateBytesInside, layer.outputText());
}

}  // namespace

class LayerOutline::Builder {
 public:
  Builder(const LayerOutline& outline, std::vector<double> weights)
      : outline_(outline),
        layers_(outline.summary_.rows),
        weights_(outline.withInner(std::move(weights), [](double& outer, double inner) { outer += inner; })) {
  }

  std::vector<Row> build() {
    size_t count = 0;
    for (int layer = 0; layer < std::ssize(layers_); ++layer)
      count += outline_.includes(layer) && weights_[layer] > 0;
    folds_ = !outline_.showsAll_ && count > kMostOutlineRows;
    Group top;
    top.inner = groupsOf({&outline_.roots_});
    if (folds_ && !outline_.depth_) {
      openHeaviest(top);
    } else {
      openLevels(top, outline_.depth_.value_or(INT64_MAX));
    }
    std::vector<Row> rows;
    addRows(top, 0, rows);
    return rows;
  }

 private:
  struct Group {
    std::vector<int> layers;
    double weight = 0;
    bool isRest = false;
    std::vector<Group> inner;  // Empty unless it is open.
  };

  void add(Group& group, int layer) const {
    group.layers.push_back(layer);
    group.weight += weights_[layer];
  }

  /// Folds the repeats in each list of siblings, and merges the lists' groups with their counterparts.
  std::vector<Group> groupsOf(const std::vector<const std::vector<int>*>& families) const {
    std::vector<Group> groups;
    std::map<std::pair<std::string, int>, size_t>
        places;  // By likeness, and the count of earlier such groups.
    for (const std::vector<int>* siblings : families) {
      std::map<std::string, size_t> repeats;
      for (const int layer : *siblings) ++repeats[likenessOf(layers_[layer])];
      std::map<std::string, int> runs;
      std::string previous;
      for (const int layer : *siblings) {
        if (weights_[layer] <= 0) continue;
        const std::string likeness = likenessOf(layers_[layer]);
        const bool joins = folds_ && (likeness == previous || repeats[likeness] >= kLeastScatteredRepeats);
        int& run = runs[likeness];
        if (!joins || run == 0) ++run;
        const auto [place, isNew] = places.try_emplace({likeness, run}, groups.size());
        add(isNew ? groups.emplace_back() : groups[place->second], layer);
        previous = likeness;
      }
    }
    return groups;
  }

  std::vector<Group> groupsInside(const Group& group) const {
    std::vector<const std::vector<int>*> families;
    families.reserve(group.layers.size());
    for (const int layer : group.layers) families.push_back(&outline_.children_[layer]);
    return groupsOf(families);
  }

  void openLevels(Group& open, int64_t levels) const {
    if (levels == 1) return;
    for (Group& group : open.inner) {
      group.inner = groupsInside(group);
      openLevels(group, levels - 1);
    }
  }

  /// Keeps the heaviest in their order, and gives the others one row.
  std::vector<Group> shortened(std::vector<Group> groups, size_t most) const {
    if (groups.size() <= most) return groups;
    std::vector<Group*> heaviest;
    for (Group& group : groups) heaviest.push_back(&group);
    std::ranges::stable_sort(heaviest, std::greater(), &Group::weight);
    Group rest{.isRest = true};
    for (Group* group : std::span(heaviest).subspan(most - 1)) {
      for (const int layer : std::exchange(group->layers, {})) add(rest, layer);
    }
    std::erase_if(groups, [](const Group& group) { return group.layers.empty(); });
    groups.push_back(std::move(rest));
    return groups;
  }

  /// Whether its inner groups say more than it does: not so if they are its weights and a bias.
  bool isWorthOpening(const Group& group, std::span<const Group> inner) const {
    return std::ranges::none_of(inner, [&](const Group& part) {
      return part.weight > kDominantShare * group.weight && !hasInner(part);
    });
  }

  void openHeaviest(Group& top) const {
    top.inner = shortened(std::move(top.inner), kMostOutlineRows);
    size_t rowCount = top.inner.size();
    const auto isLighter = [](const Group* one, const Group* other) { return one->weight < other->weight; };
    std::priority_queue<Group*, std::vector<Group*>, decltype(isLighter)> closed(isLighter);
    for (Group& group : top.inner) {
      top.weight += group.weight;
      closed.push(&group);
    }
    while (!closed.empty() && closed.top()->weight >= kLeastShare * top.weight) {
      Group& group = *closed.top();
      closed.pop();
      if (group.isRest) continue;
      std::vector<Group> inner = shortened(groupsInside(group), kMostSiblings);
      if (rowCount + inner.size() > kMostOutlineRows || !isWorthOpening(group, inner)) continue;
      rowCount += inner.size();
      group.inner = std::move(inner);
      for (Group& part : group.inner) closed.push(&part);
    }
    for (Group& group : top.inner) closeWrappers(group);
  }

  /// One row inside another says nothing new.
  static void closeWrappers(Group& group) {
    for (Group& part : group.inner) closeWrappers(part);
    if (group.inner.size() == 1 && group.inner.front().inner.empty()) group.inner.clear();
  }

  bool hasInner(const Group& group) const {
    return std::ranges::any_of(group.layers, [&](int layer) {
      return std::ranges::any_of(outline_.children_[layer], [&](int inner) { return weights_[inner] > 0; });
    });
  }

  std::string labelOf(const Group& group) const {
    if (group.isRest) return "(others)";
    std::vector<std::string> names;
    names.reserve(group.layers.size());
    for (const int layer : group.layers) names.push_back(layers_[layer].name);
    const std::string& kind = layers_[group.layers.front()].kind;
    return kind.empty() ? mergeNames(names) : fmt::format("{} ({})", mergeNames(names), kind);
  }

  void addRows(const Group& open, int depth, std::vector<Row>& rows) const {
    for (const Group& group : open.inner) {
      const bool isOpen = !group.inner.empty();
      rows.push_back({fmt::format("{:{}}{}", "", 2 * depth, labelOf(group)), group.layers, isOpen,
                      group.isRest, group.layers.size() > 1 || (!isOpen && hasInner(group))});
      addRows(group, depth + 1, rows);
    }
  }

  const LayerOutline& outline_;
  const std::vector<Summary::Row>& layers_;
  std::vector<double> weights_;  // With those of the layers inside.
  bool folds_ = false;
};

LayerOutline::LayerOutline(const Summary& summary, const CommandLine& line)
    : summary_(summary),
      depth_(line.integer("depth", 1)),
      showsAll_(line.has("all")),
      isFiltered_(line.has("layer")),
      children_(summary.rows.size()),
      isIncluded_(summary.rows.size(), true) {
  for (int layer = 0; layer < std::ssize(summary.rows); ++layer) {
    const int parent = summary.rows[layer].parent;
    (parent < 0 ? roots_ : children_[parent]).push_back(layer);
  }
  std::map<std::pair<int, std::string>, int> roles;
  for (const Summary::Row& layer : summary.rows)
    roles_.push_back(
        roles.try_emplace({roleOf(layer.parent), likenessOf(layer)}, roles.size()).first->second);
  if (isFiltered_) select(line.text("layer"));
}

void LayerOutline::select(const std::string& name) {
  const std::vector<int> outermost = std::exchange(roots_, {});
  int nearest = -1;
  for (int layer = 0; layer < std::ssize(summary_.rows); ++layer) {
    const Summary::Row& row = summary_.rows[layer];
    const bool isInside = row.parent >= 0 && isIncluded_[row.parent];
    isIncluded_[layer] = isInside || isNamedBy(row.name, name);
    if (isIncluded_[layer] && !isInside) roots_.push_back(layer);
    if (isNamedBy(name, row.name) && !children_[layer].empty()) nearest = layer;
  }
  if (!roots_.empty()) return;
  std::vector<std::string> choices;
  for (const int layer : nearest < 0 ? outermost : children_[nearest])
    choices.push_back(summary_.rows[layer].name);
  throw Error(Fault::Usage, "--layer: there is no layer {}; {}", quote(name),
              choices.empty() ? "the model has none" : "there are " + listNames(choices));
}

std::vector<LayerOutline::Row> LayerOutline::rows(std::vector<double> weights) const {
  return Builder(*this, std::move(weights)).build();
}

void warnOfIdleOutlineOptions(const CommandLine& line) {
  if (line.has("json")) warnOfIdleOptions(line, {"depth", "layer"}, "--json lists everything");
}

void printOutlineHint(std::span<const LayerOutline::Row> rows) {
  if (std::ranges::any_of(rows, &LayerOutline::Row::hidesRows))
    fmt::print("Repeated layers are added up in one row. See more with --depth N, --layer NAME or --all.\n");
}

}  // namespace kiln::cli
