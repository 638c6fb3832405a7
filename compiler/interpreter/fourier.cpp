#include <bit>
#include <complex>
#include <numbers>

#include "compiler/interpreter/operations.h"

namespace kiln::interpreter {
namespace {

using WideComplex = std::complex<WideFloat>;
using Samples = std::vector<WideComplex>;

/// Longer lines would take too long by the definition.
constexpr int64_t kLongestSummedLine = 128;

/// exp(-2 pi i k / n), exact at the quarter turns.
WideComplex wideRoot(int64_t k, int64_t n) {
  constexpr WideComplex kQuarters[] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
  const int64_t quarters = 4 * (k % n);
  return kQuarters[quarters / n] *
         std::polar<WideFloat>(1, -std::numbers::pi_v<WideFloat> / 2 * (quarters % n) / n);
}

/// The transform of one length, in wide floats.
class Dft {
 public:
  explicit Dft(int64_t n) : n_(n), roots_(n <= kLongestSummedLine ? n : std::bit_ceil<uint64_t>(2 * n)) {
    for (int64_t k = 0; k < std::ssize(roots_); ++k) roots_[k] = wideRoot(k, roots_.size());
    if (n <= kLongestSummedLine) return;
    filter_.resize(roots_.size());
    for (int64_t k = 0; k < n; ++k) {
      chirp_.push_back(wideRoot(k * k, 2 * n));
      filter_[k] = filter_[(filter_.size() - k) % filter_.size()] = std::conj(chirp_.back());
    }
    filter_ = byHalves(filter_);
  }

  Samples operator()(const Samples& x) const { return chirp_.empty() ? byDefinition(x) : byConvolution(x); }

 private:
  Samples byDefinition(const Samples& x) const {
    Samples y(n_, x[0]);
    for (int64_t k = 0; k < n_; ++k)
      for (int64_t j = 1; j < n_; ++j) y[k] += j * k % n_ == 0 ? x[j] : x[j] * roots_[j * k % n_];
    return y;
  }

  /// For a power of two, from the transforms of the even and the odd points.
  Samples byHalves(Samples x) const {
    const size_t half = x.size() / 2;
    if (half == 0) return x;
    Samples even(half), odd(half);
    for (size_t k = 0; k < x.size(); ++k) (k % 2 == 0 ? even : odd)[k / 2] = x[k];
    even = byHalves(std::move(even));
    odd = byHalves(std::move(odd));
    for (size_t k = 0; k < half; ++k) {
      const WideComplex turned = odd[k] * roots_[k * (roots_.size() / x.size())];
      x[k] = even[k] + turned;
      x[k + half] = even[k] - turned;
    }
    return x;
  }

  /// The chirp z-transform, whatever the length's factors.
  Samples byConvolution(const Samples& x) const {
    Samples y(roots_.size());
    for (int64_t k = 0; k < n_; ++k) y[k] = x[k] * chirp_[k];
    y = byHalves(std::move(y));
    for (size_t k = 0; k < y.size(); ++k) y[k] = std::conj(y[k] * filter_[k]);
    y = byHalves(std::move(y));
    y.resize(n_);
    for (int64_t k = 0; k < n_; ++k) y[k] = std::conj(y[k]) * chirp_[k] / WideFloat(roots_.size());
    return y;
  }

  int64_t n_;
  Samples roots_;
  Samples chirp_;
  Samples filter_;
};

}  // namespace

void transformLines(Literals& results, ir::Op op, const Literals& operands, int axis) {
  if (results[0].size() == 0) return;
  const Index& shape = operands[0].shape();
  const int64_t given = shape[axis], made = results[0].shape()[axis], n = std::max(given, made);
  const int64_t inner = countOf(std::span(shape).subspan(axis + 1));
  const auto isRealBin = [&](int64_t k) { return op != ir::Op::Fft && 2 * k % n == 0; };
  const Dft dft(n);
  for (int64_t line = 0; line < operands[0].size() / given; ++line) {
    const auto at = [&](int64_t k, int64_t points) {
      return (line / inner * points + k) * inner + line % inner;
    };
    Samples x(n);
    for (int64_t k = 0; k < given; ++k) {
      const double im = op == ir::Op::Rfft || isRealBin(k) ? 0 : operands[1].floatAt(at(k, given));
      x[k] = {operands[0].floatAt(at(k, given)), op == ir::Op::RfftAdjoint ? -im : im};
    }
    const Samples y = dft(x);
    for (int64_t k = 0; k < made; ++k) {
      setWide(results[0], at(k, made), y[k].real());
      if (results.size() > 1 && !isRealBin(k)) setWide(results[1], at(k, made), y[k].imag());
    }
  }
}

}  // namespace kiln::interpreter
