#include <cmath>

#include "compiler/interpreter/operations.h"

namespace kiln::interpreter {
namespace {

using ir::Literal;
using ir::Op;

Index spaceOf(const Literal& x) { return {x.shape().begin() + 2, x.shape().end()}; }

/// Calls `visit(output, tap, input)`, all flat places in space, for each tap of each window that is not
/// padding.
template <class Visit>
void forEachTap(const ir::Convolution& form, const Index& input, const Index& kernel, const Index& output,
                const Visit& visit) {
  Index position(input.size());
  forEachIndex(output, [&](const Index& window, int64_t outputPlace) {
    forEachIndex(kernel, [&](const Index& tap, int64_t tapPlace) {
      for (size_t axis = 0; axis < input.size(); ++axis)
        position[axis] =
            window[axis] * form.strides[axis] + tap[axis] * form.dilation[axis] - form.padding[axis];
      if (const int64_t place = placeOf(position, input); place >= 0) visit(outputPlace, tapPlace, place);
    });
  });
}

}  // namespace

/// All three are derivatives of the sum of x * filter * y over one set of triples.
void convolve(Literal& result, Op op, const Literals& operands, const ir::Convolution& form) {
  const Literal& x = op == Op::ConvInputGradient ? result : operands[0];
  const Literal& filter = op == Op::ConvFilterGradient ? result : operands[1];
  const Literal& y = op == Op::Conv ? result : operands[op == Op::ConvInputGradient ? 0 : 1];
  const int64_t inputSize = countOf(spaceOf(x));
  const int64_t kernelSize = countOf(spaceOf(filter));
  const int64_t outputSize = countOf(spaceOf(y));
  const int64_t outputs = filter.shape()[0];
  const int64_t groupInputs = filter.shape()[1];

  std::vector<WideFloat> sums(result.size());
  forEachTap(form, spaceOf(x), spaceOf(filter), spaceOf(y), [&](int64_t output, int64_t tap, int64_t input) {
    forEachIndex({x.shape()[0], outputs, groupInputs}, [&](const Index& at, int64_t) {
      const int64_t channel = at[1] / (outputs / form.groups) * groupInputs + at[2];
      const int64_t inX = (at[0] * x.shape()[1] + channel) * inputSize + input;
      const int64_t inFilter = (at[1] * groupInputs + at[2]) * kernelSize + tap;
      const int64_t inY = (at[0] * outputs + at[1]) * outputSize + output;
      if (op == Op::Conv) sums[inY] += x.floatAt(inX) * filter.floatAt(inFilter);
      if (op == Op::ConvInputGradient) sums[inX] += y.floatAt(inY) * filter.floatAt(inFilter);
      if (op == Op::ConvFilterGradient && (!form.isGuarded || y.floatAt(inY) != 0))
        sums[inFilter] += x.floatAt(inX) * y.floatAt(inY);
    });
  });
  for (size_t i = 0; i < sums.size(); ++i) setWide(result, i, sums[i]);
}

void windowArgmax(Literal& result, const Literal& x, const ir::Convolution& form, const Index& kernel) {
  const int64_t inputSize = countOf(spaceOf(x));
  const int64_t outputSize = countOf(spaceOf(result));
  const auto beats = [&](int64_t i, int64_t best) {
    if (!ir::isFloat(x.dtype())) return x.integerAt(i) > x.integerAt(best);
    return !std::isnan(x.floatAt(best)) && !(x.floatAt(i) <= x.floatAt(best));
  };
  for (int64_t i = 0; i < result.size(); ++i) result.setInteger(i, -1);
  forEachTap(form, spaceOf(x), kernel, spaceOf(result), [&](int64_t output, int64_t, int64_t input) {
    for (int64_t plane = 0; plane < x.shape()[0] * x.shape()[1]; ++plane) {
      const int64_t best = result.integerAt(plane * outputSize + output);
      if (best < 0 || beats(plane * inputSize + input, plane * inputSize + best))
        result.setInteger(plane * outputSize + output, input);
    }
  });
}

void windowMax(Literal& result, const Literal& x, const ir::Convolution& form, const Index& kernel) {
  Literal places(ir::DType::I64, result.shape());
  windowArgmax(places, x, form, kernel);
  const int64_t inputSize = countOf(spaceOf(x));
  const int64_t outputSize = countOf(spaceOf(result));
  for (int64_t i = 0; i < result.size(); ++i) {
    const int64_t place = places.integerAt(i);
    result.setFloat(i, place < 0 ? -INFINITY : x.floatAt(i / outputSize * inputSize + place));
  }
}

}  // namespace kiln::interpreter
