#pragma once

#include <memory>

#include "runtime/model/library.h"
#include "runtime/model/signature.h"

namespace kiln::runtime {

/// The dims and arguments of one call, which a DimBinder has found to agree.
struct Inputs {
  Dims dims;
  std::vector<Tensor> arguments;
  bool isOnDevice = false;  ///< The elements of any of them may be a GPU's, which the host cannot read.
};

/// The ordinals of the GPUs that an entry's tensors are best on; -1 for the host.
struct EntryGpus {
  std::vector<int32_t> ofArguments;
  std::vector<int32_t> ofResults;
};

/// Whether a library was built for CUDA, and is new enough to have `call_on_device`.
bool takesDeviceMemory(const kiln_descriptor& model);

/// A call with room for its results. It can be made any number of times, and allocates nothing more.
class Call {
 public:
  const std::vector<NamedTensor>& results() const { return results_; }
  std::vector<NamedTensor> takeResults() && { return std::move(results_); }

 private:
  friend class Instance;

  const kiln_entry* entry_ = nullptr;
  Inputs inputs_;
  std::vector<NamedTensor> results_;
  std::vector<const void*> argumentData_;
  std::vector<void*> resultData_;
};

/// An open model: its params, state, workspace and threads. Failures are thrown as Error.
class Instance {
 public:
  explicit Instance(Library library, kiln_options options = {.size = sizeof(kiln_options)});

  const Library& library() const { return library_; }
  const kiln_descriptor& descriptor() const { return library_.descriptor(); }

  /// Fails as a call with these dims would, if it cannot fit or its sizes are wrong.
  void checkPlan(const kiln_entry& entry, const Dims& dims);
  /// Needs no memory and no plan, so it suits a call with device memory.
  std::vector<Shape> resultShapes(const kiln_entry& entry, const Dims& dims);
  Call prepare(const kiln_entry& entry, Inputs inputs);
  void run(Call& call);
  void run(const kiln_entry& entry, const int64_t* dims, const void* const* arguments, void* const* results);
  void run(const kiln_entry& entry, const int64_t* dims, const void* const* arguments, void* const* results,
           void* stream);
  EntryGpus findGpus(const kiln_entry& entry);
  void releaseWorkspace() { functions().release_workspace(model_.get()); }

  Tensor readState(const kiln_state& state);
  void writeState(const std::string& name, const Tensor& value);

  /// Whether the library has these two. An older one takes only whole tensors.
  bool hasStateParts() const { return functions().size > offsetof(kiln_functions, write_state_part); }
  void readStatePart(const kiln_state& state, size_t offset, std::span<std::byte> part);
  void writeStatePart(const kiln_state& state, size_t offset, std::span<const std::byte> part);

  void setProfiling(bool enabled);
  /// What the last call did. Its arrays last until the instance's next use.
  kiln_stats stats();

 private:
  const kiln_functions& functions() const { return *descriptor().functions; }
  void requireDeviceCalls() const;
  void require(kiln_status status) const;

  Library library_;
  std::unique_ptr<kiln_model, void (*)(kiln_model*)> model_;
};

/// Throws the Error that a status other than KILN_OK stands for.
void throwIfFailed(kiln_status status, const char* message);

}  // namespace kiln::runtime
