#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <map>
#include <tuple>

#include "compiler/onnx/model.h"
#include "compiler/support/diagnostic.h"
#include "compiler/support/mapped_file.h"

namespace kiln::onnx {

/// Reads the tensors of one file. No size that the file claims is allocated before its bytes are found.
/// Large tensors stay in their files, which are mapped.
class TensorReader {
 public:
  explicit TensorReader(std::string modelPath) : modelPath_(std::move(modelPath)) {}

  /// Gives a tensor the `raw_data` that was left in the model's file.
  void lend(const ::onnx::TensorProto& tensor, const MappedFile& file, std::string_view rawData) {
    lent_.emplace(&tensor, std::pair(file, rawData));
  }

  /// Empties the message, so that a model is in memory only once.
  Constant take(::onnx::TensorProto& tensor);

  std::vector<std::string> dataFiles() const;

 private:
  struct DataFile {
    std::string path;  // As the model names it.
    std::optional<MappedFile> mapping;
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
  std::map<const ::onnx::TensorProto*, std::pair<MappedFile, std::string_view>> lent_;
};

}  // namespace kiln::onnx
