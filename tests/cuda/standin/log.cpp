#include "tests/cuda/standin/log.h"

#include <fmt/core.h>

#include <cstdlib>

// Names are identifiers of PTX or C, so none needs escaping.

namespace kiln::standin {

void Log::open(const std::string& path) {
  file_ = path.empty() ? std::ofstream() : std::ofstream(path, std::ios::app);
  if (path.empty() || file_.is_open()) return;
  fmt::print(stderr, "CUDA stand-in: cannot write the log `{}`\n", path);
  std::abort();
}

void Log::launch(int device, std::string_view kernel, uint64_t blocks, uint64_t threads) {
  write(device, fmt::format(R"("kernel": "{}", "blocks": {}, "threads": {})", kernel, blocks, threads));
}

void Log::call(int device, std::string_view function) {
  write(device, fmt::format(R"("call": "{}")", function));
}

void Log::copy(int device, std::string_view direction, uint64_t bytes) {
  write(device, fmt::format(R"("copy": "{}", "bytes": {})", direction, bytes));
}

void Log::hostCopy(int device, std::string_view direction, uint64_t bytes, bool isPageable) {
  write(device, fmt::format(R"("copy": "{}", "bytes": {}, "pageable": {})", direction, bytes, isPageable));
}

void Log::wait(int device) { write(device, R"("wait": true)"); }

/// The stand-in is never destroyed, so nothing else would flush the file.
void Log::write(int device, const std::string& members) {
  if (file_.is_open()) file_ << fmt::format("{{{}, \"device\": {}}}\n", members, device) << std::flush;
}

}  // namespace kiln::standin
