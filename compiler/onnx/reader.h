#pragma once

#include <optional>
#include <string>

#include "compiler/onnx/model.h"

namespace kiln::onnx {

/// Whether a file's name ends in `.onnx`, in either case.
bool isModelPath(const std::string& path);

/// Reads a file with its external data. `bytes` may stand in for its contents. Throws a Diagnostic if it is
/// damaged; what Kiln merely cannot compile is left for the translation to report.
Model readModel(const std::string& path, const std::optional<std::string>& bytes = {});

}  // namespace kiln::onnx
