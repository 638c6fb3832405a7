#pragma once

#include "runtime/files/atomic_file.h"
#include "runtime/tensor.h"

namespace kiln::runtime {

/// Puts an apostrophe before a name that would be taken for a formula or a number.
std::string markAsText(const std::string& name);

/// A line of names, marked as text and quoted where they need it.
std::string formatHeader(std::span<const std::string> names, char separator);

/// Writes tensors of rank 2 or less side by side, under a row of names.
void writeCsv(AtomicFile& file, std::span<const NamedTensor> tensors, char separator);

}  // namespace kiln::runtime
