"""Seeded inputs and weights. Weights have the names that Kiln's layers give them."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from workloads import Arrays


def noise(rng: Generator, *shape: int, spread: float = 1) -> NDArray[np.float32]:
    return rng.normal(0, spread, shape).astype(np.float32)


def matrix(rng: Generator, rows: int, columns: int) -> NDArray[np.float32]:
    """Weights whose product with a vector keeps its magnitude."""
    return noise(rng, rows, columns, spread=rows**-0.5)


def dense_layers(rng: Generator, **shapes: tuple[int, int]) -> Arrays:
    weights: Arrays = {}
    for layer, (inputs, outputs) in shapes.items():
        weights[f"{layer}.W"] = matrix(rng, inputs, outputs)
        weights[f"{layer}.b"] = noise(rng, outputs, spread=0.1)
    return weights


def conv_layers(rng: Generator, **shapes: tuple[int, ...]) -> Arrays:
    """A shape is the outputs, the inputs, and then the window."""
    weights: Arrays = {}
    for layer, shape in shapes.items():
        weights[f"{layer}.W"] = noise(rng, *shape, spread=np.prod(shape[1:]) ** -0.5)
        weights[f"{layer}.b"] = noise(rng, shape[0], spread=0.1)
    return weights


def norm_layer(rng: Generator, width: int, prefix: str = "") -> Arrays:
    scale, bias = noise(rng, 2, width, spread=0.1)
    return {f"{prefix}scale": 1 + scale, f"{prefix}bias": bias}


def transformer_layers(rng: Generator, width: int, prefix: str = "") -> Arrays:
    """The four dense layers of a transformer block."""
    weights = dense_layers(
        rng, qkv=(width, 3 * width), proj=(width, width), up=(width, 4 * width), down=(4 * width, width)
    )
    return {prefix + name: value for name, value in weights.items()}
