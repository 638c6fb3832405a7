#pragma once

#include <span>

#include "tools/kiln/command_line.h"

namespace kiln::cli {

/// Throws if one of these options, each of which names a file to write, names the same file as another does,
/// or one that must be kept: the model, its imports or external weights, `--weights` or one of `kept`. Only
/// `--save-weights` may replace `--weights`.
void refuseOverwriting(const CommandLine& line, std::initializer_list<const char*> options,
                       std::vector<std::string> kept);

/// Compares them with `files` alone, for a command that learns of those only once it has the model.
void refuseOverwritingFiles(const CommandLine& line, std::initializer_list<const char*> options,
                            std::span<const std::string> files);

}  // namespace kiln::cli
