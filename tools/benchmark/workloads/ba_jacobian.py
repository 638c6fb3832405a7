"""Bundle adjustment: the Jacobian of each observation's residual."""

from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax


def make_inputs(rng: Generator, observations: int) -> Arrays:
    cameras, points = 50, 8000
    return {
        "cameras": rng.normal(0, 0.2, (cameras, 11)),
        "points": rng.normal([0, 0, 10], 1, (points, 3)),
        "weights": rng.uniform(0.5, 1, observations),
        "seen_by": rng.integers(cameras, size=observations),
        "seen": rng.integers(points, size=observations),
        "features": rng.normal(size=(observations, 2)),
    }


def with_jax(
    cameras: Tensor, points: Tensor, weights: Tensor, seen_by: Tensor, seen: Tensor, features: Tensor
) -> Tensor:
    """Keeps each of the 15 free numbers as a vector over the observations, so that every operation is long."""

    def residual(free: list[Tensor]) -> list[Tensor]:
        camera, point, weight = free[:11], free[11:14], free[14]
        angle = jnp.sqrt(camera[0] ** 2 + camera[1] ** 2 + camera[2] ** 2)
        axis = [turn / angle for turn in camera[:3]]
        y = [point[i] - camera[3 + i] for i in range(3)]
        cos, sin, along = jnp.cos(angle), jnp.sin(angle), sum(axis[i] * y[i] for i in range(3))
        cross = [axis[i - 2] * y[i - 1] - axis[i - 1] * y[i - 2] for i in range(3)]
        turned = [y[i] * cos + cross[i] * sin + axis[i] * along * (1 - cos) for i in range(3)]
        flat = turned[0] / turned[2], turned[1] / turned[2]
        r2 = flat[0] ** 2 + flat[1] ** 2
        distortion = 1 + camera[9] * r2 + camera[10] * r2 * r2
        return [
            weight * (flat[i] * distortion * camera[6] + camera[7 + i] - features[:, i]) for i in range(2)
        ]

    _, pull_back = jax.vjp(residual, [*cameras[seen_by].T, *points[seen].T, weights])
    one, zero = jnp.ones_like(weights), jnp.zeros_like(weights)
    entries = lax.optimization_barrier([*pull_back([one, zero])[0], *pull_back([zero, one])[0]])
    return jnp.stack(entries, 1).reshape(-1, 2, 15)


WORKLOAD = Workload(__file__, size=32_000, make_inputs=make_inputs, twins={"jax": with_jax})
