#pragma once

#include "compiler/interpreter/elements.h"
#include "compiler/interpreter/evaluate.h"

/// Each operation on literals. One that takes `result` is given it with its type, and all zero.
namespace kiln::interpreter {

/// The elements at start + i * step, for i in shape.
struct KnownWindow {
  Index starts;
  Index steps;
  Index shape;
};

ir::Literal mapElements(ir::Op op, ir::DType dtype, const Literals& operands);
/// Of one element of each operand.
double applySpecialFunction(ir::Op op, const double* operands);

void fillIota(ir::Literal& result, int axis);
void broadcast(ir::Literal& result, const ir::Literal& x, const ir::Axes& axes);
void transpose(ir::Literal& result, const ir::Literal& x, const ir::Axes& axes);
void slice(ir::Literal& result, const ir::Literal& x, const KnownWindow& window);
void concat(ir::Literal& result, const Literals& parts, int axis);
void gather(ir::Literal& result, const ir::Literal& x, std::span<const ir::Literal> indices);
/// These two change `x`.
void update(ir::Literal& x, const ir::Literal& part, const KnownWindow& window, ir::Write write);
void scatter(ir::Literal& x, const ir::Literal& parts, std::span<const ir::Literal> indices, ir::Write write);

void reduce(ir::Literal& result, const ir::Literal& x, const ir::Reduction& reduction);
void accumulate(ir::Literal& result, const ir::Literal& x, const ir::Accumulation& accumulation);
void argsort(ir::Literal& result, const ir::Literal& x);
void sort(ir::Literal& result, const ir::Literal& x);
void argTopK(ir::Literal& result, const ir::Literal& x, const ir::Selection& selection);
/// `LogSumExp`, `Softmax` or `LogSoftmax`.
void normalizeExponentials(ir::Literal& result, ir::Op op, const ir::Literal& x, const ir::Axes& axes);
/// `Norm` or `Direction`.
void normalizeLengths(ir::Literal& result, ir::Op op, const ir::Literal& x, const ir::Axes& axes);

/// `Fft`, `Rfft` or `RfftAdjoint`.
void transformLines(Literals& results, ir::Op op, const Literals& operands, int axis);

/// Any operation with a signature.
void applyToMatrices(Literals& results, const ir::Node& node, const Literals& operands);

/// `Conv` or one of its gradients.
void convolve(ir::Literal& result, ir::Op op, const Literals& operands, const ir::Convolution& form);
void windowArgmax(ir::Literal& result, const ir::Literal& x, const ir::Convolution& form,
                  const Index& kernel);
void windowMax(ir::Literal& result, const ir::Literal& x, const ir::Convolution& form, const Index& kernel);

}  // namespace kiln::interpreter
