#pragma once

#include <kiln/runtime.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "python/native/gpu_arrays.h"
#include "runtime/files/encoding.h"

namespace kiln::python {

/// Makes tensors of Python's numbers and arrays, without a copy where the layout allows. It keeps their
/// memory alive, and must be destroyed with the GIL held.
class Lender {
 public:
  /// `value` must outlive the result. Messages call it `name`.
  Tensor borrow(nb::handle value, DType dtype, std::string_view name);
  /// The same, but an array on a GPU stays there if it can be used as it is.
  Argument borrowAnywhere(nb::handle value, DType dtype, std::string_view name);

  /// Whether `borrowAnywhere` has met an array on a GPU.
  bool hasGpuArrays() const { return !onGpus_.empty(); }

 private:
  using Foreign = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

  std::vector<Foreign> foreign_;
  std::vector<GpuArray> onGpus_;
  std::vector<nb::object> copies_;
};

/// Nothing, if it is not a real number or a bool.
std::optional<runtime::Encoding> encodingOf(nb::dlpack::dtype dtype);

/// A NumPy array that shares the tensor's memory, or a NumPy scalar.
nb::object toNumpy(Tensor tensor);

struct ArrayType {
  DType dtype;
  Shape shape;
};

/// For the arguments or results of an entry that has no dims.
std::vector<ArrayType> constantTypes(std::span<const kiln_tensor> tensors);

/// The elements of a NumPy array that an entry can read as it is. Null for any other value.
void* elementsIfExactly(const ArrayType& type, nb::handle value);

/// A NumPy array, and its elements, which are not set.
std::pair<nb::object, void*> newArray(const ArrayType& type);

/// Must come before any of the above.
void importNumpy();

}  // namespace kiln::python
