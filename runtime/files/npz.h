#pragma once

#include "runtime/files/atomic_file.h"
#include "runtime/files/stored_array.h"

namespace kiln::runtime {

Archive openNpz(const SharedBytes& bytes);

void writeNpz(AtomicFile& file, std::span<const NamedTensor> tensors);

}  // namespace kiln::runtime
