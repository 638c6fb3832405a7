"""One Adam step of a radiance field on a multiresolution hash grid, with volume rendering."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Tensors, Workload
from workloads.common import jax_layers
from workloads.common.data import dense_layers, noise
from workloads.common.jax_indexing import take
from workloads.common.libraries import jax, jnp

SAMPLES, LEVELS, TABLE, FEATURES, FAR = 32, 8, 2**14, 2, 0.6
RESOLUTIONS = np.array([16, 24, 36, 54, 81, 122, 182, 273], np.float32)
CORNERS = np.indices((2, 2, 2)).reshape(3, 8, 1)


def make_inputs(rng: Generator, rays: int) -> Arrays:
    directions = noise(rng, rays, 3)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return {
        "origins": (rng.uniform(0.3, 0.7, (rays, 3)) - FAR / 2 * directions).astype(np.float32),
        "directions": directions,
        "depths": ((np.arange(SAMPLES) + rng.random((rays, SAMPLES))) * FAR / SAMPLES).astype(np.float32),
        "pixels": rng.random((rays, 3)).astype(np.float32),
    }


def make_weights(rng: Generator) -> Arrays:
    return {
        "grid": noise(rng, LEVELS, TABLE, FEATURES, spread=0.5),
        **dense_layers(rng, density1=(LEVELS * FEATURES, 64), density2=(64, 16)),
        **dense_layers(rng, colour1=(18, 64), colour2=(64, 3)),
    }


def encode(grid: Tensor, points: Tensor) -> Tensor:
    """The points are the last axis, and the hash is in 32 bits."""
    encoded = []
    for level, resolution in enumerate(RESOLUTIONS):
        scaled = points[:, None] * resolution
        cell = jnp.floor(scaled)
        x, y, z = jnp.uint32(jnp.int32(cell) + CORNERS)
        a, b, c = jnp.where(CORNERS == 1, scaled - cell, 1 - (scaled - cell))
        slot = jnp.int32((x ^ y * np.uint32(2654435761) ^ z * np.uint32(805459861)) & (TABLE - 1))
        encoded += [(a * b * c * take(grid[level, :, feature], slot)).sum(0) for feature in range(FEATURES)]
    return jnp.stack(encoded).T


def with_jax(weights: Tensors, origins: Tensor, directions: Tensor, depths: Tensor, pixels: Tensor) -> Tensor:
    def mlp(name: str, x: Tensor) -> Tensor:
        return jax_layers.dense(weights, f"{name}2", jax.nn.relu(jax_layers.dense(weights, f"{name}1", x)))

    points = (origins.T[:, :, None] + depths * directions.T[:, :, None]).reshape(3, -1)
    h = mlp("density", encode(weights["grid"], points))
    colour = jax.nn.sigmoid(mlp("colour", jnp.concatenate([h[:, 1:], directions.repeat(SAMPLES, 0)], 1)))
    thickness = jnp.exp(h[:, 0]).reshape(-1, SAMPLES) * jnp.diff(depths, append=FAR)
    share = (1 - jnp.exp(-thickness)) * jnp.exp(thickness - thickness.cumsum(1))
    rendered = (share[..., None] * colour.reshape(-1, SAMPLES, 3)).sum(1) + 1 - share.sum(1, keepdims=True)
    return ((rendered - pixels) ** 2).mean()


WORKLOAD = Workload(
    __file__,
    size=256,
    make_inputs=make_inputs,
    make_weights=make_weights,
    twins={"jax": with_jax},
    optimizer="adam",
    learning_rate=1e-3,
)
