"""One momentum step of a causal language model with two blocks."""

from collections.abc import Callable
from functools import partial
from types import ModuleType

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common import jax_layers, torch_layers
from workloads.common.data import dense_layers, noise, norm_layer, transformer_layers
from workloads.common.libraries import functional, jax, jnp

WIDTH, HEADS, WORDS, LENGTH = 128, 4, 256, 128
BLOCKS = "blocks.0", "blocks.1"


def make_inputs(rng: Generator, batch: int) -> Arrays:
    return {name: rng.integers(WORDS, size=(batch, LENGTH)) for name in ("tokens", "labels")}


def make_weights(rng: Generator) -> Arrays:
    weights = {
        "embed.W": noise(rng, WORDS, WIDTH, spread=0.1),
        "positions": noise(rng, LENGTH, WIDTH, spread=0.1),
        **dense_layers(rng, head=(WIDTH, WORDS)),
    }
    for block in BLOCKS:
        weights |= norm_layer(rng, WIDTH, f"{block}.norm1.") | norm_layer(rng, WIDTH, f"{block}.norm2.")
        weights |= transformer_layers(rng, WIDTH, f"{block}.")
    return weights


def cost(
    layers: ModuleType, attend: Callable[..., Tensor], weights: Tensors, embedded: Tensor, labels: Tensor
) -> Tensor:
    def norm(layer: str, x: Tensor) -> Tensor:
        return layers.layer_norm(x, weights[f"{layer}.scale"], weights[f"{layer}.bias"])

    x = (embedded + weights["positions"]).reshape(-1, WIDTH)
    for block in BLOCKS:
        heads = layers.dense(weights, f"{block}.qkv", norm(f"{block}.norm1", x))
        heads = heads.reshape(*labels.shape, 3, HEADS, -1)
        mixed = attend(*(heads[:, :, i].swapaxes(1, 2) for i in range(3)))
        x = x + layers.dense(weights, f"{block}.proj", mixed.swapaxes(1, 2).reshape(x.shape))
        wide = layers.dense(weights, f"{block}.up", norm(f"{block}.norm2", x))
        x = x + layers.dense(weights, f"{block}.down", layers.gelu(wide))
    return layers.cross_entropy(layers.dense(weights, "head", x), labels.reshape(-1))


def with_jax(weights: Tensors, tokens: Tensor, labels: Tensor) -> Tensor:
    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        scores = q @ k.mT * (WIDTH // HEADS) ** -0.5
        return jax.nn.softmax(jnp.where(np.tri(LENGTH, dtype=bool), scores, -jnp.inf)) @ v

    return cost(jax_layers, attend, weights, weights["embed.W"][tokens], labels)


def with_torch(weights: Tensors, tokens: Tensor, labels: Tensor) -> Tensor:
    attend = partial(functional.scaled_dot_product_attention, is_causal=True)
    return cost(torch_layers, attend, weights, functional.embedding(tokens, weights["embed.W"]), labels)


WORKLOAD = Workload(
    __file__,
    size=8,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax, "torch": with_torch, "torch-compile": with_torch},
    optimizer="momentum",
    learning_rate=1e-2,
)
