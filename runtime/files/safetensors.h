#pragma once

#include "runtime/files/atomic_file.h"
#include "runtime/files/stored_array.h"

namespace kiln::runtime {

Archive openSafetensors(const SharedBytes& bytes);

/// Adds Kiln's format version to `metadata`.
void writeSafetensors(AtomicFile& file, std::span<const NamedTensor> tensors, Metadata metadata = {});

}  // namespace kiln::runtime
