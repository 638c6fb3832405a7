#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <map>
#include <tuple>

#include "compiler/onnx/model.h"
#include "compiler/support/diagnostic.h"

namespace kiln::onnx {

/// Reads the tensors of one file. No size that the file claims is allocated before its bytes are found.
class TensorReader {
 public:
  explicit TensorReader(std::string modelPath) : modelPath_(std::move(modelPath)) {}

  /// Empties the message, so that a model is in memory only once.
  Constant take(::onnx::TensorProto& tensor);

  std::vector<std::string> dataFiles() const;

 private:
  struct DataFile {
    std::string path;  // As the model names it.
    uint64_t bytesRead = 0;
    std::map<std::tuple<uint64_t, uint64_t, ir::DType>, ir::Literal> ranges;  // Tensors may share one.
  };

  ir::Literal readFlat(const ::onnx::TensorProto& tensor, ir::DType dtype, int64_t count);
  ir::Literal readInline(const ::onnx::TensorProto& tensor, ir::DType dtype, int64_t count) const;
  ir::Literal readExternal(const ::onnx::TensorProto& tensor, ir::DType dtype, int64_t count);
  std::filesystem::path resolve(const ::onnx::TensorProto& tensor, const std::string& location) const;
  Diagnostic damaged(const ::onnx::TensorProto& tensor, const std::string& fault) const;

  std::string modelPath_;
  std::map<std::filesystem::path, DataFile> dataFiles_;
};

}  // namespace kiln::onnx
