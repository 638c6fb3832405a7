#pragma once

#include <memory>

#include "tests/programs/program_file.h"

namespace kiln::programs {

struct Outcome {
  std::map<std::string, Numbers> results;
  std::optional<std::string> failure;
};

/// An open instance of a test program.
class Model {
 public:
  virtual ~Model() = default;
  virtual Outcome call(const std::string& entry, const Words& arguments) = 0;
};

std::unique_ptr<Model> interpret(const ProgramFile& program, bool optimize);
std::unique_ptr<Model> build(const ProgramFile& program, bool optimize);
std::unique_ptr<Model> buildShrunk(const ProgramFile& program, bool optimize);
std::unique_ptr<Model> buildForGpus(const ProgramFile& program, bool optimize);

inline constexpr double kSingleTolerance = 1e-5;
inline constexpr double kDoubleTolerance = 1e-9;

}  // namespace kiln::programs
