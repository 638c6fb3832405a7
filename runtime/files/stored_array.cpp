#include "runtime/files/stored_array.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "runtime/error.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

constexpr uint64_t kLeastMapped = uint64_t{64} << 20;
constexpr int64_t kPieceElements = int64_t{1} << 18;

int64_t product(std::span<const int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

/// Transposes a matrix in blocks that fit the cache. Its rows are `fromStride` apart, and those of the result
/// `toStride`.
template <class T>
void transpose(const T* from, int64_t fromStride, int64_t rows, int64_t columns, T* to, int64_t toStride) {
  constexpr int64_t kBlock = 32;
  for (int64_t top = 0; top < rows; top += kBlock) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = top; row < std::min(rows, top + kBlock); ++row)
        to[column * toStride + row] = from[row * fromStride + column];
    }
  }
}

Tensor newTensor(DType dtype, const Shape& shape, const AllocateTensor& allocate) {
  return allocate ? allocate(dtype, shape) : Tensor(dtype, shape);
}

/// The row-major form of a tensor whose elements were filled in column-major order.
Tensor toRowMajor(const Tensor& columns, const AllocateTensor& allocate = {}) {
  const Shape& shape = columns.shape();
  if (shape.size() < 2 || columns.size() == 0) return columns;
  Tensor rows = newTensor(columns.dtype(), shape, allocate);
  // Each position along the middle axes has a matrix over the first and the last.
  const Shape middle(shape.begin() + 1, shape.end() - 1);
  const int64_t matrices = product(middle), first = shape.front(), last = shape.back();
  visitDType(rows.dtype(), [&]<class T>(T) {
    for (int64_t to = 0; to < matrices; ++to) {
      const Shape position = positionOf(to, middle);
      int64_t from = 0;
      for (size_t axis = middle.size(); axis-- > 0;) from = from * middle[axis] + position[axis];
      transpose(&columns.elements<T>()[from * first], matrices * first, last, first,
                &rows.elements<T>()[to * last], matrices * last);
    }
  });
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

Tensor StoredArray::read(DType dtype, const AllocateTensor& allocate) const {
  if (!allocate && isStoredAs(dtype) && !layout_.columnMajor && byteSize() >= kLeastMapped &&
      layout_.offset % Tensor::kAlignment == 0) {
    if (auto mapping = bytes_->map(layout_.offset, byteSize())) return {dtype, shape(), std::move(mapping)};
  }
  Tensor tensor = newTensor(dtype, shape(), allocate);
  readRun(0, tensor.size(), dtype, tensor.bytes().data());
  return layout_.columnMajor ? toRowMajor(tensor, allocate) : tensor;
}

Tensor StoredArray::gather(DType dtype, size_t axis, std::span<const int64_t> indices,
                           const AllocateTensor& allocate) const {
  Shape gathered = shape();
  gathered[axis] = std::ssize(indices);
  Tensor tensor = newTensor(dtype, gathered, allocate);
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
  return layout_.columnMajor ? toRowMajor(tensor, allocate) : tensor;
}

Tensor StoredArray::readPiece(DType dtype, int64_t first) const {
  if (!layout_.columnMajor || shape().size() < 2) {
    Tensor piece(dtype, {std::min(size() - first, kPieceElements)});
    readRun(first, piece.size(), dtype, piece.bytes().data());
    return piece;
  }
  // Each piece may take a pass over the array, so there are few.
  constexpr int64_t kMostPieces = 16;
  const int64_t rows = shape()[0], rowSize = size() / rows;
  const int64_t count = std::max(kPieceElements / rowSize, rows / kMostPieces + 1);
  return toRowMajor(readRowsOfColumns(dtype, first / rowSize, std::min(count, rows - first / rowSize)));
}

void StoredArray::checkFit(DType dtype) const {
  if (isStoredAs(dtype)) return;
  const Tensor piece(dtype, {std::min(size(), kPieceElements)});
  for (int64_t done = 0; done < size(); done += piece.size())
    readRun(done, std::min(piece.size(), size() - done), dtype, piece.bytes().data());
}

StoredArray StoredArray::transposed() const {
  StoredArray result = *this;
  std::ranges::reverse(result.layout_.shape);
  result.layout_.columnMajor = !layout_.columnMajor;
  return result;
}

/// Some rows of a column-major array, still in that order.
Tensor StoredArray::readRowsOfColumns(DType dtype, int64_t first, int64_t count) const {
  constexpr int64_t kLongestGap = 1024;  // Reading through one is quicker than another system call.
  Shape part = shape();
  const int64_t rows = std::exchange(part[0], count), columns = size() / rows, width = sizeOf(dtype);
  const int64_t step = rows - count > kLongestGap ? 1 : std::max<int64_t>(kPieceElements / rows, 1);
  const Tensor result(dtype, part), run(dtype, {(step - 1) * rows + count});
  for (int64_t column = 0; column < columns; column += step) {
    const int64_t taken = std::min(step, columns - column);
    readRun(column * rows + first, (taken - 1) * rows + count, dtype, run.bytes().data());
    for (int64_t i = 0; i < taken; ++i)
      std::memcpy(&result.bytes()[(column + i) * count * width], &run.bytes()[i * rows * width],
                  count * width);
  }
  return result;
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
