#pragma once

#include "codegen_templates/library/cpu_model.h"
#include "codegen_templates/library/shell.h"
#include "codegen_templates/thread_pool_impl.h"

const kiln_functions kn::kShell = kShellFor<CpuModel>;
