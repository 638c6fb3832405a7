#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/codegen/citations.h"
#include "compiler/codegen/table_pool.h"
#include "compiler/schedule/loop_ir/program.h"

namespace kiln::codegen {

struct Function {
  std::string symbol;
  std::string comment;
  std::string signature;
  std::string body;
  bool isLaunched = false;  // On a GPU, by the host.

  std::string text() const;
};

/// The text of a program. Each function comes after those that it calls.
struct Functions {
  std::vector<Function> onHost;
  std::vector<Function> onGpu;
  std::unordered_map<int, std::string> symbols;  // The function that a kernel runs, by `Launch::number`.
};

/// Kernels that differ only in names and numbers become one function, unless directives tell them apart.
Functions printFunctions(const schedule::Program& program, const std::string& prefix, Citations citations,
                         TablePool& tables);

}  // namespace kiln::codegen
