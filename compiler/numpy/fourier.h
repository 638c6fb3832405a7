#pragma once

#include "compiler/numpy/builder.h"

/// NumPy's discrete Fourier transforms. An empty axis cannot be transformed.
namespace kiln::numpy {

struct ComplexArray {
  Array re;
  Array im;
};

/// The two parts are broadcast together.
ComplexArray fft(Builder& b, const ComplexArray& signal, const Axes& axes);
ComplexArray ifft(Builder& b, const ComplexArray& spectrum, const Axes& axes);

ComplexArray rfft(Builder& b, const Array& signal, int axis);
/// The spectrum is cut, or padded with zeros, to the bins of a signal of that length.
Array irfft(Builder& b, const ComplexArray& spectrum, const Size& length, int axis);

}  // namespace kiln::numpy
