"""The probabilities that gradient-boosted trees give to the rows of a table with missing values."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.data import noise
from workloads.common.jax_indexing import take, take_flat
from workloads.common.libraries import jax, jnp, lax

FEATURES, TREES, DEPTH = 50, 200, 6
SPLITS = 2**DEPTH - 1


def make_inputs(rng: Generator, rows: int) -> Arrays:
    x = noise(rng, rows, FEATURES)
    x[rng.random(x.shape) < 0.05] = np.nan
    return {
        "x": x,
        "feature": rng.integers(FEATURES, size=(TREES, SPLITS)).astype(np.int32),
        "threshold": noise(rng, TREES, SPLITS, spread=0.7),
        "missing_right": rng.random((TREES, SPLITS)) < 0.5,
        "leaves": noise(rng, TREES, SPLITS + 1, spread=0.1),
    }


def with_jax(x: Tensor, feature: Tensor, threshold: Tensor, missing_right: Tensor, leaves: Tensor) -> Tensor:
    """A tree at a time, with flat indices and the levels unrolled."""
    rows = jnp.arange(len(x)) * FEATURES

    def add(margin: Tensor, tree: tuple[Tensor, ...]) -> tuple[Tensor, None]:
        (column, limit, default, leaf), node = tree, jnp.zeros_like(rows)
        for _ in range(DEPTH):
            value = take_flat(x, rows + take(column, node))
            node = 2 * node + 1 + jnp.where(jnp.isnan(value), take(default, node), value >= take(limit, node))
        return margin + take(leaf, node - SPLITS), None

    margin, _ = lax.scan(add, jnp.zeros(len(x)), (feature, threshold, missing_right, leaves))
    return jax.nn.sigmoid(margin)


WORKLOAD = Workload(__file__, size=2048, make_inputs=make_inputs, twins={"jax-fused": with_jax})
