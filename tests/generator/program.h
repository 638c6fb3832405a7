#pragma once

#include <map>
#include <span>

#include "tests/generator/code.h"

namespace kiln::generator {

using Dims = std::map<std::string, int64_t>;

/// `K=2 M=17 N=0`.
std::string toString(const Dims& dims);

inline constexpr const char* kDimNames[] = {"N", "M", "K"};

/// The message of every `assert`. No call may fail for another reason.
inline constexpr const char* kAssertion = "as planned";

/// Results by these names are compared with finite differences. `by_x` is the gradient of `cost` by the
/// argument `x`, and `along_x` is its derivative in the direction of the argument `tangent_x`.
inline constexpr std::string_view kCost = "cost", kGradientPrefix = "by_", kSlopePrefix = "along_",
                                  kTangentPrefix = "tangent_";

/// One exported function, and the calls to make of it. What its body does not mention is not printed.
struct Program {
  struct Argument {
    std::string name;
    ir::Type type;
  };

  uint64_t seed = 0;                                // It also decides the arguments' values.
  std::map<std::string, std::string> declarations;  // By name. Programs share only those that are the same.
  std::vector<Argument> arguments;
  std::vector<std::string> results;
  Code body = Code::list("\n");
  std::vector<Dims> calls;  // The cheapest first.

  std::string entryName() const { return "p" + std::to_string(seed); }
};

/// A model with an entry for each program, in order.
std::string modelText(std::span<const Program> programs);

/// A program's model, with its calls in comments.
std::string describe(const Program& program);

}  // namespace kiln::generator
