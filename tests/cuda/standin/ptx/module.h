#pragma once

#include <map>
#include <optional>

#include "tests/cuda/standin/ptx/kernel.h"
#include "tests/cuda/standin/ptx/tokens.h"

namespace kiln::standin {

struct FunctionSource {
  std::vector<Declaration> results;
  std::vector<Declaration> parameters;
  std::optional<Tokens> body;
  bool isKernel = false;
  uint64_t maxThreads = kMaxThreads;
};

/// PTX that has been loaded onto a device: its variables are allocated, and its kernels decoded.
class Module {
 public:
  /// Throws a Failure if the PTX has anything that cannot be interpreted.
  Module(std::string text, Memory& memory, int device);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  struct Release {
    Memory* memory;
    void operator()(Region* region) const { memory->release(region->base); }
  };
  using Variable = std::unique_ptr<Region, Release>;

  const std::string text;
  int capability = 0;  ///< The least that a device must have.
  std::map<std::string_view, FunctionSource> functions;
  std::map<std::string_view, Variable> variables;  ///< Global and constant.
  std::map<std::string_view, Declaration> sharedVariables;
  std::map<std::string_view, Kernel> kernels;

 private:
  void readVariable(Tokens& tokens, Memory& memory, int device);
  uint64_t readInitialValue(Tokens& tokens) const;
  void readFunction(Tokens& tokens, bool isKernel);
};

}  // namespace kiln::standin
