#include "compiler/toolchain/nvrtc_library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <vector>

#include "compiler/support/device_error.h"
#include "compiler/support/headroom.h"

namespace kiln::toolchain {
namespace {

constexpr const char* kNvrtcVariable = "KILN_NVRTC";
constexpr const char* kNvrtcNames[] = {"libnvrtc.so.13", "libnvrtc.so.12"};
constexpr int64_t kNvrtcMappedBytes = 192 * kMebibyte;

/// What is found stays loaded: NVIDIA's libraries are not safe to unload.
void* loadForGood(const std::string& path) { return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL); }

/// The first is empty, and stands for the loader's own path.
std::vector<std::string> toolkitFolders() {
  std::vector<std::string> folders = {""};
  for (const char* prefix :
       {static_cast<const char*>(std::getenv("CUDA_HOME")),
        static_cast<const char*>(std::getenv("CUDA_PATH")), "/usr/local/cuda", "/opt/cuda"}) {
    if (!prefix || !*prefix) continue;
    for (const char* folder : {"/lib64/", "/lib/"}) folders.push_back(prefix + std::string(folder));
  }
  return folders;
}

void* findNvrtc() {
  if (const char* chosen = std::getenv(kNvrtcVariable); chosen && *chosen) {
    if (void* handle = loadForGood(chosen)) return handle;
    throw DeviceError("cannot load NVRTC: {}\nSet {} to the path of {} or {}, or unset it.", dlerror(),
                      kNvrtcVariable, kNvrtcNames[0], kNvrtcNames[1]);
  }
  for (const std::string& folder : toolkitFolders()) {
    for (const char* name : kNvrtcNames) {
      if (void* handle = loadForGood(folder + name)) return handle;
    }
  }
  throw DeviceError(
      "cannot find NVRTC ({} or {}), which compiles for CUDA\nInstall the CUDA toolkit, version 12 or 13. If "
      "it is installed, set CUDA_HOME to its folder or {} to the library.",
      kNvrtcNames[0], kNvrtcNames[1], kNvrtcVariable);
}

NvrtcLibrary loadNvrtc() {
  requireHeadroom(kNvrtcMappedBytes);  // Or else it would seem to be missing.
  void* handle = findNvrtc();
  const auto bind = [&]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(handle, name));
    if (!function) throw DeviceError("{}\nKiln needs NVRTC from CUDA 12 or 13.", dlerror());
  };
  NvrtcLibrary library;
  int (*getVersion)(int* major, int* minor) = nullptr;
  bind(getVersion, "nvrtcVersion");
  bind(library.getErrorString, "nvrtcGetErrorString");
  bind(library.getNumSupportedArchs, "nvrtcGetNumSupportedArchs");
  bind(library.getSupportedArchs, "nvrtcGetSupportedArchs");
  bind(library.createProgram, "nvrtcCreateProgram");
  bind(library.destroyProgram, "nvrtcDestroyProgram");
  bind(library.compileProgram, "nvrtcCompileProgram");
  bind(library.ptx.getSize, "nvrtcGetPTXSize");
  bind(library.ptx.get, "nvrtcGetPTX");
  bind(library.cubin.getSize, "nvrtcGetCUBINSize");
  bind(library.cubin.get, "nvrtcGetCUBIN");
  bind(library.log.getSize, "nvrtcGetProgramLogSize");
  bind(library.log.get, "nvrtcGetProgramLog");
  getVersion(&library.major, &library.minor);

  Dl_info place{};
  dladdr(reinterpret_cast<void*>(getVersion), &place);
  library.path = place.dli_fname;
  // NVRTC looks for its other half on the loader's path only, but is content with one that is loaded.
  const std::string folder = library.path.substr(0, library.path.rfind('/') + 1);
  loadForGood(fmt::format("{}libnvrtc-builtins.so.{}.{}", folder, library.major, library.minor));
  return library;
}

}  // namespace

const NvrtcLibrary& NvrtcLibrary::get() {
  static const NvrtcLibrary library = loadNvrtc();
  return library;
}

}  // namespace kiln::toolchain
