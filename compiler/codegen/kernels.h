#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/codegen/citations.h"
#include "compiler/codegen/table_pool.h"
#include "compiler/schedule/loop_ir/program.h"

namespace kiln::codegen {

/// `kernel_3_h`: no other kernel of the program has it. Its function's symbol ends in it, unless an earlier
/// kernel has the same code.
std::string kernelName(const schedule::Launch& launch);

/// The symbol of the function that each kernel runs, by `Launch::number`.
std::unordered_map<int, std::string> kernelFunctions(const schedule::Program& program,
                                                     const std::string& prefix);

/// C++ for a program's entries and kernels, as at most `maxUnits` translation units, the largest first. Entry
/// i is `void <prefix>entry_<i>(kn::Call&)`, and every other symbol starts with the prefix too. The routines
/// of each `Entry::routines` must be linked in, and so must the tables.
std::vector<std::string> printKernels(const schedule::Program& program, const std::string& prefix,
                                      TablePool& tables, int maxUnits,
                                      Citations citations = Citations::Comments);

struct CudaSource {
  std::string text;
  std::vector<std::string> kernels;  // Their symbols, by the numbers that the host launches them with.
};

/// The kernels that a program's entries launch on GPUs.
CudaSource printCudaKernels(const schedule::Program& program, const std::string& prefix,
                            Citations citations = Citations::Comments);

}  // namespace kiln::codegen
