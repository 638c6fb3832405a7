#pragma once

#include "compiler/ir/module.h"

namespace kiln::tapes {

/// Where collected rows are read again together with a total over all of them, as for a variance or for
/// attention over the steps, adds a lean variant that runs their loop again for each such pass.
/// `reduceRowsInLoops` can then move each pass into a loop of its own. Work on rows that is slower inside
/// their loop gets a lean variant too.
void repeatLoops(ir::Function& function);

}  // namespace kiln::tapes
