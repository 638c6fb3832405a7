"""The gradient of an RNN so long that both twins checkpoint it by hand."""

import math
from functools import partial

from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.data import matrix, noise
from workloads.common.jax_loops import recomputed
from workloads.common.libraries import jnp, lax, torch, torch_checkpoint


def make_inputs(rng: Generator, steps: int) -> Arrays:
    return {
        "xs": noise(rng, steps, 16, 8),
        "ys": noise(rng, steps, 16),
        "Wx": matrix(rng, 8, 128),
        "Wh": 0.9 * matrix(rng, 128, 128),  # Contracting, so that rounding errors die out.
        "w": matrix(rng, 128, 1).ravel(),
    }


def segment_steps(steps: int) -> int:
    """The segment length for checkpointing by hand: near the square root, and leaving no remainder."""
    return max(length for length in range(1, math.isqrt(steps) + 1) if steps % length == 0)


def with_jax(xs: Tensor, ys: Tensor, Wx: Tensor, Wh: Tensor, w: Tensor) -> Tensor:
    def step(state: Pair, sample: Pair) -> tuple[Pair, None]:
        (h, total), (x, y) = state, sample
        h = jnp.tanh(x @ Wx + h @ Wh)
        return (h, total + jnp.square(h @ w - y).sum()), None

    steps, batch = ys.shape
    length = segment_steps(steps)
    segments = tuple(data.reshape(-1, length, *data.shape[1:]) for data in (xs, ys))
    (_, total), _ = lax.scan(recomputed(partial(lax.scan, step)), (jnp.zeros((batch, len(w))), 0.0), segments)
    return total / steps


def with_torch(xs: Tensor, ys: Tensor, Wx: Tensor, Wh: Tensor, w: Tensor) -> Tensor:
    """Checkpoints by hand, which is faster than keeping the graph of every step."""

    def segment(h: Tensor, total: Tensor, xs: Tensor, ys: Tensor, *weights: Tensor) -> tuple[Tensor, Tensor]:
        Wx, Wh, w = weights
        for x, y in zip(xs, ys, strict=True):
            h = torch.tanh(x @ Wx + h @ Wh)
            total = total + (h @ w - y).square().sum()
        return h, total

    steps, batch = ys.shape
    length = segment_steps(steps)
    h, total = torch.zeros(batch, len(w)), torch.zeros(())
    for samples in zip(xs.split(length), ys.split(length), strict=True):
        h, total = torch_checkpoint.checkpoint(segment, h, total, *samples, Wx, Wh, w, use_reentrant=True)
    return total / steps


WORKLOAD = Workload(
    __file__,
    size=20_000,
    make_inputs=make_inputs,
    twins={"jax-fused": with_jax, "torch": with_torch},
    gradients=("Wx", "Wh", "w"),
)
