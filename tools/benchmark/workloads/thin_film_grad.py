"""The reflectance of an optical coating, and the gradient of its misfit by the layers' thicknesses."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.jax_loops import recomputed
from workloads.common.libraries import jax, jnp, lax

LAYERS, ANGLES = 48, 10


def make_inputs(rng: Generator, count: int) -> Arrays:
    wavelengths, is_high = np.linspace(400, 800, count), np.arange(LAYERS)[:, None] % 2 == 0
    index = np.where(is_high, 2.2 + 6e4 / wavelengths**2, 1.45 + 3.6e3 / wavelengths**2)
    return {
        "thickness": rng.uniform(0.8, 1.2, LAYERS) * 170 / index[:, count // 2],
        "index": index,
        "substrate": 1.505 + 4.2e3 / wavelengths**2,
        "wavelengths": wavelengths,
        "angles": np.linspace(0, 0.7, ANGLES),
        "target": (wavelengths > 600).astype(np.float64),
    }


def admittance(n: Tensor, normal: Tensor) -> Tensor:
    return jnp.stack([normal, n * n / normal])


def add_layer(fields: tuple[Tensor, ...], layer: tuple[Tensor, ...]) -> tuple[tuple[Tensor, ...], None]:
    (b_re, b_im, c_re, c_im), (c, s, n, normal) = fields, layer
    eta = admittance(n, normal)
    u, v = s / eta, s * eta
    return (c * b_re - u * c_im, c * b_im + u * c_re, c * c_re - v * b_im, c * c_im + v * b_re), None


def with_jax(
    thickness: Tensor, index: Tensor, substrate: Tensor, wavelengths: Tensor, angles: Tensor, target: Tensor
) -> Tensor:
    """Both polarisations share the phases, whose cosines and sines are computed once, before the loop."""
    turn = jax.custom_jvp(lambda x: (jnp.cos(x), jnp.sin(x)))

    def turn_jvp(x: tuple[Tensor], dx: tuple[Tensor]) -> tuple[Pair, Pair]:
        c, s = turn(*x)
        return (c, s), (-s * dx[0], c * dx[0])

    turn.defjvp(turn_jvp)
    sine2 = jnp.sin(angles)[:, None] ** 2
    normal = jnp.sqrt(index[:, None] ** 2 - sine2)
    start, air = admittance(substrate, jnp.sqrt(substrate**2 - sine2)), admittance(1.0, jnp.sqrt(1 - sine2))
    zero = jnp.zeros_like(start)
    layers = *turn(thickness[:, None, None] * (normal * (2 * np.pi / wavelengths))), index, normal
    (b_re, b_im, c_re, c_im), _ = lax.scan(recomputed(add_layer), (zero + 1, zero, start, zero), layers)
    reflected = (air * b_re - c_re) ** 2 + (air * b_im - c_im) ** 2
    s, p = reflected / ((air * b_re + c_re) ** 2 + (air * b_im + c_im) ** 2)
    return (((s + p) / 2 - target) ** 2).mean()


WORKLOAD = Workload(
    __file__, size=401, make_inputs=make_inputs, twins={"jax-fused": with_jax}, gradients=("thickness",)
)
