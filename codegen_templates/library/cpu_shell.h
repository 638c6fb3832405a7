#pragma once

#include "codegen_templates/cpu/thread_pool_impl.h"
#include "codegen_templates/library/cpu_model.h"
#include "codegen_templates/library/shell.h"

const kiln_functions kn::kShell = kShellFor<CpuModel>;
