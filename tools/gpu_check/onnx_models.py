"""Small ONNX networks of 3 x 32 x 32 images. They are encoded here, so that packing needs only NumPy."""

from typing import Any

import numpy as np

ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7, "float16": 10}
INT, INTS = 2, 7  # Types of attribute.


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, *values: int | str | bytes) -> bytes:
    """Of a message in Protocol Buffers. The numbers are those of onnx.proto."""
    encoded = b""
    for value in values:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(data)) + data
    return encoded


class Graph:
    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._rng = np.random.default_rng(0)

    def constant(self, value: Any, dtype: Any) -> str:
        array, name = np.asarray(value, dtype), f"c{len(self._parts)}"
        tensor = field(1, *array.shape) + field(2, ELEMENT_TYPES[array.dtype.name]) + field(8, name)
        self._parts.append(field(5, tensor + field(9, array.tobytes())))
        return name

    def weights(self, dtype: Any, spread: float, *shape: int) -> str:
        """They repeat soon enough to be compressed."""
        return self.constant(np.resize(self._rng.uniform(-spread, spread, 2039), shape), dtype)

    def node(self, operator: str, *inputs: str, output: str = "", **attributes: int | list[int]) -> str:
        output = output or f"v{len(self._parts)}"
        node = field(1, *inputs) + field(2, output) + field(4, operator)
        for name, value in attributes.items():
            typed = (
                field(3, value) + field(20, INT)
                if isinstance(value, int)
                else field(8, *value) + field(20, INTS)
            )
            node += field(5, field(1, name) + typed)
        self._parts.append(field(1, node))
        return output

    def model(self, dtype: Any) -> bytes:
        """Its input is `x` and its output `y`."""
        shape = field(1, field(2, "B"), field(1, 3), field(1, 32), field(1, 32))
        tensor = field(1, ELEMENT_TYPES[np.dtype(dtype).name]) + field(2, shape)
        ports = field(11, field(1, "x") + field(2, field(1, tensor))) + field(12, field(1, "y"))
        return field(1, 8) + field(8, field(2, 17)) + field(7, b"".join(self._parts) + ports)


def convolutional(dtype: Any) -> bytes:
    g = Graph()
    h = g.node("Conv", "x", g.weights(dtype, 0.3, 32, 3, 3, 3), g.weights(dtype, 0.1, 32), pads=[1] * 4)
    h = g.node("MaxPool", g.node("Relu", h), kernel_shape=[2, 2], strides=[2, 2])
    h = g.node("Add", h, g.node("Conv", h, g.weights(dtype, 0.3, 32, 1, 3, 3), pads=[1] * 4, group=32))
    h = g.node("Gemm", g.node("Flatten", h), g.weights(dtype, 0.02, 100, 8192), transB=1)
    g.node("Softmax", g.node("LayerNormalization", h, g.weights(dtype, 1, 100)), output="y")
    return g.model(dtype)


def quantized() -> bytes:
    """With operators on codes, and with floats that are dequantized."""
    g = Graph()

    def coding(scale: float, zero: int, dtype: Any = np.uint8) -> tuple[str, str]:
        return g.constant(scale, np.float32), g.constant(zero, dtype)

    pixels, features, signed = coding(1 / 32, 128), coding(1 / 32, 100), coding(1 / 512, 0, np.int8)
    h = g.node("QuantizeLinear", "x", *pixels)
    h = g.node(
        "QLinearConv", h, *pixels, g.weights(np.int8, 127, 16, 3, 3, 3), *signed, *features, strides=[2, 2]
    )
    h = g.node("DequantizeLinear", g.node("Flatten", h), *features)
    h = g.node("MatMul", h, g.node("DequantizeLinear", g.weights(np.int8, 127, 3600, 128), *signed))
    h = g.node("QuantizeLinear", h, *coding(1 / 4, 128))
    h = g.node("MatMulInteger", h, g.weights(np.int8, 127, 128, 100), g.constant(128, np.uint8))
    g.node("Cast", h, to=ELEMENT_TYPES["float32"], output="y")
    return g.model(np.float32)
