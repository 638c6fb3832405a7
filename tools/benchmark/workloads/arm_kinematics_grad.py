"""Calibration of a robot arm: the gradient through a chain of 4 x 4 transforms for each pose."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax

JOINTS = 7


def make_inputs(rng: Generator, poses: int) -> Arrays:
    headings = rng.normal(size=(poses, 3))
    return {
        "angles": rng.uniform(-3, 3, (poses, JOINTS)),
        "table": rng.uniform(-1, 1, (JOINTS, 4)) * [0.4, 0.4, 1.6, 0.1],
        "places": rng.normal(size=(poses, 3)),
        "headings": headings / np.linalg.norm(headings, axis=1, keepdims=True),
    }


def with_jax(angles: Tensor, table: Tensor, places: Tensor, headings: Tensor) -> Tensor:
    """Carries the tool's place and heading from the tip to the base, as a [2, poses] for each axis."""
    a, d, twist, offset = table.T
    turned, is_place, zero = angles.T + offset[:, None], np.array([[1.0], [0]]), jnp.zeros((2, len(angles)))

    def step(tool: tuple[Tensor, ...], joint: tuple[Tensor, ...]) -> tuple[tuple[Tensor, ...], None]:
        (x, y, z), (cos, sin, a, d, cos_twist, sin_twist) = tool, joint
        x, y, z = (
            x + a * is_place,
            cos_twist * y - sin_twist * z,
            sin_twist * y + cos_twist * z + d * is_place,
        )
        return (cos * x - sin * y, sin * x + cos * y, z), None

    joints = jnp.cos(turned), jnp.sin(turned), a, d, jnp.cos(twist), jnp.sin(twist)
    tool, _ = lax.scan(jax.checkpoint(step), (zero, zero, zero + 1 - is_place), joints, reverse=True)
    errors = (((v[0] - places[:, i]) ** 2 - 0.1 * v[1] * headings[:, i]).sum() for i, v in enumerate(tool))
    return sum(errors) + 0.1 * len(angles)


WORKLOAD = Workload(
    __file__,
    size=16_000,
    make_inputs=make_inputs,
    twins={"jax": with_jax, "jax-fused": with_jax},
    gradients=("angles", "table"),
)
