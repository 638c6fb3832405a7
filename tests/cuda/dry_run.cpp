#include "tests/cuda/dry_run.h"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "runtime/model/instance.h"
#include "tests/cuda/standin/standin.h"
#include "tests/support/file_contents.h"
#include "tests/support/scratch_folder.h"

namespace kiln {
namespace {

using Kind = GpuRequest::Kind;

GpuRequest parseRequest(const std::string& line) {
  const auto object = nlohmann::json::parse(line);
  const int device = object.at("device");
  if (object.contains("kernel"))
    return {Kind::Launch, device, object["kernel"], object.at("blocks"), object.at("threads")};
  if (object.contains("call")) return {Kind::Call, device, object["call"]};
  if (object.contains("copy"))
    return {.kind = Kind::Copy,
            .device = device,
            .name = object["copy"],
            .bytes = object.at("bytes"),
            .isPageable = object.value("pageable", false)};
  return {Kind::Wait, device, "wait"};
}

/// Has the stand-in run nothing, on devices with an H100's memory, while it lasts.
class DryStandIn {
 public:
  DryStandIn() { logTo(nullptr); }
  ~DryStandIn() { kiln_standin_configure(&before_); }

  void logTo(const char* path) const {
    kiln_standin_config config = before_;
    config.dry_run = 1;
    config.memory_bytes = int64_t{80} << 30;
    config.log = path;
    kiln_standin_configure(&config);
  }

 private:
  const kiln_standin_config before_ = kiln_standin_get_config();
};

runtime::Inputs zeroInputs(const kiln_descriptor& model, const kiln_entry& entry,
                           const std::map<std::string, int64_t>& dims) {
  runtime::Inputs inputs;
  for (const kiln_dim& dim : runtime::dimsOf(entry))
    inputs.dims.push_back(dim.fixed >= 0 ? dim.fixed : dims.at(dim.name));
  const runtime::Sizes sizes(model, entry, inputs.dims);
  for (const kiln_tensor& argument : runtime::argumentsOf(entry)) {
    inputs.arguments.emplace_back(runtime::toDType(argument.dtype), sizes.shapeOf(argument));
    std::ranges::fill(inputs.arguments.back().bytes(), std::byte{0});
  }
  return inputs;
}

}  // namespace

GpuLog GpuLog::read(const std::string& path) {
  GpuLog log;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) log.requests.push_back(parseRequest(line));
  return log;
}

std::vector<GpuRequest> GpuLog::all(Kind kind) const {
  std::vector<GpuRequest> found = requests;
  std::erase_if(found, [&](const GpuRequest& request) { return request.kind != kind; });
  return found;
}

int64_t GpuLog::mostBlocks() const {
  return requests.empty() ? 0 : std::ranges::max(requests, {}, &GpuRequest::blocks).blocks;
}

std::ostream& operator<<(std::ostream& out, const GpuLog& log) {
  constexpr size_t kMostLines = 80;
  for (const GpuRequest& request : std::span(log.requests).first(std::min(log.requests.size(), kMostLines))) {
    out << '\n' << request.device << ": " << request.name;
    if (request.kind == Kind::Launch)
      out << ", " << request.blocks << " blocks, " << request.threads << " threads";
    if (request.kind == Kind::Copy) out << ", " << request.bytes << " bytes";
  }
  return out << '\n' << log.requests.size() << " in all";
}

GpuLog dryRun(const runtime::Library& library, const std::map<std::string, int64_t>& dims,
              kiln_options options) {
  const ScratchFolder folder;
  const std::string path = folder / "log.jsonl";
  const DryStandIn standIn;
  options.size = sizeof options;
  runtime::Instance instance(library, options);
  const kiln_entry& entry = *library.descriptor().entries;
  runtime::Call call = instance.prepare(entry, zeroInputs(library.descriptor(), entry, dims));
  standIn.logTo(path.c_str());
  instance.run(call);
  return GpuLog::read(path);
}

std::string benchmarkModel(const std::string& name) {
  return readContents("tools/benchmark/models/" + name + ".kiln");
}

}  // namespace kiln
