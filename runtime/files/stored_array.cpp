#include "runtime/files/stored_array.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "runtime/error.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

constexpr uint64_t kLeastMapped = uint64_t{64} << 20;

int64_t product(std::span<const int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

/// The row-major form of a tensor whose elements were filled in column-major order.
Tensor toRowMajor(const Tensor& columns) {
  const Shape& shape = columns.shape();
  Tensor rows(columns.dtype(), shape);
  const size_t width = sizeOf(rows.dtype());
  Shape strides(shape.size());
  std::exclusive_scan(shape.begin(), shape.end(), strides.begin(), int64_t{1}, std::multiplies());
  Shape position(shape.size(), 0);
  int64_t from = 0;
  for (int64_t to = 0, count = rows.size(); to < count; ++to) {
    std::memcpy(&rows.bytes()[to * width], &columns.bytes()[from * width], width);
    for (size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++position[axis] < shape[axis]) break;
      from -= strides[axis] * std::exchange(position[axis], 0);
    }
  }
  return rows;
}

}  // namespace

StoredArray::StoredArray(std::string name, SharedBytes bytes, Layout layout)
    : name_(std::move(name)), bytes_(std::move(bytes)), layout_(std::move(layout)) {
  // An empty array passes the check of the file's size, and must still be countable in any dtype.
  if (!byteCount(shape(), std::max(layout_.encoding.size, sizeOf(DType::F64)))) {
    throw badInput(name_, "damaged: it claims the impossible shape {}", formatShape(shape()));
  }
  bytes_->require(layout_.offset, byteSize(), "an array of shape " + formatShape(shape()));
}

Tensor StoredArray::read(DType dtype) const {
  if (isStoredAs(dtype) && !layout_.columnMajor && byteSize() >= kLeastMapped &&
      layout_.offset % Tensor::kAlignment == 0) {
    if (auto mapping = bytes_->map(layout_.offset, byteSize())) return {dtype, shape(), std::move(mapping)};
  }
  Tensor tensor(dtype, shape());
  readRun(0, tensor.size(), dtype, tensor.bytes().data());
  return layout_.columnMajor ? toRowMajor(tensor) : tensor;
}

Tensor StoredArray::gather(DType dtype, size_t axis, std::span<const int64_t> indices) const {
  Shape gathered = shape();
  gathered[axis] = std::ssize(indices);
  Tensor tensor(dtype, gathered);
  if (tensor.size() == 0) return tensor;

  int64_t outer = product(std::span(shape()).first(axis));
  int64_t inner = product(std::span(shape()).subspan(axis + 1));
  if (layout_.columnMajor) std::swap(outer, inner);
  std::byte* out = tensor.bytes().data();
  for (int64_t block = 0; block < outer; ++block) {
    for (size_t begin = 0, end = 1; begin < indices.size(); begin = end++) {
      while (end < indices.size() && indices[end] == indices[end - 1] + 1) ++end;
      const int64_t count = static_cast<int64_t>(end - begin) * inner;
      readRun((block * shape()[axis] + indices[begin]) * inner, count, dtype, out);
      out += count * sizeOf(dtype);
    }
  }
  return layout_.columnMajor ? toRowMajor(tensor) : tensor;
}

/// Bools always go through conversion, because a file may hold bytes other than 0 and 1.
bool StoredArray::isStoredAs(DType dtype) const {
  return dtype != DType::Bool && layout_.encoding == encodingOf(dtype);
}

/// Reads `count` elements that are neighbours in the file.
void StoredArray::readRun(int64_t first, int64_t count, DType dtype, std::byte* out) const {
  const size_t width = layout_.encoding.size;
  if (isStoredAs(dtype)) {
    bytes_->read(layout_.offset + first * width, {out, count * width});
    return;
  }
  std::vector<std::byte> chunk;
  for (int64_t done = 0; done < count; done += static_cast<int64_t>(chunk.size() / width)) {
    chunk.resize(std::min(kChunkBytes, (count - done) * width));
    bytes_->read(layout_.offset + (first + done) * width, chunk);
    if (const auto misfit = convert(chunk, layout_.encoding, dtype, out + done * sizeOf(dtype))) {
      throw misfitError(name_, *misfit,
                        positionOf(first + done + misfit->index, shape(), layout_.columnMajor), dtype);
    }
  }
}

std::vector<std::string> Archive::keys() const {
  std::vector<std::string> all;
  all.reserve(members.size());
  for (const auto& member : members) all.push_back(member.first);
  return all;
}

StoredArray Archive::open(const std::string& key) const {
  const auto member = members.find(key);
  if (member == members.end())
    throw badInput(name, "no array is named `{}`; it holds {}", key, listNames(keys()));
  return member->second();
}

std::string memberName(std::string_view archive, std::string_view key) {
  return fmt::format("{}, key {}", archive, quote(key));
}

}  // namespace kiln::runtime
