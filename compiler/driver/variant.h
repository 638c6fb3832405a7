#pragma once

#include <string>
#include <vector>

#include "compiler/codegen/kernels.h"
#include "compiler/driver/platform.h"
#include "compiler/report/description.h"
#include "compiler/schedule/loop_ir/program.h"
#include "compiler/toolchain/clang.h"

namespace kiln::driver {

/// A model scheduled for one instruction set, or for GPUs with that on their host.
class Variant {
 public:
  Variant(const ir::Module& module, toolchain::InstructionSet instructions, bool optimize,
          const Platform& platform);
  Variant(const Variant&) = delete;  // A program points into itself.
  Variant(Variant&&) = default;

  const toolchain::InstructionSet& instructions() const { return instructions_; }

  report::Description describe(const ir::Module& module, const std::string& name,
                               const report::WeightLayout& weights) const;

  /// The model's own code, cut into at most that many units. Its large constants are added to `tables`.
  std::vector<toolchain::Unit> kernels(codegen::TablePool& tables, int maxUnits,
                                       codegen::Citations citations = codegen::Citations::Comments) const;
  codegen::CudaSource gpuKernels(codegen::Citations citations = codegen::Citations::Comments) const;
  /// The routines that the kernels call.
  std::vector<toolchain::Unit> routines() const;
  std::vector<std::string> entrySymbols() const;
  std::string symbolPrefix() const;
  const schedule::Program& program() const { return program_; }

 private:
  toolchain::InstructionSet instructions_;
  bool flushesSubnormals_;
  schedule::Program program_;
};

}  // namespace kiln::driver
