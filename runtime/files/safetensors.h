#pragma once

#include "runtime/files/atomic_file.h"
#include "runtime/files/stored_array.h"

namespace kiln::runtime {

Archive openSafetensors(const SharedBytes& bytes);

/// A tensor that need not be in memory: `write` adds its bytes to the file.
struct TensorWriter {
  std::string name;
  DType dtype;
  Shape shape;
  std::function<void()> write;
};

/// These add Kiln's format version to `metadata`.
void writeSafetensors(AtomicFile& file, std::span<const NamedTensor> tensors, Metadata metadata = {});
void writeSafetensors(AtomicFile& file, std::vector<TensorWriter> tensors, Metadata metadata);

}  // namespace kiln::runtime
