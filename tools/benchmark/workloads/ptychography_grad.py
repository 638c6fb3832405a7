"""Ptychography's misfit of far-field amplitudes over a scan, and its gradient by the specimen and probe."""

import math

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.libraries import jnp, lax

FIELD, WINDOW, JITTER, GROUP = 256, 64, 3, 12


def make_inputs(rng: Generator, positions: int) -> Arrays:
    line = np.linspace(JITTER, FIELD - WINDOW - JITTER, max(2, math.isqrt(positions))).astype(int)
    corners = np.stack(np.meshgrid(line, line, indexing="ij"), 2).reshape(-1, 2)
    corners += rng.integers(-JITTER, JITTER + 1, corners.shape)
    squares = np.linspace(-1, 1, WINDOW) ** 2
    probe = np.exp((-3 + 12j) * (squares[:, None] + squares))
    absorption, phase = rng.uniform(0, 0.3, (FIELD, FIELD)), rng.normal(0, 0.6, (FIELD, FIELD))
    truth = np.exp(-absorption + 1j * rng.normal(phase, 0.4))
    patches = np.stack([truth[i : i + WINDOW, j : j + WINDOW] for i, j in corners])
    return {
        "corners": corners,
        "measured": (abs(np.fft.fft2(patches * probe)) / WINDOW).astype(np.float32),
        "absorption": absorption.astype(np.float32),
        "phase": phase.astype(np.float32),
        "probe": np.array([probe.real, probe.imag], np.float32),
    }


def with_jax(corners: Tensor, measured: Tensor, absorption: Tensor, phase: Tensor, probe: Tensor) -> Tensor:
    """Works on groups of positions that stay in cache."""
    magnitude = jnp.exp(-absorption)
    specimen, beam = lax.complex(magnitude * jnp.cos(phase), magnitude * jnp.sin(phase)), lax.complex(*probe)
    axes = lax.GatherDimensionNumbers((1, 2), (), (0, 1))

    def misfit(group: Pair) -> Tensor:
        corners, measured = group
        wave = jnp.fft.fft2(lax.gather(specimen, corners, axes, beam.shape, mode="promise_in_bounds") * beam)
        return ((jnp.sqrt(wave.real**2 + wave.imag**2 + 1e-2) / WINDOW - measured) ** 2).sum() / WINDOW**2

    count = math.gcd(GROUP, len(corners))
    return lax.map(misfit, (corners.reshape(-1, count, 2), measured.reshape(-1, count, WINDOW, WINDOW))).sum()


WORKLOAD = Workload(
    __file__,
    size=144,
    make_inputs=make_inputs,
    twins={"jax": with_jax},
    gradients=("absorption", "phase", "probe"),
)
