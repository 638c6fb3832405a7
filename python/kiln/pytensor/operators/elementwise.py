"""Scalar Ops, which are written for whole tensors, and `Elemwise` over them."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply
from pytensor.scalar import basic as scalar
from pytensor.scalar import math as special
from pytensor.scalar.loop import ScalarLoop
from pytensor.tensor.elemwise import Elemwise

from ...graph.shapes import broadcast, unpadded
from ...graph.tensor import Constant, Tensor, Unsupported, call, cast, convert, where
from .._table import operator
from .._translator import Translator
from .operands import as_numbers, in_dtype_of, promoted, refuse_unmarked_broadcasts

_BUILT_IN: dict[type | str, str] = {
    scalar.ArcCos: "arccos",
    scalar.ArcCosh: "arccosh",
    scalar.ArcSin: "arcsin",
    scalar.ArcSinh: "arcsinh",
    scalar.ArcTan: "arctan",
    scalar.ArcTan2: "arctan2",
    scalar.ArcTanh: "arctanh",
    scalar.Cos: "cos",
    scalar.Cosh: "cosh",
    scalar.Exp: "exp",
    scalar.Expm1: "expm1",
    scalar.Log: "log",
    scalar.Log10: "log10",
    scalar.Log1p: "log1p",
    scalar.Log2: "log2",
    scalar.Sin: "sin",
    scalar.Sinh: "sinh",
    scalar.Sqrt: "sqrt",
    scalar.Tan: "tan",
    scalar.Tanh: "tanh",
    special.BetaInc: "betainc",
    special.Erf: "erf",
    special.Erfc: "erfc",
    special.Erfcx: "erfcx",
    special.Erfinv: "erfinv",
    special.GammaInc: "gammainc",
    special.GammaIncC: "gammaincc",
    special.GammaLn: "lgamma",
    special.Log1mexp: "log1mexp",
    special.Psi: "digamma",
    special.Sigmoid: "sigmoid",
    special.Softplus: "softplus",
    "pymc.distributions.dist_math.I0e": "i0e",
    "pymc.distributions.dist_math.I1e": "i1e",
}

_IN_LIBRARY = {
    special.BetaIncInv: "betaincinv",
    special.Erfcinv: "erfcinv",
    special.Gamma: "gamma",
    special.GammaIncCInv: "gammainccinv",
    special.GammaIncInv: "gammaincinv",
    special.Hyp2F1: "hyp2f1",
    special.Ive: "ive",
    special.Jv: "jv",
    special.Kve: "kve",
    special.NdtriExp: "ndtri_exp",
    special.Owens_t: "owens_t",
}


def _rounding(function: str) -> Callable[[Tensor], Tensor]:
    return lambda x: call(function, x) if x.is_float else x


def _truncate(x: Tensor) -> Tensor:
    return where(x < 0, call("ceil", x), call("floor", x)) if x.is_float else x


def _round_half_away(x: Tensor) -> Tensor:
    whole = _truncate(x)
    return where(call("abs", x - whole) >= 0.5, whole + call("sign", x), whole)


# These take their operands in the dtype of the result, but with integers for bools.
_ARITHMETIC: dict[type, Callable[..., Tensor]] = {
    scalar.Abs: lambda x: call("abs", x),
    scalar.Add: lambda *terms: reduce(Tensor.__add__, terms),
    scalar.Ceil: _rounding("ceil"),
    scalar.Clip: lambda x, low, high: where(x < low, low, where(x > high, high, x)),
    scalar.Conj: lambda x: x,
    scalar.Exp2: lambda x: 2.0**x,
    scalar.Floor: _rounding("floor"),
    scalar.Identity: lambda x: x,
    scalar.IntDiv: Tensor.__floordiv__,
    scalar.Mod: Tensor.__mod__,
    scalar.Mul: lambda *factors: reduce(Tensor.__mul__, factors),
    scalar.Neg: Tensor.__neg__,
    scalar.Pow: Tensor.__pow__,
    scalar.Real: lambda x: x,
    scalar.Reciprocal: lambda x: 1.0 / x,
    scalar.RoundHalfAwayFromZero: lambda x: _round_half_away(x) if x.is_float else x,
    scalar.RoundHalfToEven: _rounding("round"),
    scalar.Sign: lambda x: call("sign", x),
    scalar.Sqr: lambda x: call("square", x),
    scalar.Sub: Tensor.__sub__,
    scalar.TrueDiv: Tensor.__truediv__,
    scalar.Trunc: _truncate,
    special.I0: lambda x: call("i0e", x) * call("exp", call("abs", x)),
    special.I1: lambda x: call("i1e", x) * call("exp", call("abs", x)),
}

_BITWISE: dict[type, Callable[..., Tensor]] = {
    scalar.AND: lambda *operands: reduce(Tensor.__and__, operands),
    scalar.Invert: Tensor.__invert__,
    scalar.OR: lambda *operands: reduce(lambda x, y: x | y, operands),
    scalar.XOR: lambda *operands: reduce(Tensor.__xor__, operands),
}

_COMPARISONS: dict[type, Callable[[Tensor, Tensor], Tensor]] = {
    scalar.EQ: Tensor.equals,
    scalar.GE: Tensor.__ge__,
    scalar.GT: Tensor.__gt__,
    scalar.LE: Tensor.__le__,
    scalar.LT: Tensor.__lt__,
    scalar.NEQ: Tensor.differs,
}


def _add_rows(table: dict[Any, Any], write: Callable[..., Tensor]) -> None:
    for kind, row in table.items():
        operator(kind)(
            lambda translator, node, *inputs, row=row: write(translator, node.outputs[0], row, inputs)
        )


def _built_in(translator: Translator, result: Any, name: str, inputs: Sequence[Tensor]) -> Tensor:
    return call(name, *in_dtype_of(result, *inputs))


def _from_library(translator: Translator, result: Any, name: str, inputs: Sequence[Tensor]) -> Tensor:
    return _built_in(translator, result, translator.writer.library("special", name), inputs)


def _arithmetic(translator: Translator, result: Any, rule: Any, inputs: Sequence[Tensor]) -> Tensor:
    return convert(rule(*as_numbers(result, *inputs)), result.type.dtype)


def _bitwise(translator: Translator, result: Any, rule: Any, inputs: Sequence[Tensor]) -> Tensor:
    return convert(rule(*in_dtype_of(result, *inputs)), result.type.dtype)


def _comparison(translator: Translator, result: Any, rule: Any, inputs: Sequence[Tensor]) -> Tensor:
    compared: Tensor = rule(*promoted(*inputs))
    return compared


_add_rows(_BUILT_IN, _built_in)
_add_rows(_IN_LIBRARY, _from_library)
_add_rows(_ARITHMETIC, _arithmetic)
_add_rows(_BITWISE, _bitwise)
_add_rows(_COMPARISONS, _comparison)


@operator(scalar.Cast)
def _cast(translator: Translator, node: Any, x: Tensor) -> Tensor:
    return convert(x, node.outputs[0].type.dtype)


@operator(scalar.Second)
def _second(translator: Translator, node: Any, like: Tensor, x: Tensor) -> Tensor:
    return x


@operator(scalar.Imag)
def _imaginary(translator: Translator, node: Any, x: Tensor) -> Tensor:
    return translator.writer.constant(np.zeros((), node.outputs[0].type.dtype))


@operator(scalar.IsNan, scalar.IsInf)
def _classify(translator: Translator, node: Any, x: Tensor) -> Tensor:
    if not x.is_float:
        return translator.writer.constant(False)
    return call("isnan" if isinstance(node.op, scalar.IsNan) else "isinf", x, dtype="bool")


@operator(scalar.Switch)
def _switch(translator: Translator, node: Any, condition: Tensor, *choices: Tensor) -> Tensor:
    chosen, otherwise = in_dtype_of(node.outputs[0], *choices)
    condition = cast(condition, "bool")
    if isinstance(condition, Constant) and condition.is_uniform:
        return chosen if condition.value.all() else otherwise
    return where(condition, chosen, otherwise)


@operator(scalar.Maximum, scalar.Minimum)
def _extreme(translator: Translator, node: Any, *inputs: Tensor) -> Tensor:
    is_maximum = isinstance(node.op, scalar.Maximum)

    def choose(x: Tensor, y: Tensor) -> Tensor:
        if not (translator.is_differentiated and x.is_float):
            return call("maximum" if is_maximum else "minimum", x, y)
        # At a tie Kiln would share the gradient, and PyTensor gives it to the first.
        return where((x >= y if is_maximum else x <= y) | call("isnan", x, dtype="bool"), x, y)

    return in_dtype_of(node.outputs[0], reduce(choose, as_numbers(node.outputs[0], *inputs)))[0]


@operator(special.J0, special.J1)
def _bessel(translator: Translator, node: Any, x: Tensor) -> Tensor:
    order = int(isinstance(node.op, special.J1))
    return call(translator.writer.library("special", "jv"), order, *in_dtype_of(node.outputs[0], x))


@operator(special.TriGamma, special.PolyGamma)
def _polygamma(translator: Translator, node: Any, *inputs: Tensor) -> Tensor:
    orders = np.unique(translator.known(inputs[0])).tolist() if len(inputs) == 2 else [1]
    if len(orders) != 1 or orders[0] < 0:
        raise Unsupported("several orders at once")
    function = translator.writer.library("special", "polygamma")
    return call(function, int(orders[0]), *in_dtype_of(node.outputs[0], inputs[-1]))


@operator(scalar.Composite)
def _composite(translator: Translator, node: Any, *inputs: Tensor) -> list[Tensor]:
    return translator.graph(node.op.fgraph, inputs)


@operator(ScalarLoop)
def _scalar_loop(translator: Translator, node: Any, steps: Tensor, *inputs: Tensor) -> list[Tensor]:
    """All elements step together, and each keeps its carries once it has ended."""
    writer, op = translator.writer, node.op
    shape = np.broadcast_shapes(steps.shape, *(x.shape for x in inputs))
    count = len(node.outputs) - op.is_while
    steps = writer.assign(broadcast(cast(steps, "i64"), shape), "steps")
    carries = [writer.assign(broadcast(x, shape), "carry") for x in inputs[:count]]
    invariants = [translator.share(x) for x in inputs[count:]]
    has_ended = writer.assign(broadcast(writer.constant(False), shape), "has_ended")
    with writer.block(f"while {call('any', (steps > 0) & ~has_ended).text}"):
        is_active = writer.assign((steps > 0) & ~has_ended, "is_active")
        found = translator.graph(op.fgraph, [*carries, *invariants])
        kept = [*carries, has_ended][: len(found)]
        updates = [where(is_active, cast(new, old.dtype), old) for new, old in zip(found, kept)]
        writer.reassign([*kept, steps], [*updates, steps - 1])
    return kept


@operator(Elemwise)
def _elementwise(translator: Translator, node: Any, *inputs: Tensor) -> list[Tensor]:
    shape = np.broadcast_shapes(*(x.shape for x in inputs))
    refuse_unmarked_broadcasts(node.inputs, [x.shape for x in inputs], shape)
    if math.prod(shape) == 0:
        return [translator.writer.constant(np.empty(shape, x.type.dtype)) for x in node.outputs]
    operands = [scalar.get_scalar_type(x.type.dtype)() for x in node.inputs]
    results = [scalar.get_scalar_type(x.type.dtype)() for x in node.outputs]
    found = translator.apply(Apply(node.op.scalar_op, operands, results), [unpadded(x) for x in inputs])
    return [broadcast(x, shape) for x in found]
