#pragma once

#include <functional>

#include "compiler/ir/module.h"
#include "compiler/report/anatomy.h"
#include "compiler/schedule/loop_ir/program.h"

namespace kiln::report {

Place placeOf(const ir::Origin& origin);

/// The launch that holds a kernel's statements: its own, or the one inside that shares them between threads.
const schedule::Launch& innerOf(const schedule::Launch& launch);

struct KernelFacts {
  std::string entryFunction;
  std::function<std::string(const schedule::Launch&)> functionOf;
  std::function<int64_t(const std::string&)> valueOf;  ///< For each of the entry's symbols.
};

std::vector<Kernel> listKernels(const ir::Module& module, const ir::Function& function,
                                const schedule::Entry& entry, const KernelFacts& facts);

}  // namespace kiln::report
