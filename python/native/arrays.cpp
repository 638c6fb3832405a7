#include "python/native/arrays.h"

#include <nanobind/stl/string_view.h>

#include <algorithm>

// Arrays go in and out through NumPy's own API, since DLPack would double the cost of a small call.
#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/ndarrayobject.h>

#include "runtime/host_array.h"
#include "runtime/model/signature.h"

namespace kiln::python {
namespace {

using runtime::Encoding;
using runtime::HostArray;

int typeNumberOf(DType dtype) {
  static constexpr int kByDType[] = {NPY_BOOL,    NPY_UINT8,   NPY_INT32,  NPY_INT64, NPY_FLOAT32,
                                     NPY_FLOAT64, NPY_FLOAT16, NPY_NOTYPE, NPY_INT8};
  return kByDType[static_cast<size_t>(dtype)];
}

std::optional<Encoding> encodingOfArray(PyArrayObject* array) {
  Encoding encoding{.size = static_cast<size_t>(PyArray_ITEMSIZE(array)),
                    .bigEndian = PyArray_ISBYTESWAPPED(array)};
  switch (PyArray_DESCR(array)->kind) {
    case 'b': encoding.kind = Encoding::Kind::Bool; break;
    case 'i': encoding.kind = Encoding::Kind::Signed; break;
    case 'u': encoding.kind = Encoding::Kind::Unsigned; break;
    case 'f': encoding.kind = Encoding::Kind::Float; break;
    default: return std::nullopt;
  }
  return encoding;
}

nb::object own(PyObject* made) {
  if (!made) nb::raise_python_error();
  return nb::steal(made);
}

template <class T>
Tensor fromNumber(T number, DType dtype, std::string_view name) {
  return HostArray{name, &number, runtime::encodingOf(*runtime::kDTypeOf<T>), {}}.copy(dtype);
}

}  // namespace

std::optional<Encoding> encodingOf(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  Encoding encoding{.size = dtype.bits / 8U};
  switch (static_cast<Code>(dtype.code)) {
    case Code::Bool: encoding.kind = Encoding::Kind::Bool; break;
    case Code::Int: encoding.kind = Encoding::Kind::Signed; break;
    case Code::UInt: encoding.kind = Encoding::Kind::Unsigned; break;
    case Code::Float: encoding.kind = Encoding::Kind::Float; break;
    case Code::Bfloat: encoding.kind = Encoding::Kind::BrainFloat; break;
    default: return std::nullopt;
  }
  return dtype.lanes == 1 && isSupported(encoding) ? std::optional(encoding) : std::nullopt;
}

Tensor Lender::borrow(nb::handle value, DType dtype, std::string_view name) {
  if (PyFloat_Check(value.ptr())) return fromNumber(PyFloat_AS_DOUBLE(value.ptr()), dtype, name);
  if (PyBool_Check(value.ptr())) return fromNumber(value.is(Py_True), dtype, name);
  if (int64_t integer = 0; PyLong_Check(value.ptr()) && nb::try_cast(value, integer, /*convert=*/false))
    return fromNumber(integer, dtype, name);

  if (PyArray_Check(value.ptr())) {
    auto* array = reinterpret_cast<PyArrayObject*>(value.ptr());
    // A subclass may hold more than its elements, such as a mask.
    const bool isPlain = PyArray_CheckExact(value.ptr()) && PyArray_IS_C_CONTIGUOUS(array);
    if (const auto encoding = encodingOfArray(array); encoding && isPlain) {
      Shape shape(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array));
      return HostArray{name, PyArray_DATA(array), *encoding, std::move(shape)}.view(dtype);
    }
  } else if (Foreign array; nb::try_cast(value, array, /*convert=*/false)) {
    if (const auto encoding = encodingOf(array.dtype())) {
      Shape shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
      return HostArray{name, foreign_.emplace_back(array).data(), *encoding, std::move(shape)}.view(dtype);
    }
  } else if (const std::optional<GpuArray> onGpu = GpuArray::of(value, name)) {
    return onGpu->copyToHost(dtype, name);
  }
  return borrow(copies_.emplace_back(nb::module_::import_("kiln._arrays").attr("densify")(value, name)),
                dtype, name);
}

Argument Lender::borrowAnywhere(nb::handle value, DType dtype, std::string_view name) {
  std::optional<GpuArray> found = PyArray_Check(value.ptr()) ? std::nullopt : GpuArray::of(value, name);
  if (!found) return {name, borrow(value, dtype, name)};
  const GpuArray& array = onGpus_.emplace_back(std::move(*found));
  if (const std::optional<DeviceTensor> view = array.view(dtype)) return {name, *view};
  return {name, array.copyToHost(dtype, name)};
}

nb::object toNumpy(Tensor tensor) {
  tensor = runtime::forNumpy(std::move(tensor));
  const int type = typeNumberOf(tensor.dtype());
  void* elements = tensor.bytes().data();
  const Shape& shape = tensor.shape();
  if (shape.empty()) {
    const nb::object descriptor = own(reinterpret_cast<PyObject*>(PyArray_DescrFromType(type)));
    return own(PyArray_Scalar(elements, reinterpret_cast<PyArray_Descr*>(descriptor.ptr()), nullptr));
  }
  nb::object array =
      own(PyArray_SimpleNewFromData(static_cast<int>(shape.size()), shape.data(), type, elements));
  nb::capsule owner(new Tensor(std::move(tensor)),
                    [](void* owned) noexcept { delete static_cast<Tensor*>(owned); });
  PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), owner.release().ptr());
  return array;
}

std::vector<ArrayType> constantTypes(std::span<const kiln_tensor> tensors) {
  std::vector<ArrayType> types;
  for (const kiln_tensor& tensor : tensors) {
    ArrayType& type = types.emplace_back(ArrayType{runtime::toDType(tensor.dtype), {}});
    for (const kiln_axis& axis : runtime::axesOf(tensor)) type.shape.push_back(axis.constant);
  }
  return types;
}

void* elementsIfExactly(const ArrayType& type, nb::handle value) {
  if (!PyArray_CheckExact(value.ptr())) return nullptr;
  auto* array = reinterpret_cast<PyArrayObject*>(value.ptr());
  const bool fits = PyArray_TYPE(array) == typeNumberOf(type.dtype) && PyArray_ISCARRAY_RO(array) &&
                    std::ranges::equal(std::span(PyArray_DIMS(array), PyArray_NDIM(array)), type.shape);
  return fits ? PyArray_DATA(array) : nullptr;
}

std::pair<nb::object, void*> newArray(const ArrayType& type) {
  const int rank = static_cast<int>(type.shape.size());
  nb::object array = own(PyArray_SimpleNew(rank, type.shape.data(), typeNumberOf(type.dtype)));
  void* elements = PyArray_DATA(reinterpret_cast<PyArrayObject*>(array.ptr()));
  return {std::move(array), elements};
}

void importNumpy() {
  if (PyArray_ImportNumPyAPI() < 0) nb::raise_python_error();
}

}  // namespace kiln::python
