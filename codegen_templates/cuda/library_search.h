#pragma once

#include "codegen_templates/library/libc.h"
#include "codegen_templates/library/text.h"

// Where NVIDIA's libraries are sought: by a built library, by the compiler and by `kiln doctor` alike.

namespace kn::cuda {

/// Its files are named by its own version, which need not be the toolkit's.
struct NvidiaLibrary {
  const char* title;
  const char* ofCuda13;
  const char* ofCuda12;
  const char* package;  ///< On PyPI. That for CUDA 12 ends in `-cu12`.
};

constexpr NvidiaLibrary kNvrtc = {"NVRTC", "libnvrtc.so.13", "libnvrtc.so.12", "nvidia-cuda-nvrtc"};
constexpr NvidiaLibrary kCublas = {"cuBLAS", "libcublas.so.13", "libcublas.so.12", "nvidia-cublas"};
constexpr NvidiaLibrary kCusolver = {"cuSOLVER", "libcusolver.so.12", "libcusolver.so.11", "nvidia-cusolver"};
constexpr NvidiaLibrary kCufft = {"cuFFT", "libcufft.so.12", "libcufft.so.11", "nvidia-cufft"};

/// Stands for the version of a driver where there is none.
constexpr int kAnyDriver = 0;

namespace {

/// Loads the first copy that a driver can run. It stays loaded: NVIDIA's libraries are not safe to unload.
class LibrarySearch {
 public:
  /// `driverVersion` is as `cuDriverGetVersion` gives it.
  LibrarySearch(const NvidiaLibrary& library, int driverVersion)
      : library_(library), takesCuda13_(driverVersion == kAnyDriver || driverVersion >= 13000) {
    if (takesCuda13_) load(library.ofCuda13);
    load(library.ofCuda12);
    lookInToolkit(variable("CUDA_HOME"));
    lookInToolkit(variable("CUDA_PATH"));
    lookInToolkit(folder("/usr/local/cuda"));
    lookInToolkit(folder("/opt/cuda"));
    lookInToolkit(variable("CONDA_PREFIX"));
    lookOnPythonPath();
    const Folder prefixes[] = {prefixOfProgram(), variable("VIRTUAL_ENV"), variable("CONDA_PREFIX")};
    for (const Folder& prefix : prefixes) lookIn(prefix, "/lib/python3*/*-packages/nvidia/*/lib/");
    lookIn(variable("HOME"), "/.local/lib/python3*/*-packages/nvidia/*/lib/");
    lookIn(folder("/usr/local"), "/lib/python3*/*-packages/nvidia/*/lib/");
  }

  /// Null if there is none.
  void* handle() const { return handle_; }

  /// Says why there is none, and on a second line what to do.
  void explain(Text text) const {
    text << "cannot load " << library_.title << " (" << error_ << ")\nInstall version "
         << (takesCuda13_ ? "12 or 13" : "12") << " of the CUDA toolkit"
         << (takesCuda13_ ? "" : ", since the driver runs no later one") << ", or `pip install "
         << library_.package << (takesCuda13_ ? "" : "-cu12")
         << "`. If it is installed, set CUDA_HOME, or add its folder to LD_LIBRARY_PATH.";
  }

 private:
  /// An empty one is skipped.
  struct Folder {
    const char* start;
    const char* end;
  };

  static Folder folder(const char* path) {
    return path == nullptr ? Folder{} : Folder{path, path + __builtin_strlen(path)};
  }

  static Folder variable(const char* name) { return folder(libc::trustedVariable(name)); }

  /// The `env` of `env/bin/python`, as it was started: an environment's Python is a link to another's.
  static Folder prefixOfProgram() {
    const auto* program = __builtin_bit_cast(const char*, libc::auxiliaryValue(libc::kProgramPath));
    if (program == nullptr || libc::auxiliaryValue(libc::kIsPrivileged) != 0) return {};
    const char* name = __builtin_strrchr(program, '/');
    constexpr int kLength = sizeof "/bin" - 1;
    if (name == nullptr || name - program < kLength) return {};
    return __builtin_strncmp(name - kLength, "/bin", kLength) == 0 ? Folder{program, name - kLength}
                                                                   : Folder{};
  }

  void lookInToolkit(Folder root) {
    lookIn(root, "/lib64/");
    lookIn(root, "/lib/");
  }

  void lookOnPythonPath() {
    const Folder list = variable("PYTHONPATH");
    for (const char* start = list.start; start != list.end;) {
      const char* colon = __builtin_strchr(start, ':');
      lookIn({start, colon != nullptr ? colon : list.end}, "/nvidia/*/lib/");
      start = colon != nullptr ? colon + 1 : list.end;
    }
  }

  void lookIn(Folder root, const char* pattern) {
    if (takesCuda13_) loadMatches(root, pattern, library_.ofCuda13);
    loadMatches(root, pattern, library_.ofCuda12);
  }

  [[gnu::noinline]] void loadMatches(Folder root, const char* pattern, const char* name) {
    if (handle_ != nullptr || root.start == root.end) return;
    char whole[4096];
    Text text(whole);
    for (const char* next = root.start; next != root.end; ++next) {
      if (__builtin_strchr("\\*?[", *next) != nullptr) text << '\\';
      text << *next;
    }
    text << pattern << name;
    libc::Matches matches{};
    if (libc::findMatches(whole, 0, nullptr, &matches) == 0) {
      for (libc::Size i = 0; i < matches.count; ++i) load(matches.paths[i]);
    }
    libc::releaseMatches(&matches);
  }

  /// Keeps the first error, unless that only says that the loader's path has no such file.
  [[gnu::noinline]] void load(const char* path) {
    if (handle_ != nullptr) return;
    handle_ = libc::openLibrary(path, libc::kBindNowAndNeverUnload);
    if (handle_ != nullptr) return;
    const char* error = libc::loaderError();
    const bool isAbsent =
        __builtin_strncmp(error, path, __builtin_strlen(path)) == 0 && __builtin_strchr(path, '/') == nullptr;
    if (*error_ == '\0' || (!isAbsent && !hasFoundFile_)) Text(error_) << error;
    hasFoundFile_ = hasFoundFile_ || !isAbsent;
  }

  const NvidiaLibrary& library_;
  bool takesCuda13_;
  bool hasFoundFile_ = false;
  void* handle_ = nullptr;
  char error_[512] = {};
};

}  // namespace
}  // namespace kn::cuda
