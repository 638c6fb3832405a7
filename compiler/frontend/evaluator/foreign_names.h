#pragma once

#include <span>
#include <string_view>

/// How Kiln spells the names of Python, NumPy, SciPy, JAX and PyTorch.
namespace kiln::frontend {

struct ForeignNames {
  std::string_view names;  // Separated by spaces.
  std::string_view ours;

  bool includes(std::string_view name) const;
};

/// With advice. A name may have one dot, and stands for any longer one that ends so.
std::span<const ForeignNames> foreignFunctions();
/// With a parameter's name, or else advice.
std::span<const ForeignNames> foreignKeywords();
/// With the start of their functions' names in std/stats.kiln.
std::span<const ForeignNames> foreignDistributions();

/// Whether it is a usual name for a Python package, or a part of one.
bool isForeignPackage(std::string_view name);

}  // namespace kiln::frontend
