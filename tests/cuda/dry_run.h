#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/model/library.h"

// Counts what a call asks of its GPUs, at sizes that the stand-in could never run.

namespace kiln {

/// A line of the stand-in's log.
struct GpuRequest {
  enum class Kind : uint8_t { Launch, Call, Copy, Wait };

  Kind kind;
  int device = 0;
  std::string name;  ///< The kernel, the library's function, or the direction of the copy.
  int64_t blocks = 0;
  int64_t threads = 0;  ///< Of all blocks.
  int64_t bytes = 0;
  bool isPageable = false;  ///< Whether the host's end of a copy is.
};

struct GpuLog {
  static GpuLog read(const std::string& path);

  std::vector<GpuRequest> all(GpuRequest::Kind kind) const;
  std::vector<GpuRequest> launches() const { return all(GpuRequest::Kind::Launch); }
  std::vector<GpuRequest> calls() const { return all(GpuRequest::Kind::Call); }
  int64_t waits() const { return std::ssize(all(GpuRequest::Kind::Wait)); }
  /// Of the launch that has the most.
  int64_t mostBlocks() const;

  std::vector<GpuRequest> requests;
};

/// The first lines, for a failed test to show.
std::ostream& operator<<(std::ostream& out, const GpuLog& log);

/// The log of one call of the first entry, with arguments of zeros, while the stand-in runs nothing.
GpuLog dryRun(const runtime::Library& library, const std::map<std::string, int64_t>& dims = {},
              kiln_options options = {});

/// The text of one of the benchmark's models, such as "mlp_train".
std::string benchmarkModel(const std::string& name);

}  // namespace kiln
