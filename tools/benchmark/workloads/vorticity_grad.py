"""The gradient through turbulence in two dimensions, by a pseudo-spectral method.

Both twins take the four derivatives through one batched transform.
"""

import math
from functools import cache

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.data import noise
from workloads.common.libraries import jnp, lax, torch

STEPS = 10


def make_inputs(rng: Generator, cells: int) -> Arrays:
    side = max(4, math.isqrt(cells))  # So that some wave outlasts the dealiasing.
    return {
        "start": noise(rng, side, side, spread=10),
        "target": noise(rng, side, side),
        "viscosity": np.array(1e-3, np.float32),
        "dt": np.array(0.01, np.float32),
    }


def spectral_tables(side: int) -> list[Tensor]:
    """The squared wave numbers, which of them are kept, and the factors that give velocities and slopes."""
    kx, ky = np.meshgrid(np.arange(side // 2 + 1), np.fft.fftfreq(side, 1 / side).round())
    k2, keep = kx**2 + ky**2, (3 * abs(kx) < side) & (3 * abs(ky) < side)
    inverse = (k2 > 0) / np.maximum(k2, 1)
    derivatives = 1j * np.stack([ky * inverse, -kx * inverse, kx, ky])
    return [k2.astype(np.float32), keep.astype(np.float32), derivatives.astype(np.complex64)]


@cache
def torch_tables(side: int) -> list[Tensor]:
    return [torch.tensor(table) for table in spectral_tables(side)]


def with_jax(start: Tensor, target: Tensor, viscosity: Tensor, dt: Tensor) -> Tensor:
    k2, keep, derivatives = spectral_tables(len(start))
    decay = keep * jnp.exp(-viscosity * dt * k2)

    def step(w: Tensor, _: None) -> tuple[Tensor, None]:
        u, v, wx, wy = jnp.fft.irfft2(derivatives * w, start.shape)
        return decay * (w - dt * jnp.fft.rfft2(u * wx + v * wy)), None

    w, _ = lax.scan(step, keep * jnp.fft.rfft2(start), length=STEPS)
    return ((jnp.fft.irfft2(w, start.shape) - target) ** 2).mean()


def with_torch(start: Tensor, target: Tensor, viscosity: Tensor, dt: Tensor) -> Tensor:
    k2, keep, derivatives = torch_tables(len(start))
    decay, w = (keep * (-viscosity * dt * k2).exp()).cfloat(), keep * torch.fft.rfft2(start)
    for _ in range(STEPS):
        u, v, wx, wy = torch.fft.irfft2(derivatives * w, start.shape)
        w = decay * (w - dt * torch.fft.rfft2(u * wx + v * wy))
    return ((torch.fft.irfft2(w, start.shape) - target) ** 2).mean()


WORKLOAD = Workload(
    __file__,
    size=128 * 128,
    make_inputs=make_inputs,
    twins={"jax": with_jax, "jax-fused": with_jax, "torch": with_torch},
    gradients=("start",),
)
