"""One Adam step of a graph convolutional network with two layers, on a list of edges.

An edge's weight is a product of one factor for each end, so both twins scale the nodes and not the edges.
"""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common import jax_layers
from workloads.common.data import dense_layers, noise
from workloads.common.libraries import functional, jax, jnp, lax, torch


def make_inputs(rng: Generator, nodes: int) -> Arrays:
    source, target = (
        np.concatenate([np.arange(nodes), rng.integers(nodes, size=7 * nodes)]) for _ in range(2)
    )
    order = np.argsort(target, kind="stable")
    return {
        "x": noise(rng, nodes, 100),
        "source": source[order],
        "target": target[order],
        "labels": rng.integers(16, size=nodes),
    }


def make_weights(rng: Generator) -> Arrays:
    return dense_layers(rng, first=(100, 64), second=(64, 16))


def with_jax(weights: Tensors, x: Tensor, source: Tensor, target: Tensor, labels: Tensor) -> Tensor:
    def sum_by_target(rows: Tensor) -> Tensor:
        return jax.ops.segment_sum(rows, target, len(x), indices_are_sorted=True, mode="promise_in_bounds")

    scale = lax.rsqrt(sum_by_target(jnp.ones(len(target))))[:, None]

    def convolve(layer: str, h: Tensor) -> Tensor:
        messages = (scale * (h @ weights[f"{layer}.W"])).at[source].get(mode="promise_in_bounds")
        return scale * sum_by_target(messages) + weights[f"{layer}.b"]

    return jax_layers.cross_entropy(convolve("second", jax.nn.relu(convolve("first", x))), labels)


def with_torch(weights: Tensors, x: Tensor, source: Tensor, target: Tensor, labels: Tensor) -> Tensor:
    degree = torch.bincount(target, minlength=len(x))
    scale, offsets = degree.float().rsqrt()[:, None], degree.cumsum(0) - degree

    def convolve(layer: str, h: Tensor) -> Tensor:
        total = functional.embedding_bag(source, scale * (h @ weights[f"{layer}.W"]), offsets, mode="sum")
        return torch.addcmul(weights[f"{layer}.b"], scale, total)

    return functional.cross_entropy(convolve("second", convolve("first", x).relu()), labels)


WORKLOAD = Workload(
    __file__,
    size=10_000,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax, "torch": with_torch},
    optimizer="adam",
    learning_rate=1e-3,
)
