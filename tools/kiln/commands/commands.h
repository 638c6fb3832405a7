#pragma once

#include "tools/kiln/command_line.h"

namespace kiln::cli {

Command buildCommand();
Command checkCommand();
Command runCommand();
Command trainCommand();
Command summaryCommand();
Command memoryCommand();
Command inspectCommand();
Command benchCommand();
Command doctorCommand();

}  // namespace kiln::cli
