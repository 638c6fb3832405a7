#pragma once

#include "runtime/files/stored_array.h"

namespace kiln::runtime {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

StoredArray openNpy(const SharedBytes& bytes);

/// All that comes before the elements in a .npy file.
std::string npyHeader(const Tensor& tensor);

}  // namespace kiln::runtime
