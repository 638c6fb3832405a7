#include "compiler/toolchain/nvrtc_library.h"

#include <dlfcn.h>

#include <cstdlib>

#include "codegen_templates/cuda/library_search.h"
#include "compiler/support/device_error.h"
#include "compiler/support/headroom.h"

namespace kiln::toolchain {
namespace {

constexpr const char* kNvrtcVariable = "KILN_NVRTC";
constexpr int64_t kNvrtcMappedBytes = 192 * kMebibyte;

/// What is found stays loaded: NVIDIA's libraries are not safe to unload.
void* loadForGood(const std::string& path) { return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL); }

void* findNvrtc() {
  using namespace kn::cuda;
  if (const char* chosen = std::getenv(kNvrtcVariable); chosen && *chosen) {
    if (void* handle = loadForGood(chosen)) return handle;
    throw DeviceError("cannot load NVRTC: {}\nSet {} to the path of {} or {}, or unset it.", dlerror(),
                      kNvrtcVariable, kNvrtc.ofCuda13, kNvrtc.ofCuda12);
  }
  if (void* handle = LibrarySearch(kNvrtc, cudaDriverVersion()).handle()) return handle;
  // One that is too new for this driver can still build for another machine.
  const LibrarySearch search(kNvrtc, kAnyDriver);
  if (search.handle()) return search.handle();
  char advice[1024];
  search.explain(kn::Text(advice));
  throw DeviceError("{} Or set {} to the library.", advice, kNvrtcVariable);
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

int cudaDriverVersion() {
  void* driver = loadForGood("libcuda.so.1");
  const auto ask = reinterpret_cast<int (*)(int*)>(driver ? dlsym(driver, "cuDriverGetVersion") : nullptr);
  int version = 0;
  return ask && ask(&version) == 0 ? version : kn::cuda::kAnyDriver;
}

const NvrtcLibrary& NvrtcLibrary::get() {
  static const NvrtcLibrary library = loadNvrtc();
  return library;
}

}  // namespace kiln::toolchain
