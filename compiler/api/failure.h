#pragma once

#include "runtime/include/kiln/exception.h"

namespace kiln {

/// Says what the exception in flight means to the user.
Exception explainFailure();

}  // namespace kiln
