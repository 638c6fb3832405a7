#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/include/kiln/abi.h"
#include "runtime/tensor.h"

namespace kiln::runtime {

inline DType toDType(kiln_dtype dtype) { return static_cast<DType>(dtype); }

inline bool isForGpus(const kiln_descriptor& model) { return std::string_view(model.target) == "cuda"; }

inline std::span<const kiln_entry> entriesOf(const kiln_descriptor& model) {
  return {model.entries, static_cast<size_t>(model.entry_count)};
}
inline std::span<const kiln_state> statesOf(const kiln_descriptor& model) {
  return {model.states, static_cast<size_t>(model.state_count)};
}
inline std::span<const kiln_dim> dimsOf(const kiln_entry& entry) {
  return {entry.dims, static_cast<size_t>(entry.dim_count)};
}
inline std::span<const kiln_tensor> argumentsOf(const kiln_entry& entry) {
  return {entry.arguments, static_cast<size_t>(entry.argument_count)};
}
inline std::span<const kiln_tensor> resultsOf(const kiln_entry& entry) {
  return {entry.results, static_cast<size_t>(entry.result_count)};
}
inline std::span<const kiln_axis> axesOf(const kiln_tensor& tensor) {
  return {tensor.axes, static_cast<size_t>(tensor.rank)};
}

/// These take one of the model's own states. Of a library that has no flags, any may be updated.
inline uint32_t flagsOf(const kiln_descriptor& model, const kiln_state& state) {
  if (model.size <= offsetof(kiln_descriptor, state_flags)) return KILN_STATE_UPDATED;
  return model.state_flags[&state - model.states];
}
inline bool isUpdated(const kiln_descriptor& model, const kiln_state& state) {
  return (flagsOf(model, state) & KILN_STATE_UPDATED) != 0;
}
inline bool isFrozen(const kiln_descriptor& model, const kiln_state& state) {
  return (flagsOf(model, state) & KILN_STATE_FROZEN) != 0;
}

/// The place of the entry, dim, tensor or state that has this name.
template <class Named>
std::optional<size_t> indexOf(std::span<const Named> items, std::string_view name) {
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i].name == name) return i;
  }
  return std::nullopt;
}

template <class Named>
std::vector<std::string> namesOf(std::span<const Named> items) {
  std::vector<std::string> names;
  for (const Named& item : items) names.emplace_back(item.name);
  return names;
}

/// "f32[N, 3]".
std::string formatType(const kiln_tensor& tensor);

/// An entry's dims, in its own order.
using Dims = std::vector<int64_t>;

/// The sizes in an entry's types, for one choice of its dims.
class Sizes {
 public:
  Sizes(const kiln_descriptor& model, const kiln_entry& entry, const Dims& dims);

  Shape shapeOf(const kiln_tensor& tensor) const;

 private:
  std::vector<int64_t> slots_;
};

/// Works out an entry's dims. Each fact comes with its origin, such as a file's name, for the messages.
class DimBinder {
 public:
  DimBinder(const kiln_descriptor& model, const kiln_entry& entry);

  void bindDim(size_t dim, int64_t size, const std::string& origin);
  void bindArgument(size_t argument, const Shape& shape, const std::string& origin);

  std::optional<int64_t> sizeOfDim(size_t dim) const;
  bool isComplete() const;
  /// Requires that every dim is known, and that the arguments also have the sizes computed from them.
  Dims finish() const;

 private:
  struct Binding {
    int64_t size;
    std::string origin;
  };
  struct Argument {
    const kiln_tensor* declared;
    Shape shape;
    std::string origin;

    std::string mismatch() const;
  };

  const kiln_descriptor* model_;
  const kiln_entry* entry_;
  std::vector<std::optional<Binding>> dims_;
  std::vector<Argument> arguments_;
};

}  // namespace kiln::runtime
