#include "compiler/numpy/fourier.h"

#include "compiler/frontend/evaluator/builtins/table.h"
#include "compiler/frontend/evaluator/operands.h"

namespace kiln::frontend {
namespace {

np::ComplexArray complexArgument(Call call) { return {call.array("re"), call.array("im")}; }
int rankOfParts(const np::ComplexArray& z) { return std::max(z.re.rank(), z.im.rank()); }

template <np::ComplexArray (*function)(np::Builder&, const np::ComplexArray&, const ir::Axes&)>
Value complexTransform(Call call) {
  const np::ComplexArray z = complexArgument(call);
  const auto [re, im] = function(call.b, z, normalizeAxes(call.b, call.integers("axis"), rankOfParts(z)));
  return makeList(call.b, {re, im});
}

Value realTransform(Call call) {
  const Array x = call.array("x");
  const auto [re, im] = rfft(call.b, x, call.axis(x.rank()));
  return makeList(call.b, {re, im});
}

Value inverseRealTransform(Call call) {
  const np::ComplexArray z = complexArgument(call);
  return irfft(call.b, z, call.size("n"), call.axis(rankOfParts(z)));
}

}  // namespace

std::vector<Builtin> fourierBuiltins() {
  return {
      {"fft(re, im, axis=-1)", complexTransform<np::fft>},
      {"ifft(re, im, axis=-1)", complexTransform<np::ifft>},
      {"rfft(x, axis=-1)", realTransform},
      {"irfft(re, im, n, axis=-1)", inverseRealTransform},
  };
}

}  // namespace kiln::frontend
