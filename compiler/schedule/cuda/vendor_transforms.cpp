#include "compiler/schedule/cuda/vendor_transforms.h"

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
  const ir::Node& node = steps.node();
  const auto& [axis, n] = node.get<ir::Transform>();
  const ir::Shape& shape = node.result()->shape();
  const ir::Size lines = transformedLines(node);
  std::vector<Expr> packing = {ir::elementCount({shape.begin(), shape.begin() + axis}), n,
                               ir::elementCount({shape.begin() + axis + 1, shape.end()})};
  std::vector<Expr> unpacking = packing;
  // The last operand is the table of twiddles.
  for (size_t i = 0; i + 1 < node.operands.size(); ++i)
    packing.push_back(denseInput(steps.emitter(), node.operand(i)));
  const View points = steps.allocate({lines, n, 2}, "points");
  packing.emplace_back(points.pointer(true));
  unpacking.emplace_back(points.pointer());
  for (const ir::Value* result : node.results)
    unpacking.emplace_back(steps.emitter().viewOf(result)->pointer(true));

  const std::string name = ir::infoOf(node.op).name;
  steps.launch(name + "Pack", std::move(packing), lines * n);
  steps.request("FftLines",
                {ir::bytesOf(steps.dtype()), lines, n, points.pointer(true),
                 steps.workArea(lines * n * 2 * copiesInWorkArea(n), "cufft")},
                transformFlops(node));
  steps.launch(name + "Unpack", std::move(unpacking), ir::elementCount(shape));
}

}  // namespace kiln::schedule
