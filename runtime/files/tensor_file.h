#pragma once

#include "runtime/files/atomic_file.h"
#include "runtime/files/csv.h"
#include "runtime/files/stored_array.h"

namespace kiln::runtime {

/// What an array is being opened for.
struct ArrayRequest {
  std::string name;  ///< The key that is looked for in an archive of several arrays.
  DType dtype;
  size_t rank;
};

struct Location {
  std::string path;
  std::string selection;  ///< A key or some columns; or "".
};

/// Splits "FILE:SELECTION" after the longest name that exists, since a file's own name may hold colons.
Location splitLocation(const std::string& location);

/// Opens `FILE`, `ARCHIVE:KEY` or `TABLE:COLUMN,COLUMN` in any format that Kiln reads, gzipped or not.
StoredArray openArray(const std::string& location, const ArrayRequest& request, const Warn& warn);

/// Opens a .npz or safetensors file, or a PyTorch checkpoint.
Archive openArchive(const std::string& path);

/// Throws unless the extension of `path` names a format that can hold this many tensors.
void checkOutputFormat(const std::string& path, size_t tensorCount);

/// Writes in the format that the file's extension names.
void writeTensors(AtomicFile& file, std::span<const NamedTensor> tensors);

}  // namespace kiln::runtime
