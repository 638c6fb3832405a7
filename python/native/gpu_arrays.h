#pragma once

#include <kiln/runtime.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <optional>

// Arrays in the memory of a GPU, which come and go through DLPack.

namespace kiln::python {

namespace nb = nanobind;

/// Another library's array. The work that makes it comes before anything later on its GPU's default stream.
class GpuArray {
 public:
  /// Nothing, if the value is not on a GPU. Messages call it `name`.
  static std::optional<GpuArray> of(nb::handle value, std::string_view name);

  /// Borrows the elements if they are row-major and of this dtype.
  std::optional<DeviceTensor> view(DType dtype) const;
  /// Converts as any array on the host does.
  Tensor copyToHost(DType dtype, std::string_view name) const;

 private:
  explicit GpuArray(nb::ndarray<nb::ro> array) : array_(std::move(array)) {}

  Shape shape() const { return {array_.shape_ptr(), array_.shape_ptr() + array_.ndim()}; }
  bool isRowMajor() const;

  nb::ndarray<nb::ro> array_;
};

/// A `kiln.DeviceArray`.
nb::object toDeviceArray(DeviceTensor tensor);

/// The class that a `kiln.DeviceArray` holds.
void bindDeviceTensor(nb::module_& module);

}  // namespace kiln::python
