#include "runtime/tensor.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "runtime/error.h"
#include "runtime/machine.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

constexpr size_t kLargestSmall = 512;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kLeastChecked = size_t{64} << 20;

size_t checkedByteCount(DType dtype, const Shape& shape) {
  if (const auto bytes = byteCount(shape, sizeOf(dtype))) return *bytes;
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    throw Error(Fault::Usage, "a tensor cannot have the shape {}", formatShape(shape));
  throw Error(Fault::Memory, "{}{} is too large: its size in bytes overflows", nameOf(dtype),
              formatShape(shape));
}

/// Aligning by hand is several times as fast as `aligned_alloc`, which matters to a call on a few numbers.
std::shared_ptr<std::byte> allocateSmall(size_t bytes) {
  size_t room = bytes + Tensor::kAlignment;
  const auto block = std::make_shared_for_overwrite<std::byte[]>(room);
  void* start = block.get();
  return {block, static_cast<std::byte*>(std::align(Tensor::kAlignment, bytes, start, room))};
}

std::byte* allocate(size_t bytes) {
  // The kernel promises more than it has, and kills the process that tries to use it.
  if (bytes >= kLeastChecked && bytes > availableMemory()) return nullptr;
  const size_t alignment = bytes >= 2 * kHugePage ? kHugePage : Tensor::kAlignment;
  auto* memory = static_cast<std::byte*>(std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment));
  if (!memory || alignment != kHugePage) return memory;
  // Huge pages spare the kernels most TLB misses. Taking them now keeps the next measure of what is left
  // true.
  madvise(memory, bytes, MADV_HUGEPAGE);
  if (bytes >= kLeastChecked) madvise(memory, bytes, MADV_POPULATE_WRITE);
  return memory;
}

}  // namespace

std::string_view nameOf(DType dtype) {
#define KN_NAME(dtype, name, ...) #name,
  constexpr std::array kNames = {KN_DTYPE_TABLE(KN_NAME)};
#undef KN_NAME
  return kNames[static_cast<size_t>(dtype)];
}

bool isFloat(DType dtype) {
#define KN_IS_FLOAT(dtype, name, abi, Element, kind, ...) std::string_view(#kind) == "Float",
  constexpr std::array kIsFloat = {KN_DTYPE_TABLE(KN_IS_FLOAT)};
#undef KN_IS_FLOAT
  return kIsFloat[static_cast<size_t>(dtype)];
}

size_t sizeOf(DType dtype) {
  return visitDType(dtype, [](auto zero) { return sizeof zero; });
}

std::string formatShape(std::span<const int64_t> shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(std::to_string(size));
  return "[" + join(sizes) + "]";
}

std::optional<int64_t> byteCount(std::span<const int64_t> shape, size_t elementSize) {
  // Empty axes are left out of the check, so that no partial product of an accepted shape overflows.
  auto bytes = static_cast<int64_t>(elementSize);
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) return std::nullopt;
  }
  return std::find(shape.begin(), shape.end(), 0) == shape.end() ? bytes : 0;
}

Shape positionOf(int64_t place, const Shape& shape, bool columnMajor) {
  Shape position(shape.size());
  for (size_t i = 0; i < position.size(); ++i) {
    const size_t axis = columnMajor ? i : position.size() - 1 - i;
    position[axis] = place % shape[axis];
    place /= shape[axis];
  }
  return position;
}

std::optional<int64_t> firstNan(const Tensor& tensor) {
  return visitDType(tensor.dtype(), [&]<class T>(T) {
    const std::span<T> elements = tensor.elements<T>();
    const auto found =
        std::ranges::find_if(elements, [](NumberOf<T> element) { return std::isnan(element); });
    return found == elements.end() ? std::nullopt : std::optional<int64_t>(found - elements.begin());
  });
}

Tensor::Tensor(DType dtype, Shape shape) : Tensor(dtype, std::move(shape), nullptr) {
  if (byteSize_ <= kLargestSmall) {
    data_ = allocateSmall(byteSize_);
    return;
  }
  data_.reset(allocate(byteSize_), [](std::byte* memory) { std::free(memory); });
  if (!data_) {
    throw Error(Fault::Memory, "out of memory: {} needs {} ({} bytes), and {} are available", formatType(),
                formatBytes(byteSize_), byteSize_, formatBytes(availableMemory()));
  }
}

Tensor::Tensor(DType dtype, Shape shape, std::shared_ptr<std::byte> data)
    : dtype_(dtype),
      shape_(std::move(shape)),
      byteSize_(checkedByteCount(dtype, shape_)),
      data_(std::move(data)) {}

Tensor Tensor::view(DType dtype, const void* elements, Shape shape) {
  auto* first = static_cast<std::byte*>(const_cast<void*>(elements));
  return {dtype, std::move(shape), std::shared_ptr<std::byte>(std::shared_ptr<void>(), first)};
}

int64_t Tensor::size() const { return static_cast<int64_t>(byteSize_ / sizeOf(dtype_)); }

void Tensor::requireDType(DType wanted) const {
  if (wanted != dtype_)
    throw Error(Fault::Usage, "a tensor of {} cannot be read as {}", formatType(), nameOf(wanted));
}

double Tensor::toDouble(int64_t index) const {
  return visitDType(dtype_, [&]<class T>(T) { return static_cast<double>(elements<T>()[index]); });
}

std::string Tensor::formatElement(int64_t index) const {
  if (std::isnan(toDouble(index))) return "nan";  // Its sign depends on the processor, and means nothing.
  return visitDType(dtype_, [&]<class T>(T) { return fmt::format("{}", NumberOf<T>(elements<T>()[index])); });
}

std::string Tensor::formatType() const {
  return fmt::format("{}{}", nameOf(dtype_), shape_.empty() ? "" : formatShape(shape_));
}

}  // namespace kiln::runtime
