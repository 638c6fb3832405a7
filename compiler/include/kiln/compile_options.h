#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace kiln {

struct ModelSource {
  std::string path;                 ///< Names the model in messages; imports are looked up beside it.
  std::optional<std::string> text;  ///< Stands in for the file's contents.
};

/// Code that is added to a model to find numerical faults.
enum class Check : uint8_t {
  None,
  Nans,               ///< A call fails at the first operation that gives one.
  NansAndInfinities,  ///< Or that makes an infinity of finite numbers.
  Gradients,  ///< For `kiln run --check-grad`: each entry gives only a table, whose layout may change.
};

struct CompileOptions {
  std::map<std::string, std::string> defines;  ///< `-D H=256`: overrides consts.
  std::map<std::string, int64_t> dims;         ///< `--dim B=32`: specialises the code for one size.
  std::vector<std::string> includeDirectories;
  std::string cpu = "native";  ///< "native", "portable", "aarch64", or a name such as "x86-64-v3".
  bool optimize = true;        ///< False skips the optional passes.
  bool verify = false;         ///< Checks the IR after every pass, not only the last.
  std::string target = "cpu";  ///< "cpu" or "cuda".
  /// By default "native" for `compile`, and otherwise "sm_80" and "sm_90".
  std::vector<std::string> cudaArchitectures;
  bool allowTf32 = false;  ///< Lets cuBLAS round the operands of `f32` products to 10 bits.
  Check check = Check::None;
  bool flushSubnormals = false;     ///< Takes them as zero, since some CPUs are slow on them.
  std::vector<std::string> frozen;  ///< `--freeze 'body.*'`: patterns for the params that are not trained.
  std::string validation;  ///< For `kiln train`: an entry that also returns what its metrics were divided by.
};

}  // namespace kiln
