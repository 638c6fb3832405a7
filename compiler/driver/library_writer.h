#pragma once

#include <string>
#include <vector>

#include "compiler/driver/compile.h"
#include "compiler/driver/stage_clock.h"
#include "compiler/driver/variant.h"

namespace kiln::driver {

/// Compiles the variants, best first, into one library. A path that ends in `.a` gets a static one.
void writeLibrary(const ir::Module& module, const Platform& platform, const std::vector<Variant>& variants,
                  const std::string& path, const LibraryOptions& options, StageClock& clock);

}  // namespace kiln::driver
