"""One token through four transformer blocks that cache their keys and values."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common import jax_layers, torch_layers
from workloads.common.data import noise, transformer_layers
from workloads.common.libraries import functional, jax, jnp, torch

WIDTH, HEADS, LONGEST = 512, 8, 1024
BLOCKS = [f"blocks.{i}" for i in range(4)]


def make_inputs(rng: Generator, position: int) -> Arrays:
    return {"x": noise(rng, WIDTH), "position": np.array(min(position, LONGEST - 1))}


def make_weights(rng: Generator) -> Arrays:
    weights: Arrays = {}
    for block in BLOCKS:
        weights |= transformer_layers(rng, WIDTH, f"{block}.")
        for cache in "keys", "values":
            weights[f"{block}.{cache}"] = noise(rng, HEADS, LONGEST, WIDTH // HEADS)
    return weights


def rms_norm(x: Tensor) -> Tensor:
    return x / ((x * x).mean() + 1e-5) ** 0.5


def decode(
    dense: Callable[..., Tensor],
    attend: Callable[..., Tensor],
    relu: Callable[..., Tensor],
    weights: Tensors,
    x: Tensor,
) -> Tensor:
    for block in BLOCKS:
        q, k, v = dense(weights, f"{block}.qkv", rms_norm(x)).reshape(3, HEADS, -1)
        mixed = attend(q, k, v, weights[f"{block}.keys"], weights[f"{block}.values"])
        x = x + dense(weights, f"{block}.proj", mixed.reshape(x.shape))
        x = x + dense(weights, f"{block}.down", relu(dense(weights, f"{block}.up", rms_norm(x))))
    return x


def with_jax(weights: Tensors, x: Tensor, position: Tensor) -> Tensor:
    """Leaves the new row beside the cache, which costs what an update of a donated cache would."""

    def attend(q: Tensor, k: Tensor, v: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        past = jnp.where(jnp.arange(LONGEST) < position, jnp.einsum("hd,htd->ht", q, keys), -jnp.inf)
        scores = jnp.concatenate([past, (q * k).sum(1, keepdims=True)], 1)
        shares = jax.nn.softmax(scores * (WIDTH // HEADS) ** -0.5)
        return jnp.einsum("ht,htd->hd", shares[:, :-1], values) + shares[:, -1:] * v

    return decode(jax_layers.dense, attend, jax.nn.relu, weights, x)


def with_torch(weights: Tensors, x: Tensor, position: Tensor) -> Tensor:
    row = int(position)

    def attend(q: Tensor, k: Tensor, v: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        keys[:, row], values[:, row] = k, v
        return functional.scaled_dot_product_attention(
            q[None, :, None], keys[None, :, : row + 1], values[None, :, : row + 1]
        )

    return decode(torch_layers.dense, attend, torch.relu, weights, x[None])[0]


WORKLOAD = Workload(
    __file__,
    size=900,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax, "torch": with_torch},
)
