"""Causal attention over a long sequence, forward."""

from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.data import noise
from workloads.common.libraries import functional, jax, jnp

BLOCK = 256


def make_inputs(rng: Generator, length: int) -> Arrays:
    return {name: noise(rng, 4, length, 64) for name in "qkv"}


def with_jax(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Takes the queries in blocks, each of which needs only the keys up to its end."""
    _, length, width = q.shape

    def rows(start: int, stop: int) -> Tensor:
        scores = q[:, start:stop] @ k[:, :stop].mT * width**-0.5
        visible = jnp.arange(start, stop)[:, None] >= jnp.arange(stop)
        return jax.nn.softmax(jnp.where(visible, scores, -jnp.inf)) @ v[:, :stop]

    return jnp.concatenate([rows(start, min(start + BLOCK, length)) for start in range(0, length, BLOCK)], 1)


def with_torch(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[0]


WORKLOAD = Workload(
    __file__, size=2048, make_inputs=make_inputs, twins={"jax": with_jax, "torch": with_torch}
)
