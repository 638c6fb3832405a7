#pragma once

#include "tests/cuda/standin/vendor_api.h"

// Apart from api.h, because a file cannot have these and the toolkit's declarations too.

namespace kiln::standin {

#define KILN_STANDIN_DECLARE(name, ...) extern "C" int name(__VA_ARGS__);
KILN_STANDIN_FUNCTIONS(KILN_STANDIN_DECLARE)
KILN_STANDIN_VENDOR_FUNCTIONS(KILN_STANDIN_DECLARE)
extern "C" const char* cublasGetStatusString(int status);
#undef KILN_STANDIN_DECLARE

}  // namespace kiln::standin
