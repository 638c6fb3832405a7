"""An edge-preserving filter of a colour image, over a window of 7 x 7."""

import math

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jnp, lax

WIDTH, RADIUS = 480, 3
SIDE = 2 * RADIUS + 1


def make_inputs(rng: Generator, height: int) -> Arrays:
    colours = rng.uniform(size=(height // 24 + 1, WIDTH // 24 + 1, 3))
    blocks = colours.repeat(24, 0).repeat(24, 1)[:height, :WIDTH]
    return {
        "image": rng.normal(blocks, 0.05).astype(np.float32),
        "space": np.array(2, np.float32),
        "tone": np.array(0.2, np.float32),
    }


def with_jax(image: Tensor, space: Tensor, tone: Tensor) -> Tensor:
    """Works on padded planes, in strips that stay in the cache. A fourth plane, of ones, sums the weights."""
    height, near, alike = len(image), -0.5 / space**2, 0.5 / tone**2
    rows = math.gcd(height, 24)
    planes = jnp.concatenate([image.transpose(2, 0, 1), jnp.ones((1, height, WIDTH))])
    padded = jnp.pad(planes, [(0, 0), (RADIUS, RADIUS), (RADIUS, RADIUS)], mode="edge")

    def strip(top: Tensor) -> Tensor:
        centre = lax.dynamic_slice_in_dim(planes, top, rows, 1)

        def add(k: Tensor, sums: Tensor) -> Tensor:
            y, x = k // SIDE, k % SIDE
            other = lax.dynamic_slice(padded, (0, top + y, x), centre.shape, allow_negative_indices=False)
            apart = sum((other[c] - centre[c]) ** 2 for c in range(3))
            return sums + jnp.exp(((y - RADIUS) ** 2 + (x - RADIUS) ** 2) * near - apart * alike) * other

        sums = lax.fori_loop(0, SIDE * SIDE, add, jnp.zeros_like(centre))
        return sums[:3] / sums[3]

    return lax.map(strip, jnp.arange(0, height, rows)).transpose(0, 2, 3, 1).reshape(image.shape)


WORKLOAD = Workload(__file__, size=360, make_inputs=make_inputs, twins={"jax-fused": with_jax})
