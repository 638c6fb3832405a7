#pragma once

#include "runtime/files/tensor_file.h"
#include "runtime/model/instance.h"

namespace kiln::runtime {

/// Gathers an entry's arguments by name. Their shapes are checked before any of their elements are read.
class Arguments {
 public:
  Arguments(const kiln_descriptor& model, const kiln_entry& entry);

  const kiln_entry& entry() const { return *entry_; }

  /// Whether the entry has an argument or a dim of this name that has not been given.
  bool wants(const std::string& name) const;

  /// Gives an argument or a dim as a number, a list in brackets, or a location for `openArray`.
  void assign(const std::string& name, const std::string& value, const Warn& warn);
  /// Whatever else gives this dim must agree.
  void giveDim(size_t dim, int64_t size, const std::string& origin);
  /// Takes what is still wanted from an archive, and returns the keys that mean nothing to the entry.
  std::vector<std::string> fillFrom(const Archive& archive);

  /// Binds all that has been given.
  DimBinder bind() const;
  /// The dims of a call whose arguments are cut to `size` along `dim`.
  Dims dimsOfBatch(size_t dim, int64_t size) const;

  /// An argument as it was given, or else its default.
  StoredArray array(size_t argument) const;
  /// Checks that nothing is missing.
  Dims dims() const;
  Inputs read(const AllocateTensor& allocate = {}) const;

 private:
  void readDim(size_t dim, const StoredArray& size);

  const kiln_entry* entry_;
  DimBinder namedDims_;  // Knows only the dims that were given by name.
  std::vector<bool> dimGiven_;
  std::vector<std::optional<StoredArray>> arrays_;
};

}  // namespace kiln::runtime
