"""The gradient of a sum over all alignments of two sequences: dynamic programming in two dimensions."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.data import noise
from workloads.common.libraries import jax, jnp, lax

LETTERS = 20
NEVER = np.float32(-1e30)


def make_inputs(rng: Generator, pairs: int) -> Arrays:
    return {
        "first": rng.integers(LETTERS, size=(pairs, 100)),
        "second": rng.integers(LETTERS, size=(pairs, 120)),
        "scores": noise(rng, LETTERS, LETTERS) + (4 * np.eye(LETTERS, dtype=np.float32) - 1),
        "gap": np.array(-2, np.float32),
    }


def with_jax(first: Tensor, second: Tensor, scores: Tensor, gap: Tensor) -> Tensor:
    """Goes by antidiagonals, with the pairs along the last axis, and the gaps moved into the scores."""
    (pairs, n), m = first.shape, second.shape[1]

    def step(diagonals: Pair, match: Tensor) -> tuple[Pair, None]:
        older, last = diagonals
        corner, above, left = older[:-1] + match, last[:-1], last[1:]
        top = lax.stop_gradient(jnp.maximum(jnp.maximum(corner, above), left))
        cells = top + jnp.log(jnp.exp(corner - top) + jnp.exp(above - top) + jnp.exp(left - top))
        return (last, jnp.pad(cells, [(1, 0), (0, 0)])), None

    matches = ((scores - 2 * gap)[first] @ jax.nn.one_hot(second, LETTERS).mT).transpose(1, 2, 0)
    padded = jnp.pad(matches, [(0, 0), (0, n), (0, 0)], constant_values=NEVER)
    skewed = padded.reshape(-1, pairs)[: n * (n + m - 1)].reshape(n, -1, pairs)
    empty = jnp.full((n + 1, pairs), NEVER)
    (_, last), _ = lax.scan(step, (empty.at[0].set(0), empty.at[:2].set(0)), skewed.swapaxes(0, 1))
    return -(last[n] + gap * (n + m)).sum()


WORKLOAD = Workload(
    __file__,
    size=32,
    make_inputs=make_inputs,
    twins={"jax": with_jax, "jax-fused": with_jax},
    gradients=("scores", "gap"),
)
