#include "runtime/machine.h"

#include "codegen_templates/library/machine.h"

namespace kiln::runtime {

int64_t availableMemory() { return kn::machine::availableMemory(); }

int64_t usableCpus() { return kn::machine::usableCpus(); }

}  // namespace kiln::runtime
