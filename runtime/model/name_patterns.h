#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// In a pattern, `*` stands for any text, dots included. All else stands for itself.

namespace kiln::runtime {

/// What each `*` stands for, if the name matches. The earlier ones take as little as they can.
std::optional<std::vector<std::string_view>> matchPattern(std::string_view pattern, std::string_view name);

/// From 0 to 1: the share of their pairs of neighbouring letters that two names have in common.
double likeness(std::string_view one, std::string_view other);

/// The few that are most like `name`, best first.
std::vector<std::string> nearestNames(std::string_view name, std::span<const std::string> names);

}  // namespace kiln::runtime
