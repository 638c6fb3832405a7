"""One Adam step of the recommender DLRM: a table for each feature, and the products of all their pairs."""

from collections.abc import Iterable

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common import jax_layers, torch_layers
from workloads.common.data import dense_layers, noise
from workloads.common.libraries import functional, jax, jnp, torch

FIELDS, ROWS, WIDTH = 26, 1000, 16
PAIRS = np.flatnonzero(np.tri(FIELDS + 1, k=-1))
BOTTOM = {"bottom.0": (13, 128), "bottom.1": (128, 64), "bottom.2": (64, WIDTH)}
TOP = {"top.0": (WIDTH + len(PAIRS), 256), "top.1": (256, 128)}


def make_inputs(rng: Generator, batch: int) -> Arrays:
    return {
        "counts": (rng.geometric(0.2, (batch, 13)) - 1).astype(np.float32),
        "categories": (rng.zipf(1.1, (batch, FIELDS)) % ROWS).astype(np.int32),
        "clicked": (rng.random(batch) < 0.25).astype(np.float32),
    }


def make_weights(rng: Generator) -> Arrays:
    return {
        "tables": noise(rng, FIELDS, ROWS, WIDTH, spread=0.25),
        **dense_layers(rng, **BOTTOM, **TOP, head=(128, 1)),
    }


def with_jax(weights: Tensors, counts: Tensor, categories: Tensor, clicked: Tensor) -> Tensor:
    def mlp(layers: Iterable[str], x: Tensor) -> Tensor:
        for layer in layers:
            x = jax.nn.relu(jax_layers.dense(weights, layer, x))
        return x

    x, table = mlp(BOTTOM, jnp.log1p(counts)), weights["tables"].reshape(-1, WIDTH)
    rows = table.at[categories + ROWS * np.arange(FIELDS)].get(mode="promise_in_bounds")
    features = jnp.concatenate([x[:, None], rows], 1)
    products = jnp.einsum("bid,bjd->bij", features, features).reshape(len(x), -1)
    pairs = products.at[:, PAIRS].get(mode="promise_in_bounds", unique_indices=True, indices_are_sorted=True)
    logits = jax_layers.dense(weights, "head", mlp(TOP, jnp.concatenate([x, pairs], 1)))[:, 0]
    return (jax.nn.softplus(logits) - clicked * logits).mean()


def with_torch(weights: Tensors, counts: Tensor, categories: Tensor, clicked: Tensor) -> Tensor:
    def mlp(layers: Iterable[str], x: Tensor) -> Tensor:
        for layer in layers:
            x = torch_layers.dense(weights, layer, x).relu_()
        return x

    x, table = mlp(BOTTOM, counts.log1p()), weights["tables"].view(-1, WIDTH)
    rows = table.index_select(0, (categories + ROWS * torch.arange(FIELDS)).ravel()).view(-1, FIELDS, WIDTH)
    features = torch.cat([x[:, None], rows], 1)
    pairs = torch.bmm(features, features.mT).flatten(1).gather(1, torch.as_tensor(PAIRS).expand(len(x), -1))
    logits = torch_layers.dense(weights, "head", mlp(TOP, torch.cat([x, pairs], 1)))[:, 0]
    return functional.binary_cross_entropy_with_logits(logits, clicked)


WORKLOAD = Workload(
    __file__,
    size=1024,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax, "torch": with_torch},
    optimizer="adam",
    learning_rate=1e-4,
)
