#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/toolchain/cpu.h"

namespace kiln::toolchain {

/// A C++ file. It can include the embedded headers, and nothing else.
struct Unit {
  std::string name;  ///< Without an extension.
  std::string text;
  InstructionSet instructions;
  int optimization = 2;       ///< As in `-O2`.
  bool debugInfo = false;     ///< Inlined templates count as the lines that use them.
  int64_t embeddedBytes = 0;  ///< Of the files that it includes with `.incbin`.
};

enum class Product { Object, Assembly, LlvmIr };

/// The options that decide what Clang makes of a unit.
std::vector<std::string> compilerFlags(const Unit& unit);

/// Runs Clang in this process. Kiln wrote the unit, so an error in it is an InternalError. Too little memory
/// is a std::system_error or a std::bad_alloc.
std::string compile(const Unit& unit, Product product = Product::Object);

std::string llvmVersion();

}  // namespace kiln::toolchain
