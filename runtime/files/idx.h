#pragma once

#include "runtime/files/stored_array.h"

namespace kiln::runtime {

/// Whether a file that starts with these bytes is in the format of MNIST and its relatives.
bool hasIdxSignature(std::string_view start);

StoredArray openIdx(const SharedBytes& bytes);

}  // namespace kiln::runtime
