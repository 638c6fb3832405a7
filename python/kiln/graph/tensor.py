"""Expressions of the language, each with its dtype and constant shape."""

import json
import math
from collections.abc import Callable
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

Shape = tuple[int, ...]

NUMPY_DTYPES = {
    "bool": "bool",
    "u8": "uint8",
    "i32": "int32",
    "i64": "int64",
    "f32": "float32",
    "f64": "float64",
}

# The language's dtype that holds each of NumPy's.
_HOLDERS = {numpy: own for own, numpy in NUMPY_DTYPES.items()} | {
    "int8": "i32",
    "int16": "i32",
    "uint16": "i32",
    "uint32": "i64",
}


class Unsupported(Exception):
    """The language cannot say this."""


class Binding(IntEnum):
    """How tightly an expression holds together."""

    COMPARISON = 1
    OR = 2
    XOR = 3
    AND = 4
    SUM = 5
    PRODUCT = 6
    PREFIX = 7
    POWER = 8
    ATOM = 9


def holder_of(dtype: str) -> str | None:
    return _HOLDERS.get(dtype)


def have_same_bits(a: Any, b: Any) -> bool:
    """For two arrays. Unlike their values, the bits tell the zeros apart and equate NaNs."""
    return bool(a.dtype == b.dtype and np.array_equal(a.view(f"u{a.itemsize}"), b.view(f"u{b.itemsize}")))


def _operator(symbol: str, binding: Binding, is_reflected: bool = False) -> Callable[[Any, Any], "Tensor"]:
    if is_reflected:
        return lambda self, other: infix(other, symbol, self, binding)
    return lambda self, other: infix(self, symbol, other, binding)


class Tensor:
    """The operands of an operator have one dtype, or are Python numbers."""

    __array_ufunc__ = None  # NumPy's scalars must leave their operators to this class.

    def __init__(self, text: str, dtype: str, shape: Shape, binding: Binding = Binding.ATOM) -> None:
        self.text, self.dtype, self.shape, self.binding = text, dtype, shape, binding

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.startswith("f")

    @property
    def type(self) -> str:
        return self.dtype + (str(list(self.shape)) if self.shape else "")

    __add__, __radd__ = _operator("+", Binding.SUM), _operator("+", Binding.SUM, True)
    __sub__, __rsub__ = _operator("-", Binding.SUM), _operator("-", Binding.SUM, True)
    __mul__, __rmul__ = _operator("*", Binding.PRODUCT), _operator("*", Binding.PRODUCT, True)
    __truediv__, __rtruediv__ = _operator("/", Binding.PRODUCT), _operator("/", Binding.PRODUCT, True)
    __floordiv__, __mod__ = _operator("//", Binding.PRODUCT), _operator("%", Binding.PRODUCT)
    __pow__, __rpow__ = _operator("**", Binding.POWER), _operator("**", Binding.POWER, True)
    __and__, __or__ = _operator("&", Binding.AND), _operator("|", Binding.OR)
    __xor__ = _operator("^", Binding.XOR)
    __lt__, __le__ = _operator("<", Binding.COMPARISON), _operator("<=", Binding.COMPARISON)
    __gt__, __ge__ = _operator(">", Binding.COMPARISON), _operator(">=", Binding.COMPARISON)
    equals, differs = _operator("==", Binding.COMPARISON), _operator("!=", Binding.COMPARISON)

    def __neg__(self) -> "Tensor":
        return Tensor(f"-{spell(self, Binding.POWER)}", self.dtype, self.shape, Binding.PREFIX)

    def __invert__(self) -> "Tensor":
        return Tensor(f"~{spell(self, Binding.POWER)}", self.dtype, self.shape, Binding.PREFIX)

    def __matmul__(self, other: "Tensor") -> "Tensor":
        if self.shape[-1] != other.shape[-2:][0]:
            raise Unsupported("the shapes of a product differ")
        batch = np.broadcast_shapes(self.shape[:-2], other.shape[:-2])
        shape = batch + self.shape[-2:-1] + (other.shape[-1:] if other.ndim > 1 else ())
        text = f"{spell(self, Binding.PRODUCT)} @ {spell(other, Binding.PREFIX)}"
        return Tensor(text, self.dtype, shape, Binding.PRODUCT)


class Constant(Tensor):
    """A value that is known while writing. It is spelled only if an expression uses it.

    `store` gives the name under which the program will hold it.
    """

    def __init__(self, value: Any, store: Callable[["Constant"], str]) -> None:
        self.value, self.store, self.shape = value, store, np.shape(value)
        self.dtype = holder_of(str(value.dtype)) or "" if isinstance(value, np.ndarray) else ""

    def like(self, value: Any) -> "Constant":
        return Constant(np.asarray(value), self.store)

    @cached_property
    def text(self) -> str:  # type: ignore[override]
        if not self.dtype:
            raise Unsupported(f"no dtype holds a {getattr(self.value, 'dtype', type(self.value).__name__)}")
        if not self.shape:
            number = spell(self.value.item())
            return number if self.dtype in ("bool", "i64", "f64") else f"{self.dtype}({number})"
        if self.is_uniform:
            return Filled(
                self.like(self.value.flat[0] if self.size else self.value.dtype.type()), self.shape
            ).text
        return self.store(self)

    @property
    def binding(self) -> Binding:  # type: ignore[override]
        return Binding.PREFIX if self.text.startswith("-") else Binding.ATOM

    @property
    def is_uniform(self) -> bool:
        """By its bits, which tell the zeros apart and equate NaNs."""
        bits = self.value.view(f"u{self.value.itemsize}")
        return self.size == 0 or bool((bits == bits.flat[0]).all())


class Filled(Tensor):
    """One scalar in every place."""

    def __init__(self, element: Tensor, shape: Shape) -> None:
        if element.text in ("0", "0.0"):
            text = f"zeros({spell(shape)}, {element.dtype})"
        else:
            text = f"full({spell(shape)}, {element.text}, {element.dtype})"
        super().__init__(text, element.dtype, shape)
        self.element = element


class Word(str):
    """Is spelled as it stands, where any other string is a literal."""


def spell(value: Any, least: Binding = Binding.COMPARISON) -> str:
    """The text of a tensor, number, string or list, in brackets if it binds less tightly than `least`."""
    if isinstance(value, Tensor):
        return value.text if value.binding >= least else f"({value.text})"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(spell, value))}]"
    if isinstance(value, Word):
        return value
    if isinstance(value, bool | str):
        return json.dumps(value, ensure_ascii=False)
    text = str(value)
    return f"({text})" if text.startswith("-") and least > Binding.PREFIX else text


def _tensors_among(values: tuple[Any, ...]) -> list[Tensor]:
    return [value for value in values if isinstance(value, Tensor)]


def infix(left: Any, symbol: str, right: Any, binding: Binding) -> Tensor:
    operands = _tensors_among((left, right))
    tighter = Binding(binding + 1)
    # Comparisons do not chain, and powers group from the right.
    left_text = spell(left, tighter if binding in (Binding.COMPARISON, Binding.POWER) else binding)
    return Tensor(
        f"{left_text} {symbol} {spell(right, tighter)}",
        "bool" if binding == Binding.COMPARISON else operands[0].dtype,
        np.broadcast_shapes(*(operand.shape for operand in operands)),
        binding,
    )


def call(
    function: str, *arguments: Any, dtype: str | None = None, shape: Shape | None = None, **named: Any
) -> Tensor:
    """By default the result is that of an elementwise function."""
    operands = _tensors_among(arguments)
    words = [*map(spell, arguments), *(f"{name}={spell(value)}" for name, value in named.items())]
    return Tensor(
        f"{function}({', '.join(words)})",
        dtype or operands[0].dtype,
        np.broadcast_shapes(*(operand.shape for operand in operands)) if shape is None else tuple(shape),
    )


def where(condition: Tensor, chosen: Any, otherwise: Any) -> Tensor:
    return call("where", condition, chosen, otherwise, dtype=_tensors_among((chosen, otherwise))[0].dtype)


def cast(x: Tensor, dtype: str) -> Tensor:
    """To one of the language's dtypes."""
    if x.dtype == dtype:
        return x
    if isinstance(x, Constant):
        return x.like(x.value.astype(NUMPY_DTYPES[dtype]))
    return x.differs(0) if dtype == "bool" else call(dtype, x, dtype=dtype)


def convert(x: Tensor, dtype: str) -> Tensor:
    """To one of NumPy's dtypes, wrapping as that does."""
    holder = holder_of(dtype)
    if holder is None:
        raise Unsupported(f"no dtype holds a {dtype}")
    if isinstance(x, Constant):
        return x.like(x.value.astype(dtype))
    if NUMPY_DTYPES[holder] == dtype or x.dtype == "bool":
        return cast(x, holder)
    least, most = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return (cast(x, holder) - least) % (most - least + 1) + least
