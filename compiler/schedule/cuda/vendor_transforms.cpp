#include "compiler/schedule/cuda/vendor_transforms.h"

#include <algorithm>
#include <span>

#include "compiler/schedule/cuda/chunk_bytes.h"
#include "compiler/schedule/lowering/fourier.h"

namespace kiln::schedule {
namespace {

/// cuFFT documents a work area of one copy of its points at best, and eight at worst: with Bluestein's
/// method, which it needs for a prime factor above 127. A length that only the call knows is planned for as
/// the best.
int64_t copiesInWorkArea(const ir::Size& length) {
  constexpr int64_t kLargestRadix = 127;
  int64_t rest = std::max<int64_t>(length.asConstant().value_or(1), 1);
  for (int64_t factor = 2; factor <= kLargestRadix; ++factor) {
    while (rest % factor == 0) rest /= factor;
  }
  return rest == 1 ? 1 : 8;
}

}  // namespace

void lowerByCufft(const VendorSteps& steps) {
  using ir::Size;
  const ir::Node& node = steps.node();
  CudaEmitter& emitter = steps.emitter();
  const auto& [axis, length] = node.get<ir::Transform>();
  const Size n = length, lines = transformedLines(node);
  const ir::Shape& shape = node.result()->shape();
  const Size inner = ir::elementCount({shape.begin() + axis + 1, shape.end()});
  const int64_t bytes = ir::bytesOf(steps.dtype()), copies = copiesInWorkArea(n);
  const Size fitting = ir::maximum(ir::floorDiv(chunkBytes(), n * (2 * bytes * (1 + copies))), 1);
  const Size most = ir::minimum(lines, fitting), chunks = ir::ceilDiv(lines, fitting);

  std::vector<Expr> packing;
  // The last operand is the table of twiddles.
  for (ir::Value* operand : std::span(node.operands).first(node.operands.size() - 1))
    packing.push_back(denseInput(emitter, operand));
  const View points = steps.allocate({most, n, 2}, "points");
  const Expr area = steps.workArea(most * n * (2 * copies), "cufft");
  packing.emplace_back(points.pointer(true));
  std::vector<Expr> unpacking = {points.pointer()};
  for (const ir::Value* result : node.results) unpacking.emplace_back(emitter.viewOf(result)->pointer(true));

  const std::string name = ir::infoOf(node.op).name;
  emitter.repeat(chunks, false, [&](const Size& chunk) {
    const Size count = ir::minimum(lines - chunk * fitting, fitting);
    const Expr range = aggregate("LineRange", {chunk * fitting, count, n, inner});
    packing.insert(packing.begin(), range);
    unpacking.insert(unpacking.begin(), range);
    steps.launch(name + "Pack", packing, count * n);
    steps.request("FftLines", {bytes, count, n, points.pointer(true), area},
                  ir::floorDiv(transformFlops(node), chunks), most * n * (4 * bytes));
    steps.launch(name + "Unpack", unpacking, count * shape[axis]);
  });
}

}  // namespace kiln::schedule
