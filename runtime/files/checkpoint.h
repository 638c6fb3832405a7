#pragma once

#include "runtime/files/stored_array.h"

namespace kiln::runtime {

/// Opens weights as they are published: an archive, the index of one in shards, or a folder that holds
/// either.
Archive openCheckpoint(const std::string& path);

/// The files that it would read.
std::vector<std::string> checkpointFiles(const std::string& path);

}  // namespace kiln::runtime
