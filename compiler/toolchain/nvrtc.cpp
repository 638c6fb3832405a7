#include "compiler/toolchain/nvrtc.h"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <string_view>

#include "compiler/support/device_error.h"
#include "compiler/support/diagnostic.h"
#include "compiler/support/headroom.h"
#include "compiler/toolchain/embedded.h"
#include "compiler/toolchain/nvrtc_library.h"

namespace kiln::toolchain {
namespace {

constexpr const char* kNvrtcFlags[] = {"--std=c++17", "--device-as-default-execution-space",
                                       "--disable-warnings",
                                       // Kiln's arithmetic: FMA is explicit, and the rest is IEEE's.
                                       "--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false",
                                       // The process may be someone else's.
                                       "--modify-stack-limit=false"};

constexpr int64_t kNvrtcFixedBytes = 128 * kMebibyte;
constexpr int64_t kNvrtcBytesPerCharacter = 2000;

class NvrtcProgram {
 public:
  NvrtcProgram(const std::string& source, const std::string& name) {
    std::vector<const char*> headers;
    std::vector<const char*> paths;
    for (const EmbeddedFile& header : embeddedHeaders()) {
      headers.push_back(header.contents.data());
      paths.push_back(header.path.data());
    }
    check(nvrtc_.createProgram(&program_, source.c_str(), (name + ".cu").c_str(),
                               static_cast<int>(headers.size()), headers.data(), paths.data()));
  }
  NvrtcProgram(const NvrtcProgram&) = delete;
  NvrtcProgram& operator=(const NvrtcProgram&) = delete;
  ~NvrtcProgram() { nvrtc_.destroyProgram(&program_); }

  void compile(const std::vector<const char*>& flags) {
    const int result = nvrtc_.compileProgram(program_, static_cast<int>(flags.size()), flags.data());
    if (result == NvrtcLibrary::kBuiltinsMissing) {
      throw DeviceError("{} is incomplete: {}Install the rest of NVRTC beside it.", nvrtc_.path, log());
    }
    if (result != 0 && result != NvrtcLibrary::kOutOfMemory) {
      throw InternalError("NVRTC refused the generated code:\n{}", log());
    }
    check(result);
  }

  std::string cubin() const { return read(nvrtc_.cubin); }
  std::string ptx() const { return readText(nvrtc_.ptx); }
  std::string log() const { return readText(nvrtc_.log); }

 private:
  void check(int result) const {
    if (result == NvrtcLibrary::kOutOfMemory) throw std::bad_alloc();
    if (result != 0) throw InternalError("NVRTC failed: {}", nvrtc_.getErrorString(result));
  }

  std::string read(const NvrtcLibrary::Output& output) const {
    size_t size = 0;
    check(output.getSize(program_, &size));
    std::string bytes(size, '\0');
    if (size > 0) check(output.get(program_, bytes.data()));
    return bytes;
  }

  std::string readText(const NvrtcLibrary::Output& output) const {
    std::string text = read(output);
    text.erase(text.find_last_not_of('\0') + 1);
    return text;
  }

  const NvrtcLibrary& nvrtc_ = NvrtcLibrary::get();
  NvrtcLibrary::Program program_ = nullptr;
};

void checkCudaArchitecture(const std::string& architecture) {
  std::string known;
  for (const int number : nvrtcInfo().architectures) {
    const std::string real = fmt::format("sm_{}", number);
    if (architecture == real || architecture == fmt::format("compute_{}", number)) return;
    known += (known.empty() ? "" : ", ") + real;
  }
  throw OptionError("unknown CUDA architecture `{}`: NVRTC {} knows {}", architecture, nvrtcInfo().version,
                    known);
}

/// The 12 of "12 registers", where `unit` first occurs; zero where it does not.
int64_t amountOf(std::string_view unit, std::string_view text) {
  const size_t end = text.find(unit);
  if (end == std::string_view::npos) return 0;
  return std::atoll(&text[text.find_last_not_of("0123456789", end - 1) + 1]);
}

/// Reads the assembler's report, which has a section for each kernel.
std::vector<KernelResources> resourcesIn(std::string_view log) {
  constexpr std::string_view kHeading = "Compiling entry function '";
  std::vector<KernelResources> kernels;
  for (size_t start = log.find(kHeading); start != std::string_view::npos;) {
    start += kHeading.size();
    const size_t end = log.find(kHeading, start);
    const std::string_view section = log.substr(start, end - start);
    kernels.push_back({.name = std::string(section.substr(0, section.find('\''))),
                       .registers = amountOf(" registers", section),
                       .sharedBytes = amountOf(" bytes smem", section),
                       .stackBytes = std::max(amountOf(" bytes stack frame", section),
                                              amountOf(" bytes cumulative stack size", section)),
                       .spillStoreBytes = amountOf(" bytes spill stores", section),
                       .spillLoadBytes = amountOf(" bytes spill loads", section)});
    start = end;
  }
  std::ranges::sort(kernels, {}, &KernelResources::name);
  return kernels;
}

}  // namespace

CudaBinary compileCuda(const std::string& source, const std::string& architecture,
                       const CudaOptions& options) {
  checkCudaArchitecture(architecture);
  const std::string target = "--gpu-architecture=" + architecture;
  std::vector<const char*> flags(std::begin(kNvrtcFlags), std::end(kNvrtcFlags));
  flags.push_back(target.c_str());
  if (architecture.starts_with("sm_")) flags.push_back("--ptxas-options=-v");
  if (options.lineInfo) flags.push_back("--generate-line-info");
  // Since 12.9 NVRTC has a cache, for which it starts the driver, and from which it gives no report.
  const NvrtcLibrary& nvrtc = NvrtcLibrary::get();
  if (std::pair(nvrtc.major, nvrtc.minor) >= std::pair(12, 9)) flags.push_back("--no-cache");

  requireHeadroom(kNvrtcFixedBytes + kNvrtcBytesPerCharacter * std::ssize(source));
  NvrtcProgram program(source, options.name);
  program.compile(flags);
  return {program.ptx(), program.cubin(), resourcesIn(program.log())};
}

NvrtcInfo nvrtcInfo() {
  const NvrtcLibrary& nvrtc = NvrtcLibrary::get();
  int count = 0;
  nvrtc.getNumSupportedArchs(&count);
  std::vector<int> architectures(count);
  nvrtc.getSupportedArchs(architectures.data());
  return {fmt::format("{}.{}", nvrtc.major, nvrtc.minor), nvrtc.path, std::move(architectures)};
}

}  // namespace kiln::toolchain
