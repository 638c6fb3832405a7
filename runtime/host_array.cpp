#include "runtime/host_array.h"

namespace kiln::runtime {

Tensor HostArray::copy(DType dtype) && {
  Tensor tensor(dtype, std::move(shape));
  const std::span stored(static_cast<const std::byte*>(data), tensor.size() * encoding.size);
  if (!data && !stored.empty()) throw badInput(name, "its elements are null");
  if (const auto misfit = convert(stored, encoding, dtype, tensor.bytes().data()))
    throw misfitError(name, *misfit, positionOf(misfit->index, tensor.shape()), dtype);
  return tensor;
}

Tensor HostArray::view(DType dtype) && {
  const bool isUsable =
      encoding == encodingOf(dtype) && reinterpret_cast<uintptr_t>(data) % encoding.size == 0;
  return isUsable ? Tensor::view(dtype, data, std::move(shape)) : std::move(*this).copy(dtype);
}

Tensor forNumpy(Tensor tensor) {
  if (tensor.dtype() != DType::BF16) return tensor;
  return HostArray{"", tensor.bytes().data(), encodingOf(tensor.dtype()), tensor.shape()}.copy(DType::F32);
}

}  // namespace kiln::runtime
