"""The gradient through reaction and diffusion on a torus: a periodic stencil over two fields."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax

STEPS, HEIGHT = 60, 128


def make_inputs(rng: Generator, width: int) -> Arrays:
    ranges = {"u": (0.4, 1), "v": (0, 0.4), "feed": (0.03, 0.04), "kill": (0.055, 0.065), "target": (0, 0.4)}
    return {name: rng.uniform(*ends, (HEIGHT, width)).astype(np.float32) for name, ends in ranges.items()}


def stencil(a: Tensor) -> Tensor:
    return jnp.roll(a, 1, 0) + jnp.roll(a, -1, 0) + jnp.roll(a, 1, 1) + jnp.roll(a, -1, 1) - 4 * a


def with_jax(u: Tensor, v: Tensor, feed: Tensor, kill: Tensor, target: Tensor) -> Tensor:
    laplacian = jax.custom_vjp(stencil)  # It is its own adjoint.
    laplacian.defvjp(lambda a: (stencil(a), None), lambda _, adjoint: (stencil(adjoint),))
    loss = feed + kill

    def step(fields: Pair, _: None) -> tuple[Pair, None]:
        u, v = fields
        reaction = u * v * v
        u = u + 0.16 * laplacian(u) - reaction + feed * (1 - u)
        return (u, v + 0.08 * laplacian(v) + reaction - loss * v), None

    (_, pattern), _ = lax.scan(jax.checkpoint(step), (u, v), length=STEPS)
    return ((pattern - target) ** 2).mean()


WORKLOAD = Workload(
    __file__, size=160, make_inputs=make_inputs, twins={"jax": with_jax}, gradients=("feed", "kill")
)
