#pragma once

// Loads and calls any built model. Failures are thrown as kiln::Exception, and leave the model as it was.

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "abi.h"
#include "exception.h"
#include "tensor.h"

namespace kiln {

using runtime::DType;
using runtime::Shape;
using runtime::Tensor;

/// Zero is each field's default, as in `kiln_options`.
struct OpenOptions {
  uint64_t memoryBudget = 0;
  int threads = 0;
  uint64_t seed = 0;
  std::string devices;       ///< "left=cuda:0,right=cuda:1".
  bool synchronize = false;  ///< Waits for each GPU kernel, so that a fault names its kernel and line.
  /// A long call runs this about ten times a second, on the calling thread. If it throws, so does the call,
  /// which then changes nothing. It may read the model's state, and must not use the model otherwise.
  std::function<void()> interrupt;
  std::string weightsFile;  ///< The path of a library's external weights, if they are not beside it.
};

struct LoadOptions {
  std::vector<std::string> renames;  ///< Rules as those of `--rename`: "*.weight=*.W.T".
  bool partial = false;              ///< Allows unknown keys and missing params.
  bool undoable = true;  ///< False saves a copy of the old values, if a failure will close the model.
};

struct SaveOptions {
  bool paramsOnly = false;  ///< Leaves out all state but the statistics of batch normalisations.
};

/// A row-major array in the memory of a GPU. Copies share their elements, which may outlive the model.
struct DeviceTensor {
  /// Borrows elements, which must outlive it, to pass them as an argument.
  static DeviceTensor view(DType dtype, const void* elements, Shape shape, int gpu = 0);

  /// Waits for all the work of the GPU, and copies.
  Tensor toHost() const;

  DType dtype;
  Shape shape;
  int gpu;  ///< Its ordinal.
  std::shared_ptr<std::byte> data;
};

/// An argument or a dim of a call. One of another dtype converts if that is exact, or from float to float.
struct Argument {
  Argument(std::string_view key, Tensor tensor) : name(key), value(std::move(tensor)) {}

  /// This one must have the argument's dtype.
  Argument(std::string_view key, const DeviceTensor& tensor)
      : name(key), value(tensor.dtype, tensor.shape, tensor.data), isOnDevice(true) {}

  template <runtime::Element T>
  Argument(std::string_view key, T number) : name(key), value(*runtime::kDTypeOf<T>, {}) {
    value.elements<T>()[0] = number;
  }

  /// Borrows the elements.
  template <runtime::Element T>
  Argument(std::string_view key, const std::vector<T>& elements)
      : name(key), value(Tensor::view(elements.data(), {std::ssize(elements)})) {}

  std::string name;
  Tensor value;
  bool isOnDevice = false;  ///< If so, the host cannot read the value's elements.
};

using DimSizes = std::map<std::string, int64_t>;

struct MemoryOptions {
  uint64_t memoryBudget = 0;  ///< In place of the model's own.
  std::string maximize;       ///< A dim whose largest size is wanted.
  int64_t replays = 1;        ///< How often a loop may be replayed at that size.
};

/// An open model, with its own params, state, workspace and threads. One thread at a time may use it.
/// Wherever an entry is named, "" means the only one.
class Model {
 public:
  explicit Model(const std::string& libraryPath, const OpenOptions& options = {});
  Model(Model&&) noexcept;
  Model& operator=(Model&&) noexcept;
  ~Model();

  /// Lists the entries, their types, and the params and state.
  const kiln_descriptor& descriptor() const;
  /// The bytes of the library's file, even if that has since been deleted or built again.
  std::span<const std::byte> libraryBytes() const;
  /// Likewise, those of its file of external weights, if it has one.
  std::span<const std::byte> weightsFileBytes() const;

  /// Gives the results in the order of the signature. Dims are bound from the arguments' shapes.
  std::vector<Tensor> call(std::string_view entry, std::span<const Argument> arguments);
  std::vector<Tensor> call(std::string_view entry, std::initializer_list<Argument> arguments = {}) {
    return call(entry, std::span(arguments));
  }
  /// The same for a CUDA build, with the results left on the GPUs that compute them. It follows the work of
  /// `stream`, a cudaStream_t, and returns when they are complete. `call` follows the default stream.
  std::vector<DeviceTensor> callOnDevice(std::string_view entry, std::span<const Argument> arguments,
                                         void* stream = nullptr);
  std::vector<DeviceTensor> callOnDevice(std::string_view entry,
                                         std::initializer_list<Argument> arguments = {},
                                         void* stream = nullptr) {
    return callOnDevice(entry, std::span(arguments), stream);
  }
  /// The `call` of kiln/abi.h, for one of the descriptor's entries. It trusts the caller with every size.
  void callUnchecked(const kiln_entry& entry, const int64_t* dims, const void* const* arguments,
                     void* const* results);

  /// A copy of a param or state, by its dotted name.
  Tensor state(std::string_view name);
  void setState(std::string_view name, const Tensor& value);

  /// Reads what `--weights` does, and gives the names of what it loaded. An unknown key or a missing param is
  /// an error, unless `partial` is set. A model that was given a seed takes no random stream of another seed.
  std::vector<std::string> loadWeights(const std::string& path, const LoadOptions& options);
  std::vector<std::string> loadWeights(const std::string& path, bool partial = false) {
    return loadWeights(path, LoadOptions{{}, partial});
  }
  /// Writes params and state as safetensors.
  void saveWeights(const std::string& path, const SaveOptions& options = {});

  /// Frees the workspace, and the device memory that is kept for results. The next call takes a new one.
  void releaseWorkspace();

  /// The JSON of `kiln summary`. Here "" means every entry.
  std::string summary(std::string_view entry = {}, const DimSizes& dims = {}) const;
  /// The JSON of `kiln memory`.
  std::string memory(std::string_view entry, const DimSizes& dims, const MemoryOptions& options = {}) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace kiln
