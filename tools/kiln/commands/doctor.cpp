#include <gnu/libc-version.h>

#include <algorithm>
#include <utility>

#include "compiler/driver/compile.h"
#include "runtime/machine.h"
#include "runtime/text.h"
#include "tools/kiln/commands/commands.h"
#include "tools/kiln/cuda_survey.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

Json componentJson(const CudaComponent& component) {
  if (component.version.empty()) return Json::object().set("found", false).set("advice", component.advice);
  return Json::object().set("found", true).set("version", component.version).set("path", component.path);
}

Json devicesJson(const std::vector<CudaDevice>& devices) {
  Json list = Json::array();
  for (const CudaDevice& device : devices) {
    list.push(Json::object()
                  .set("name", device.name)
                  .set("architecture", device.architecture)
                  .set("bytes", static_cast<int64_t>(device.bytes)));
  }
  return list;
}

void addLines(Table& table, std::string label, std::string_view text) {
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    table.add({std::exchange(label, ""), std::string(text.substr(start, end - start))});
    start = end + 1;
  }
}

void addCuda(Table& table, const CudaSurvey& cuda) {
  for (const auto& [label, component] : {std::pair("NVRTC", cuda.nvrtc),
                                         {"CUDA driver", cuda.driver},
                                         {"cuBLAS", cuda.cublas},
                                         {"cuSOLVER", cuda.cusolver},
                                         {"cuFFT", cuda.cufft}}) {
    addLines(table, label,
             component.version.empty() ? component.advice : component.version + ", " + component.path);
  }
  std::vector<std::string> lines;
  for (const CudaDevice& device : cuda.devices) {
    lines.push_back(fmt::format("cuda:{} is {} ({}, {})", lines.size(), device.name, device.architecture,
                                formatBytes(device.bytes)));
  }
  if (lines.empty()) lines = {"none found", cuda.deviceAdvice};
  addLines(table, "CUDA devices", join(lines, "\n"));
}

int doctor(const CommandLine& line) {
  line.limitOperands(0);
  const ToolchainInfo info = toolchainInfo();
  const CudaSurvey cuda = surveyCuda();
  std::vector<std::string> targets = {"cpu"};
  if (!cuda.nvrtc.version.empty()) targets.emplace_back("cuda");
  if (line.has("json")) {
    Json::object()
        .set("kiln", info.kilnVersion)
        .set("abi", KILN_ABI_VERSION)
        .set("llvm", info.llvmVersion)
        .set("glibc", gnu_get_libc_version())
        .set("targets", targets)
        .set("cpu", info.cpu)
        .set("cpu_features", info.cpuFeatures)
        .set("cpus", usableCpus())
        .set("available_bytes", availableMemory())
        .set("nvrtc", componentJson(cuda.nvrtc))
        .set("cuda_driver", componentJson(cuda.driver))
        .set("cublas", componentJson(cuda.cublas))
        .set("cusolver", componentJson(cuda.cusolver))
        .set("cufft", componentJson(cuda.cufft))
        .set("cuda_devices", devicesJson(cuda.devices))
        .print();
    return 0;
  }
  Table table("<<");
  table.add({"Kiln", fmt::format("{} (ABI {})", info.kilnVersion, KILN_ABI_VERSION)});
  table.add({"LLVM", info.llvmVersion});
  table.add({"glibc", gnu_get_libc_version()});
  table.add({"Targets", join(targets)});
  table.add({"CPU", fmt::format("{}, {} usable", info.cpu, usableCpus())});
  table.add({"CPU features", join(info.cpuFeatures, " ")});
  table.add({"Memory", formatBytes(availableMemory()) + " available"});
  addCuda(table, cuda);
  table.print();
  return 0;
}

}  // namespace

Command doctorCommand() {
  return {"doctor", "", "Report versions, CPU features and the devices found", {}, doctor};
}

}  // namespace kiln::cli
