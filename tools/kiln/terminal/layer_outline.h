#pragma once

#include "runtime/model/summary.h"
#include "tools/kiln/command_line.h"

namespace kiln::cli {

inline constexpr Option kDepthOption = {"depth", "N", "show this many levels of layers"};
inline constexpr Option kLayerOption = {"layer", "NAME", "show only this layer, and those inside it"};
inline constexpr Option kAllOption = {"all", nullptr, "show every row, and fold none"};

inline constexpr const char* kOutsideLayers = "(in no layer)";

/// Fits a model's layers on a screen: repeated ones share a row, and only the heaviest are opened.
class LayerOutline {
 public:
  struct Row {
    std::string label;        ///< Indented, and with the kind.
    std::vector<int> layers;  ///< Places in the summary's rows.
    bool isOpen = false;      ///< The layers inside these have rows below.
    bool isRest = false;      ///< These have nothing in common but that they did not fit.
    bool hidesRows = false;
  };

  /// Reads the three options above.
  LayerOutline(const Summary& summary, const CommandLine& line);

  bool showsAll() const { return showsAll_; }
  /// Whether `--layer` lets it through. -1 stands for what is in no layer.
  bool includes(int layer) const { return layer < 0 ? !isFiltered_ : isIncluded_[layer]; }
  /// Is the same for layers that repeat one another, in layers that do.
  int roleOf(int layer) const { return layer < 0 ? -1 : roles_[layer]; }

  /// `weights` are the layers' own, and may leave out the last. A layer in which there is none gets no row.
  std::vector<Row> rows(std::vector<double> weights) const;

  /// Adds what each layer has to all those around it.
  template <class Amount, class Add>
  std::vector<Amount> withInner(std::vector<Amount> amounts, Add add) const {
    amounts.resize(summary_.rows.size());
    for (size_t layer = amounts.size(); layer-- > 0;) {
      if (const int parent = summary_.rows[layer].parent; parent >= 0) add(amounts[parent], amounts[layer]);
    }
    return amounts;
  }

 private:
  class Builder;

  void select(const std::string& name);

  const Summary& summary_;
  std::optional<int64_t> depth_;
  bool showsAll_;
  bool isFiltered_;
  std::vector<int> roots_;
  std::vector<std::vector<int>> children_;
  std::vector<int> roles_;
  std::vector<bool> isIncluded_;
};

/// JSON always has everything.
void warnOfIdleOutlineOptions(const CommandLine& line);

/// Says how to see more, if the rows hide anything.
void printOutlineHint(std::span<const LayerOutline::Row> rows);

}  // namespace kiln::cli
