"""Convolutions, Fourier transforms and splines."""

from typing import Any

import numpy as np
from pytensor.tensor.fft import IRFFTOp, RFFTOp
from pytensor.tensor.signal.conv import Convolve1d, Convolve2d
from scipy.interpolate import PPoly

from ...graph.shapes import pick, pick_along, reshape
from ...graph.tensor import Tensor, Unsupported, call, cast, where
from .._table import operator
from .._translator import Translator
from .operands import in_dtype_of


@operator(Convolve1d, Convolve2d)
def _convolve(translator: Translator, node: Any, x: Tensor, w: Tensor, full: Tensor) -> Tensor:
    x, w = sorted(in_dtype_of(node.outputs[0], x, w), key=lambda operand: -operand.size)
    padding = [size - 1 if translator.known(full) else 0 for size in w.shape]
    shape = tuple(size + 2 * margin - taps + 1 for size, margin, taps in zip(x.shape, padding, w.shape))
    if not x.is_float or not w.size or min(shape) < 1:
        raise Unsupported("integers, or a filter that does not fit")
    w = pick(w, *[slice(None, None, -1)] * w.ndim)
    operands = (reshape(operand, (1, 1, *operand.shape)) for operand in (x, w))
    return reshape(call("conv", *operands, padding=padding, shape=(1, 1, *shape)), shape)


def _last_axes(translator: Translator, lengths: Tensor, shape: tuple[int, ...]) -> list[int]:
    """The axes to transform."""
    sizes = tuple(translator.known(lengths))
    if not sizes or min(sizes) < 1 or shape[len(shape) - len(sizes) :] != sizes:
        raise Unsupported("a transform that pads or crops")
    return list(range(len(shape) - len(sizes), len(shape)))


@operator(RFFTOp)
def _real_transform(translator: Translator, node: Any, x: Tensor, lengths: Tensor) -> Tensor:
    *others, _ = _last_axes(translator, lengths, x.shape)
    types = [(x.dtype, (*x.shape[:-1], x.shape[-1] // 2 + 1))] * 2
    parts = translator.writer.unpack(call("rfft", x), types)
    if others:
        parts = translator.writer.unpack(call("fft", *parts, axis=others), types)
    return call("stack", parts, axis=-1, dtype=x.dtype, shape=(*parts[0].shape, 2))


@operator(IRFFTOp)
def _inverse_real_transform(translator: Translator, node: Any, x: Tensor, lengths: Tensor) -> Tensor:
    sizes, x = translator.known(lengths), translator.share(x)
    shape = (*x.shape[:-2], sizes[-1])
    *others, _ = _last_axes(translator, lengths, shape)
    parts = [pick_along(x, x.ndim - 1, part) for part in (0, 1)]
    if others:
        parts = translator.writer.unpack(call("ifft", *parts, axis=others), [(x.dtype, x.shape[:-1])] * 2)
    return call("irfft", *parts, sizes[-1], shape=shape) * int(np.prod(sizes))


@operator("pymc.distributions.dist_math.SplineWrapper")
def _spline(translator: Translator, node: Any, x: Tensor) -> Tensor:
    """One of SciPy's univariate splines, as a polynomial on each interval."""
    spline, writer = node.op.spline, translator.writer
    if not hasattr(spline, "get_knots") or spline.ext == 2:
        raise Unsupported("this kind of spline")
    pieces = PPoly.from_spline(spline._eval_args)
    is_real = np.diff(pieces.x) > 0
    starts, low, high = pieces.x[:-1][is_real], float(pieces.x[0]), float(pieces.x[-1])

    given = translator.share(cast(x, "f64"))
    inside = translator.share(call("clip", given, low, high) if spline.ext == 3 else given)
    piece = call(
        "searchsorted", writer.constant(starts[1:]), inside, side="right", dtype="i64", shape=x.shape
    )
    piece = translator.share(piece, "piece")
    offset = translator.share(inside - pick(writer.constant(starts), piece), "offset")
    first, *others = (pick(writer.constant(row), piece) for row in pieces.c[:, is_real])
    for coefficient in others:
        first = first * offset + coefficient
    return cast(where((given < low) | (given > high), 0.0, first) if spline.ext == 1 else first, x.dtype)
