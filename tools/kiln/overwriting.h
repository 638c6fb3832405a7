#pragma once

#include "tools/kiln/command_line.h"

namespace kiln::cli {

/// Throws if one of these options, each of which names a file to write, names a file that must be kept or the
/// same as another does.
void refuseOverwriting(const CommandLine& line, std::initializer_list<const char*> options,
                       std::vector<std::string> kept);

}  // namespace kiln::cli
