"""Rendering by sphere tracing: a loop for each ray, which the data ends."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.libraries import jnp, lax

WIDTH, BALLS = 200, 8
PACKET = 40  # The rays that the twin marches together, until all have stopped. It divides WIDTH.


def make_inputs(rng: Generator, height: int) -> Arrays:
    y, x = np.meshgrid(np.linspace(0.45, -0.45, height), np.linspace(-0.6, 0.6, WIDTH), indexing="ij")
    rays = np.stack([x, y, np.ones_like(x)], 2)
    return {
        "rays": rays / np.linalg.norm(rays, axis=2, keepdims=True),
        "centres": rng.uniform([-2, -0.7, 3.5], [2, 1.2, 6], (BALLS, 3)),
        "radii": rng.uniform(0.3, 0.8, BALLS),
        "light": np.array([0.48, 0.8, -0.36]),
    }


def with_jax(rays: Tensor, centres: Tensor, radii: Tensor, light: Tensor) -> Tensor:
    def distance_and_normal(p: Tensor) -> tuple[Tensor, list[Tensor]]:
        d, normal = p[1] + 1, [0.0, 1.0, 0.0]
        for k in range(BALLS):
            q = [p[i] - centres[k, i] for i in range(3)]
            length = jnp.sqrt(q[0] ** 2 + q[1] ** 2 + q[2] ** 2)
            ball = length - radii[k]
            overlap = jnp.maximum(0.3 - abs(d - ball), 0)
            share = jnp.where(d < ball, overlap * (1 / 0.6), 1 - overlap * (1 / 0.6))
            d = jnp.minimum(d, ball) - overlap**2 * (1 / 1.2)
            normal = [normal[i] + share * (q[i] / length - normal[i]) for i in range(3)]
        return d, normal

    def is_live(t: Tensor, gap: Tensor) -> Tensor:
        return (gap > 1e-3) & (t < 12)

    def goes_on(state: tuple[Tensor, ...]) -> Tensor:
        t, gap, steps = state
        return is_live(t, gap).any() & (steps < 64)

    def march(packet: Tensor) -> Pair:
        def step(state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            t, gap, steps = state
            live, (d, _) = is_live(t, gap), distance_and_normal(t * packet)
            return jnp.where(live, t + d, t), jnp.where(live, d, gap), steps + 1

        zero = jnp.zeros(PACKET)
        t, gap, _ = lax.while_loop(goes_on, step, (zero, zero + 1, 0))
        return t, gap

    t, gap = (a.reshape(rays.shape[:2]) for a in lax.map(march, rays.reshape(-1, PACKET, 3).mT))
    _, normal = distance_and_normal([t * rays[..., i] for i in range(3)])
    lit = sum(normal[i] * light[i] for i in range(3)) / jnp.sqrt(sum(c * c for c in normal))
    return jnp.where(gap <= 1e-3, 0.1 + jnp.maximum(lit, 0), 0)


WORKLOAD = Workload(__file__, size=150, make_inputs=make_inputs, twins={"jax-fused": with_jax})
