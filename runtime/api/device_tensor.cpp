#include "runtime/gpu/gpu.h"
#include "runtime/include/kiln/runtime.h"

namespace kiln {

DeviceTensor DeviceTensor::view(DType dtype, const void* elements, Shape shape, int gpu) {
  auto* bytes = static_cast<std::byte*>(const_cast<void*>(elements));
  return {dtype, std::move(shape), gpu, {std::shared_ptr<void>(), bytes}};
}

Tensor DeviceTensor::toHost() const {
  Tensor tensor(dtype, shape);
  runtime::Gpu(gpu).download(tensor.bytes().data(), data.get(), tensor.bytes().size());
  return tensor;
}

}  // namespace kiln
