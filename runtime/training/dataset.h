#pragma once

#include <memory>
#include <optional>

#include "runtime/model/arguments.h"

namespace kiln::runtime {

/// The inputs of one step.
struct Batch {
  Inputs inputs;
  int64_t examples = 1;
  std::optional<Inputs> uploaded;  ///< The same, with its tensors on the GPUs.
};

/// The batches of an epoch, each read only when it is asked for.
class Dataset {
 public:
  enum class Kind { Whole, Batched, Folder };

  Dataset(Kind kind, const kiln_entry& entry) : kind_(kind), entry_(&entry) {}
  virtual ~Dataset() = default;

  Kind kind() const { return kind_; }
  const kiln_entry& entry() const { return *entry_; }

  virtual int64_t batchCount() const = 0;
  /// Says how the batches are made. Data sets that say the same take the same examples in the same order.
  virtual std::string recipe() const = 0;
  /// What messages call a batch.
  virtual std::string nameOf(int64_t epoch, int64_t index) = 0;
  /// Whether every batch has the same tensor for an argument, which was read beforehand.
  virtual bool isConstant(size_t argument) const = 0;
  /// `allocate` gives the memory for the other arguments.
  virtual Batch load(int64_t epoch, int64_t index, const AllocateTensor& allocate) = 0;

 private:
  Kind kind_;
  const kiln_entry* entry_;
};

/// The seed of the order, or nothing for the order of the files.
using ShuffleSeed = std::optional<uint64_t>;

/// One batch that holds everything.
std::unique_ptr<Dataset> wholeDataset(const Arguments& arguments);

/// Cuts each argument along the axis that has `dim`. The last batch may be short.
std::unique_ptr<Dataset> batchedDataset(Arguments arguments, size_t dim, int64_t batchSize, ShuffleSeed seed);

/// The names of the archives in a folder, sorted.
std::vector<std::string> listExamples(const std::string& folder);

/// One batch for each archive in a folder, in the order of their names. `shared` gives the other arguments.
std::unique_ptr<Dataset> folderDataset(Arguments shared, const std::string& folder, ShuffleSeed seed);

}  // namespace kiln::runtime
