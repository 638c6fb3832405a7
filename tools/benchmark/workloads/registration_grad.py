"""Deformable registration of two volumes: the gradient of their local correlation by a trilinear warp."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from workloads import Arrays, Tensor, Workload
from workloads.common.jax_indexing import take_flat
from workloads.common.libraries import jnp, lax

HEIGHT, WIDTH, WINDOW = 64, 56, 5


def make_inputs(rng: Generator, depth: int) -> Arrays:
    shape = max(depth, WINDOW), HEIGHT, WIDTH
    k2 = sum(f**2 for f in np.meshgrid(*map(np.fft.fftfreq, shape), indexing="ij"))

    def smooth(width: float) -> NDArray[np.float64]:
        v = np.fft.ifftn(np.fft.fftn(rng.normal(size=shape)) * np.exp(-2 * (np.pi * width) ** 2 * k2)).real
        return v / v.std()

    fixed, shift = smooth(1.2), np.stack([1.5 * smooth(5) for _ in range(3)])
    return {
        "fixed": fixed.astype(np.float32),
        "moving": (fixed + 0.3 * smooth(1)).astype(np.float32),
        # Never within rounding of a voxel's edge, where the gradient jumps.
        "shift": ((np.floor(shift * 1024) + 0.5) / 1024).astype(np.float32),
    }


def warp(volume: Tensor, shift: Tensor) -> Tensor:
    shape = volume.shape
    place = [
        jnp.clip(lax.broadcasted_iota(np.float32, shape, axis) + shift[axis], 0, n - 1)
        for axis, n in enumerate(shape)
    ]
    k, j, i = cell = [jnp.minimum(jnp.int32(p), n - 2) for p, n in zip(place, shape, strict=True)]
    base = (k * HEIGHT + j) * WIDTH + i
    v = [
        take_flat(volume, base + (a + b + c)) for c in (0, 1) for b in (0, WIDTH) for a in (0, HEIGHT * WIDTH)
    ]
    for p, c in zip(place, cell, strict=True):
        v = [low + (p - c) * (high - low) for low, high in zip(v[::2], v[1::2], strict=True)]
    return v[0]


def with_jax(fixed: Tensor, moving: Tensor, shift: Tensor) -> Tensor:
    def local_mean(v: Tensor) -> Tensor:
        """The box filter is separable, and each pass is a small product."""
        for n in fixed.shape:
            offset = np.arange(n)[:, None] - np.arange(n - WINDOW + 1)
            v = v.reshape(n, -1).T @ (((offset >= 0) & (offset < WINDOW)) / WINDOW).astype(np.float32)
        return v

    moved = warp(moving, shift)
    a, b = local_mean(fixed), local_mean(moved)
    covariance = local_mean(fixed * moved) - a * b
    variances = (local_mean(fixed * fixed) - a * a) * (local_mean(moved * moved) - b * b)
    steps = shift[:, 1:] - shift[:, :-1], shift[:, :, 1:] - shift[:, :, :-1], shift[..., 1:] - shift[..., :-1]
    return 1 - (covariance**2 / (variances + 1e-5)).mean() + 0.1 * sum((s * s).mean() for s in steps)


WORKLOAD = Workload(__file__, size=48, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("shift",))
