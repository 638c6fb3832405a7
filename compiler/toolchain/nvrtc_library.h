#pragma once

#include <cstddef>
#include <string>

namespace kiln::toolchain {

/// NVRTC's functions, declared here so that Kiln builds without the CUDA toolkit. They return 0 for success.
struct NvrtcLibrary {
  using Program = struct NvrtcProgramState*;
  static constexpr int kOutOfMemory = 1;
  static constexpr int kBuiltinsMissing = 7;

  /// Loads the library, once. Throws DeviceError, and tries again the next time, if there is none.
  static const NvrtcLibrary& get();

  std::string path;
  int major = 0;
  int minor = 0;

  const char* (*getErrorString)(int result);
  int (*getNumSupportedArchs)(int* count);
  int (*getSupportedArchs)(int* architectures);
  int (*createProgram)(Program* program, const char* source, const char* name, int headerCount,
                       const char* const* headers, const char* const* headerNames);
  int (*destroyProgram)(Program* program);
  int (*compileProgram)(Program program, int optionCount, const char* const* options);

  struct Output {
    int (*getSize)(Program program, size_t* size);
    int (*get)(Program program, char* bytes);
  };
  Output ptx;
  Output cubin;
  Output log;
};

/// 12040 for CUDA 12.4, or 0 where there is no driver. It starts no GPU.
int cudaDriverVersion();

}  // namespace kiln::toolchain
