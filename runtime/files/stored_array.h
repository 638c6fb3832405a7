#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "runtime/files/byte_source.h"
#include "runtime/files/encoding.h"
#include "runtime/tensor.h"

namespace kiln::runtime {

/// Makes a tensor for elements to be read into. An empty one stands for ordinary memory.
using AllocateTensor = std::function<Tensor(DType, Shape)>;

/// An array that is still in its file. Every format is opened as one, so all are converted and streamed
/// alike.
class StoredArray {
 public:
  struct Layout {
    Encoding encoding;
    Shape shape;
    uint64_t offset = 0;
    bool columnMajor = false;
  };

  /// Checks that `bytes` holds all that `layout` claims. Messages call the array `name`.
  StoredArray(std::string name, SharedBytes bytes, Layout layout);

  const std::string& name() const { return name_; }
  const Shape& shape() const { return layout_.shape; }
  int64_t size() const { return *byteCount(layout_.shape, 1); }
  uint64_t byteSize() const { return *byteCount(layout_.shape, layout_.encoding.size); }

  /// The whole array. Without `allocate`, a large one that needs no conversion is mapped.
  Tensor read(DType dtype, const AllocateTensor& allocate = {}) const;
  /// The slices at `indices` along `axis`, in that order. Nothing else is read.
  Tensor gather(DType dtype, size_t axis, std::span<const int64_t> indices,
                const AllocateTensor& allocate = {}) const;
  /// Some of the elements from `first` on, in row-major order, so that a large array can be streamed. `first`
  /// is 0, or where the last piece ended.
  Tensor readPiece(DType dtype, int64_t first) const;
  /// Throws if an element does not fit the dtype.
  void checkFit(DType dtype) const;

  /// With its axes in reverse order.
  StoredArray transposed() const;

 private:
  bool isStoredAs(DType dtype) const;
  Tensor readRowsOfColumns(DType dtype, int64_t first, int64_t count) const;
  void readRun(int64_t first, int64_t count, DType dtype, std::byte* out) const;

  std::string name_;
  SharedBytes bytes_;
  Layout layout_;
};

using Metadata = std::map<std::string, std::string>;

/// A file of named arrays. A member is examined only when it is opened, so spare ones can be of any kind.
struct Archive {
  std::string name;
  std::map<std::string, std::function<StoredArray()>> members;
  Metadata metadata;

  std::vector<std::string> keys() const;
  StoredArray open(const std::string& key) const;
};

/// What messages call a member of an archive.
std::string memberName(std::string_view archive, std::string_view key);

}  // namespace kiln::runtime
