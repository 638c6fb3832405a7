#pragma once

#include <kiln/runtime.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

namespace kiln::python {

namespace nb = nanobind;

/// Makes tensors of Python's numbers and arrays, without a copy where the layout allows. It keeps their
/// memory alive, and must be destroyed with the GIL held.
class Lender {
 public:
  /// `value` must outlive the result. Messages call it `name`.
  Tensor borrow(nb::handle value, DType dtype, std::string_view name);

 private:
  using Foreign = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

  std::vector<Foreign> foreign_;
  std::vector<nb::object> copies_;
};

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
