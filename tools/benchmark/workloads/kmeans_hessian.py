"""The Newton direction of the k-means cost: a forward derivative of a gradient."""

from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp


def make_inputs(rng: Generator, count: int) -> Arrays:
    points = rng.uniform(size=(count, 16))
    # Each centre starts beside a point, since an empty cluster has no curvature to divide by.
    return {"points": points, "centres": rng.normal(points[:100], 0.01)}


def with_jax(points: Tensor, centres: Tensor) -> Tensor:
    """Differentiates through the nearest centre alone, which is faster than the gradient of `min`."""

    def cost(centres: Tensor) -> Tensor:
        nearest = ((centres**2).sum(1) - 2 * points @ centres.T).argmin(1)
        return ((points - centres[nearest]) ** 2).sum()

    slope, curvature = jax.jvp(jax.grad(cost), (centres,), (jnp.ones_like(centres),))
    return slope / curvature


WORKLOAD = Workload(__file__, size=10_000, make_inputs=make_inputs, twins={"jax": with_jax})
