#include "python/native/gpu_arrays.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>

#include "python/native/arrays.h"
#include "runtime/error.h"
#include "runtime/gpu/gpu.h"
#include "runtime/host_array.h"

namespace kiln::python {
namespace {

nb::object deviceArrayModule() { return nb::module_::import_("kiln._device_array"); }

nb::dlpack::dtype toDlpack(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  static constexpr Code kByDType[] = {Code::Bool,  Code::UInt,  Code::Int,    Code::Int, Code::Float,
                                      Code::Float, Code::Float, Code::Bfloat, Code::Int};
  return {static_cast<uint8_t>(kByDType[static_cast<size_t>(dtype)]),
          static_cast<uint8_t>(8 * runtime::sizeOf(dtype)), 1};
}

/// It has `__dlpack__`, and keeps the elements for as long as any consumer does.
auto exportTensor(nb::pointer_and_handle<DeviceTensor> self) {
  const DeviceTensor& tensor = *self.p;
  const std::vector<size_t> shape(tensor.shape.begin(), tensor.shape.end());
  return nb::ndarray<nb::array_api>(tensor.data.get(), shape.size(), shape.data(), self.h, nullptr,
                                    toDlpack(tensor.dtype), nb::device::cuda::value, tensor.gpu);
}

}  // namespace

std::optional<GpuArray> GpuArray::of(nb::handle value, std::string_view name) {
  if (!nb::hasattr(value, "__dlpack_device__")) return std::nullopt;
  const nb::object helpers = deviceArrayModule();
  const auto ordinal = nb::cast<std::optional<int>>(helpers.attr("gpu_of")(value));
  if (!ordinal) return std::nullopt;
  // The default stream is that of the current GPU, and PyTorch exports from no other.
  const runtime::Gpu gpu(*ordinal);
  const runtime::Gpu::Scope scope(gpu);
  nb::ndarray<nb::ro> array;
  if (!nb::try_cast(helpers.attr("export")(value, name), array, /*convert=*/false))
    throw runtime::Error(Fault::Usage, "{}: its `__dlpack__` gave no tensor", name);
  return GpuArray(std::move(array));
}

bool GpuArray::isRowMajor() const {
  int64_t stride = 1;
  for (size_t axis = array_.ndim(); axis-- > 0 && array_.size() > 0; stride *= array_.shape_ptr()[axis]) {
    if (array_.shape(axis) > 1 && array_.stride(axis) != stride) return false;
  }
  return true;
}

std::optional<DeviceTensor> GpuArray::view(DType dtype) const {
  if (array_.dtype() != toDlpack(dtype) || !isRowMajor()) return std::nullopt;
  return DeviceTensor::view(dtype, array_.data(), shape(), array_.device_id());
}

Tensor GpuArray::copyToHost(DType dtype, std::string_view name) const {
  const std::optional<runtime::Encoding> encoding = encodingOf(array_.dtype());
  if (!encoding)
    throw runtime::Error(Fault::Usage, "{}: it takes real numbers or bools, which this array does not hold",
                         name);
  const Shape sizes = shape();
  if (array_.size() == 0) return {dtype, sizes};
  const auto width = static_cast<int64_t>(encoding->size);

  // Strides may be negative or zero, so all that lies between the farthest elements is fetched.
  int64_t first = 0;
  int64_t last = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    (array_.stride(axis) < 0 ? first : last) += (sizes[axis] - 1) * array_.stride(axis);
  const nb::gil_scoped_release released;
  const auto* start = static_cast<const std::byte*>(array_.data()) + first * width;
  const Tensor span =
      DeviceTensor::view(DType::U8, start, {last - first + 1, width}, array_.device_id()).toHost();
  if (isRowMajor()) return runtime::HostArray{name, span.bytes().data(), *encoding, sizes}.copy(dtype);

  const Tensor dense(DType::U8, {static_cast<int64_t>(array_.size()), width});
  for (int64_t place = 0; place < dense.shape()[0]; ++place) {
    int64_t offset = -first;
    int64_t rest = place;
    for (size_t axis = sizes.size(); axis-- > 0; rest /= sizes[axis])
      offset += rest % sizes[axis] * array_.stride(axis);
    std::memcpy(&dense.bytes()[place * width], &span.bytes()[offset * width], width);
  }
  return runtime::HostArray{name, dense.bytes().data(), *encoding, sizes}.copy(dtype);
}

nb::object toDeviceArray(DeviceTensor tensor) {
  return deviceArrayModule().attr("DeviceArray")(std::move(tensor));
}

void bindDeviceTensor(nb::module_& module) {
  nb::class_<DeviceTensor>(module, "DeviceTensor")
      .def_ro("shape", &DeviceTensor::shape)
      .def_ro("gpu", &DeviceTensor::gpu)
      .def_prop_ro("dtype", [](const DeviceTensor& tensor) { return runtime::nameOf(tensor.dtype); })
      .def("export", exportTensor)
      .def("to_numpy", [](const DeviceTensor& tensor) {
        const auto download = [&] {
          const nb::gil_scoped_release released;
          return tensor.toHost();
        };
        return toNumpy(download());
      });
}

}  // namespace kiln::python
