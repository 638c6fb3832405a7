"""One Adam step of a normalizing flow whose couplings are rational-quadratic splines."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common.data import dense_layers
from workloads.common.libraries import jax, jnp

COUPLINGS, HALF, BINS, EDGE = 4, 4, 8, 4.0


def make_inputs(rng: Generator, batch: int) -> Arrays:
    return {"x": (3 * np.tanh(rng.normal(0, 0.5, (batch, 2 * HALF)))).astype(np.float32)}


def make_weights(rng: Generator) -> Arrays:
    return {
        f"couplings.{i}.{name}": value
        for i in range(COUPLINGS)
        for name, value in dense_layers(rng, fc1=(HALF, 64), fc2=(64, HALF * (3 * BINS + 1))).items()
    }


def pick(mask: Tensor, table: Tensor) -> Tensor:
    return jnp.where(mask, table, 0).sum(1)


def with_jax(weights: Tensors, x: Tensor) -> Tensor:
    """Keeps the examples along the last axis, and picks bins by masks, with no gather or cumulative sum."""

    def dense(layer: str, h: Tensor) -> Tensor:
        return weights[f"{layer}.W"].T @ h + weights[f"{layer}.b"][:, None]

    a, b, log_det, bins = x.T[:HALF], x.T[HALF:], 0, np.arange(BINS)[:, None]
    for i in range(COUPLINGS):
        hidden = jnp.tanh(dense(f"couplings.{i}.fc1", a))
        raw = dense(f"couplings.{i}.fc2", hidden).reshape(HALF, 3 * BINS + 1, -1)
        widths, heights = (2 * EDGE * jax.nn.softmax(raw[:, k : k + BINS], 1) for k in (0, BINS))
        edge: Tensor = -EDGE
        index: Tensor = 0
        for k in range(BINS - 1):
            edge = edge + widths[:, k]
            index = index + (b >= edge)
        at, before = bins == index[:, None], bins < index[:, None]
        width, height = pick(at, widths), pick(at, heights)
        d0, d1 = (jax.nn.softplus(pick(at, raw[:, k : k + BINS])) for k in (2 * BINS, 2 * BINS + 1))
        t, s = (b + EDGE - pick(before, widths)) / width, height / width
        below = s + (d0 + d1 - 2 * s) * t * (1 - t)
        a, b = pick(before, heights) - EDGE + height * (s * t**2 + d0 * t * (1 - t)) / below, a
        log_det += jnp.log(s**2 * (d1 * t**2 + 2 * s * t * (1 - t) + d0 * (1 - t) ** 2) / below**2).sum()
    return ((a**2 + b**2).sum() / 2 - log_det) / len(x)


WORKLOAD = Workload(
    __file__,
    size=2048,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax},
    optimizer="adam",
    learning_rate=1e-4,
)
