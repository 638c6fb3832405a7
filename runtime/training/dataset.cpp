#include "runtime/training/dataset.h"

#include <algorithm>
#include <filesystem>

#include "runtime/error.h"
#include "runtime/text.h"
#include "runtime/training/shuffle.h"

namespace kiln::runtime {
namespace {

std::string describeOrder(ShuffleSeed seed) {
  return seed ? fmt::format("shuffled with seed {}", *seed) : "in order";
}

class WholeDataset final : public Dataset {
 public:
  explicit WholeDataset(const Arguments& arguments)
      : Dataset(Kind::Whole, arguments.entry()), batch_{arguments.read()} {}

  int64_t batchCount() const override { return 1; }
  std::string recipe() const override { return "the whole input at each step"; }
  std::string nameOf(int64_t /*epoch*/, int64_t /*index*/) override { return "the whole input"; }
  bool isConstant(size_t /*argument*/) const override { return true; }
  Batch load(int64_t /*epoch*/, int64_t /*index*/, const AllocateTensor& /*allocate*/) override {
    return batch_;
  }

 private:
  Batch batch_;
};

class BatchedDataset final : public Dataset {
 public:
  BatchedDataset(Arguments arguments, size_t dim, int64_t batchSize, ShuffleSeed seed)
      : Dataset(Kind::Batched, arguments.entry()), arguments_(std::move(arguments)), dim_(dim), seed_(seed) {
    for (size_t argument = 0; argument < argumentsOf(entry()).size(); ++argument) addPart(argument);
    const char* name = entry().dims[dim].name;
    const auto first = std::ranges::find_if(parts_, [](const Part& part) { return !part.whole; });
    if (first == parts_.end())
      throw Error(Fault::Usage, "no tensor in {} has an axis {}", entry().signature, name);

    // Binding checks the ranks, so it comes before any size is looked at.
    arguments_.dimsOfBatch(dim, entry().dims[dim].fixed < 0 ? batchSize : entry().dims[dim].fixed);
    exampleCount_ = first->length();
    if (exampleCount_ == 0) throw badInput(first->array.name(), "there are no examples in it");
    for (const Part& part : parts_) {
      if (!part.whole && part.length() != exampleCount_) {
        throw badInput(part.array.name(), "it has {} examples along {}, but {} has {}", part.length(), name,
                       first->array.name(), exampleCount_);
      }
    }
    batchSize_ = std::min(batchSize, exampleCount_);
    fullDims_ = arguments_.dimsOfBatch(dim, batchSize_);
    lastDims_ = arguments_.dimsOfBatch(dim, (exampleCount_ - 1) % batchSize_ + 1);
  }

  int64_t batchCount() const override { return (exampleCount_ - 1) / batchSize_ + 1; }

  std::string recipe() const override {
    return fmt::format("{} examples in batches of {}={}, {}", exampleCount_, entry().dims[dim_].name,
                       batchSize_, describeOrder(seed_));
  }

  std::string nameOf(int64_t epoch, int64_t index) override {
    return fmt::format("batch {} of epoch {}", index + 1, epoch + 1);
  }

  bool isConstant(size_t argument) const override { return parts_[argument].whole.has_value(); }

  Batch load(int64_t epoch, int64_t index, const AllocateTensor& allocate) override {
    Batch batch{{.dims = index + 1 < batchCount() ? fullDims_ : lastDims_}};
    batch.examples = batch.inputs.dims[dim_];
    const Shuffle shuffle(seed_.value_or(0), epoch);
    std::vector<int64_t> examples(batch.examples);
    int64_t position = index * batchSize_;
    for (int64_t& example : examples) example = seed_ ? shuffle.pick(position++, exampleCount_) : position++;
    for (const Part& part : parts_) {
      batch.inputs.arguments.push_back(
          part.whole ? *part.whole : part.array.gather(part.dtype, part.axis, examples, allocate));
    }
    return batch;
  }

 private:
  /// An argument: cut along an axis, or read once and given whole to every batch.
  struct Part {
    StoredArray array;
    DType dtype;
    size_t axis;
    std::optional<Tensor> whole;

    int64_t length() const { return array.shape()[axis]; }
  };

  void addPart(size_t argument) {
    const kiln_tensor& declared = entry().arguments[argument];
    const std::span<const kiln_axis> axes = axesOf(declared);
    const auto dim = static_cast<int32_t>(dim_);
    if (std::ranges::count(axes, dim, &kiln_axis::dim) > 1) {
      throw Error(Fault::Usage, "`{}` is {}, so it cannot be cut into batches along one axis", declared.name,
                  formatType(declared));
    }
    const size_t axis = std::ranges::find(axes, dim, &kiln_axis::dim) - axes.begin();
    Part part{arguments_.array(argument), toDType(declared.dtype), axis};
    if (axis == axes.size()) part.whole = part.array.read(part.dtype);
    parts_.push_back(std::move(part));
  }

  Arguments arguments_;
  size_t dim_;
  ShuffleSeed seed_;
  std::vector<Part> parts_;
  int64_t exampleCount_ = 0;
  int64_t batchSize_ = 0;
  Dims fullDims_;
  Dims lastDims_;
};

class FolderDataset final : public Dataset {
 public:
  FolderDataset(Arguments shared, const std::string& folder, ShuffleSeed seed)
      : Dataset(Kind::Folder, shared.entry()),
        shared_(std::move(shared)),
        folder_(folder),
        names_(listExamples(folder)),
        seed_(seed) {}

  int64_t batchCount() const override { return std::ssize(names_); }

  std::string recipe() const override {
    return fmt::format("a folder of {} examples, {}", names_.size(), describeOrder(seed_));
  }

  std::string nameOf(int64_t epoch, int64_t index) override {
    if (seed_ && shuffledFor_ != epoch) shuffleFor(epoch);
    return folder_ / names_[index];
  }

  bool isConstant(size_t /*argument*/) const override { return false; }

  Batch load(int64_t epoch, int64_t index, const AllocateTensor& allocate) override {
    const Archive example = openArchive(nameOf(epoch, index));
    Arguments arguments = shared_;
    arguments.fillFrom(example);
    for (const kiln_tensor& argument : argumentsOf(entry())) {
      if (!argument.default_value && arguments.wants(argument.name)) {
        throw badInput(example.name, "it lacks `{}`; it holds {}", argument.name, listNames(example.keys()));
      }
    }
    return {arguments.read(allocate)};
  }

 private:
  void shuffleFor(int64_t epoch) {
    const Shuffle shuffle(*seed_, epoch);
    std::vector<std::pair<uint64_t, std::string>> ranked;
    ranked.reserve(names_.size());
    for (const std::string& name : names_) ranked.emplace_back(shuffle.rank(name), name);
    std::ranges::sort(ranked);
    for (size_t i = 0; i < ranked.size(); ++i) names_[i] = std::move(ranked[i].second);
    shuffledFor_ = epoch;
  }

  Arguments shared_;
  std::filesystem::path folder_;
  std::vector<std::string> names_;
  ShuffleSeed seed_;
  int64_t shuffledFor_ = -1;
};

}  // namespace

std::vector<std::string> listExamples(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = file.path().filename();
    const std::string extension = toLower(file.path().extension().string());
    if (!name.starts_with('.') && (extension == ".npz" || extension == ".safetensors")) names.push_back(name);
  }
  if (error) throw badInput(folder, "cannot open: {}", error.message());
  if (names.empty()) throw badInput(folder, "there are no .npz or .safetensors files in it");
  std::ranges::sort(names);
  return names;
}

std::unique_ptr<Dataset> wholeDataset(const Arguments& arguments) {
  return std::make_unique<WholeDataset>(arguments);
}

std::unique_ptr<Dataset> batchedDataset(Arguments arguments, size_t dim, int64_t batchSize,
                                        ShuffleSeed seed) {
  return std::make_unique<BatchedDataset>(std::move(arguments), dim, batchSize, seed);
}

std::unique_ptr<Dataset> folderDataset(Arguments shared, const std::string& folder, ShuffleSeed seed) {
  return std::make_unique<FolderDataset>(std::move(shared), folder, seed);
}

}  // namespace kiln::runtime
