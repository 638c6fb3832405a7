// The last axis of a signal holds a real number, or the two parts of a complex one.

#include <numbers>

#include "compiler/numpy/fourier.h"
#include "compiler/numpy/making.h"
#include "compiler/onnx/operators/shaping.h"
#include "compiler/onnx/operators/table.h"

namespace kiln::onnx {
namespace {

bool isRealSignal(const Tensor& x) {
  if (x.extent(-1) != 1 && x.extent(-1) != 2)
    throw x.builder().error("the last axis of a signal must have the size 1 or 2, but this is {}", x.str());
  return x.extent(-1) == 1;
}

numpy::ComplexArray partsOf(const Tensor& x) {
  return {x.at(0, -1), isRealSignal(x) ? Array::ofFloat(0) : x.at(1, -1)};
}

Array signalOf(Call& n, const numpy::ComplexArray& z) { return stack(n.b, {z.re, z.im}, z.re.rank()); }

Array spectrumOf(Call& n, const Tensor& x, int axis, bool isOneSided) {
  if (!isOneSided) return signalOf(n, fft(n.b, partsOf(x), {axis}));
  if (!isRealSignal(x)) throw n.b.error("a complex signal has no one-sided spectrum");
  return signalOf(n, rfft(n.b, x.at(0, -1), axis));
}

Array transformedSignal(Call& n, const Tensor& x) {
  const int axis = normalizeAxis(n.b,
                                 n.opset < 20 ? n.integer("axis", 1)
                                 : n.has(2)   ? n.integerAt(2)
                                              : -2,
                                 x.rank());
  if (axis == x.rank() - 1) throw n.b.error("the last axis of a signal cannot be transformed");
  const bool isInverse = n.flag("inverse"), isOneSided = n.flag("onesided");
  if (isInverse && isOneSided)
    return n(irfft(n.b, partsOf(x), n.has(1) ? n.sizeAt(1) : 2 * (x.extent(axis) - 1), axis)).withNewAxis(-1);
  Paddings widths(x.rank());
  if (n.has(1)) widths[axis].after = n.sizeAt(1) - x.extent(axis);
  const Tensor resized = padOrCrop(x, widths, 0);
  return isInverse ? signalOf(n, ifft(n.b, partsOf(resized), {axis}))
                   : spectrumOf(n, resized, axis, isOneSided);
}

/// It works in f64, since ONNX holds each bin to a tolerance of its own size, and f32 errs by the largest
/// bin's.
Results dftOp(Call& n) {
  return n(transformedSignal(n, n.withLeastRank(0, 2).as(DType::F64))).as(n[0].dtype());
}

Results stftOp(Call& n) {
  const Tensor x =
      n[0].rank() == 2 ? n[0].withNewAxis(2) : n.withRank(0, 3);  // PyTorch leaves the last axis out.
  const Size step = n.sizeAt(1), length = n.has(3)   ? n.sizeAt(3)
                                          : n.has(2) ? n.withRank(2, 1).extent(0)
                                                     : x.extent(1);
  n.b.require(minimum(step, length) - 1, "the step and the length of a frame must be at least 1");
  n.b.require(x.extent(1) - length, "a frame of {} does not fit a signal of {}", {length, x.extent(1)});
  const Tensor starts = n(numpy::positions(n.b, {floorDiv(x.extent(1) - length, step) + 1, 1}, 0)) * step;
  const Tensor frames =
      x.at((starts + numpy::positions(n.b, {length}, 0)).withBounds(numpy::Bounds{0, x.extent(1) - 1}), 1);
  return spectrumOf(n, n.has(2) ? frames * n[2].alignedWith(frames, 2) : frames, 2, n.flag("onesided", true));
}

/// The sum of cosines, each of which is the next harmonic.
Results cosineWindow(Call& n, const Numbers& amplitudes) {
  const Size size = n.sizeAt(0);
  n.b.requireShape({size});
  const Tensor turns = n(numpy::positions(n.b, {size}, 0)).as(DType::F64) /
                       maximum(n.flag("periodic", true) ? size : size - 1, 1);
  Tensor sum = n(Array::ofFloat(amplitudes.front()));
  for (int k = 1; k < std::ssize(amplitudes); ++k)
    sum = sum + amplitudes[k] * map(Op::Cos, 2 * std::numbers::pi * k * turns);
  return sum.as(n.dtype("output_datatype", DType::F32));
}

Results hammingWindowOp(Call& n) {
  return cosineWindow(n, n.opset < 29 ? Numbers{25.0 / 46, -21.0 / 46}
                                      : Numbers{n.number("alpha", 0.54), -n.number("beta", 0.46)});
}

/// Triangles whose corners are evenly spaced in mels, and then rounded down to bins of the spectrum.
Results melWeightMatrixOp(Call& n) {
  constexpr double kBreakFrequency = 700;
  const Size bands = n.sizeAt(0), length = n.sizeAt(1);
  n.b.requireShape({bands, length});
  const auto real = [&](int place) { return n[place].reshaped({}).as(DType::F64); };
  const Tensor lowest = map(Op::Log1p, real(3) / kBreakFrequency),
               highest = map(Op::Log1p, real(4) / kBreakFrequency);
  const auto corner = [&](int offset) {
    const Tensor pitch =
        (n(numpy::positions(n.b, {bands}, 0)) + offset) * ((highest - lowest) / (bands + 2)) + lowest;
    return map(Op::Floor, kBreakFrequency * map(Op::Expm1, pitch) * (length + 1) / real(2));
  };
  const Tensor bin = n(numpy::positions(n.b, {floorDiv(length, 2) + 1, 1}, 0)), left = corner(0),
               peak = corner(1), right = corner(2);
  const Tensor slope = where(bin < peak, (bin - left) / (peak - left), (right - bin) / (right - peak));
  return where(equal(bin, peak), 1, where((bin > left) & (bin < right), slope, 0))
      .as(n.dtype("output_datatype", DType::F32));
}

}  // namespace

Operators signalOperators() {
  return {
      {"BlackmanWindow", [](Call& n) { return cosineWindow(n, {0.42, -0.5, 0.08}); }, {0}},
      {"DFT", dftOp, {1, 2}},
      {"HammingWindow", hammingWindowOp, {0}},
      {"HannWindow", [](Call& n) { return cosineWindow(n, {0.5, -0.5}); }, {0}},
      {"MelWeightMatrix", melWeightMatrixOp, {0, 1}},
      {"STFT", stftOp, {1, 3}},
  };
}

}  // namespace kiln::onnx
