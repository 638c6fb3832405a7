#pragma once

#include <span>
#include <string>
#include <string_view>

/// Repeated things have names that differ only in their numbers.
namespace kiln::cli {

/// What such names have in common. `relu` and `relu_2` count as two of them.
std::string stemOf(std::string_view name);

/// One name for several with the same stem: `blocks.{0..11}.fc`, or `blocks.*.fc` if there are gaps.
std::string mergeNames(std::span<const std::string> names);

}  // namespace kiln::cli
