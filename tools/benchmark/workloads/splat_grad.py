"""Gaussian splats in a plane, composited in order of depth, and the gradient of the picture's error."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.data import noise
from workloads.common.libraries import jax, jnp, lax

HEIGHT, WIDTH = 80, 96


def make_inputs(rng: Generator, splats: int) -> Arrays:
    return {
        "centres": rng.random((splats, 2), np.float32),
        "log_sizes": rng.random((splats, 2), np.float32) - 3,
        "angles": 3 * rng.random(splats, np.float32),
        "logits": noise(rng, splats),
        "colours": rng.random((splats, 3), np.float32),
        "depths": rng.random(splats, np.float32),
        "photo": rng.random((HEIGHT, WIDTH, 3), np.float32),
    }


def with_jax(
    centres: Tensor,
    log_sizes: Tensor,
    angles: Tensor,
    logits: Tensor,
    colours: Tensor,
    depths: Tensor,
    photo: Tensor,
) -> Tensor:
    """Paints from back to front. A splat's exponent is a quadratic, so its gradient is one product."""
    x, y = (a.ravel() for a in np.meshgrid(*((np.arange(n) + 0.5) / n - 0.5 for n in (WIDTH, HEIGHT))))
    basis = np.array([x * x, x * y, y * y, x, y, np.ones_like(x)], np.float32)

    def paint(image: Tensor, splat: Pair) -> tuple[Tensor, None]:
        exponent, colour = splat
        return image + jnp.exp(exponent @ basis) * (colour[:, None] - image), None

    (mx, my), (p, q), c, s = centres.T - 0.5, jnp.exp(-2 * log_sizes.T), jnp.cos(angles), jnp.sin(angles)
    xx, xy, yy = p * c * c + q * s * s, (p - q) * c * s, p * s * s + q * c * c
    gx, gy = xx * mx + xy * my, xy * mx + yy * my
    exponents = jnp.stack(
        [-xx / 2, -xy, -yy / 2, gx, gy, jax.nn.log_sigmoid(logits) - (gx * mx + gy * my) / 2], 1
    )
    order, black = jnp.argsort(depths), jnp.zeros((3, HEIGHT * WIDTH))
    image, _ = lax.scan(jax.checkpoint(paint), black, (exponents[order], colours[order]), reverse=True)
    return ((image - photo.reshape(-1, 3).T) ** 2).mean()


WORKLOAD = Workload(
    __file__,
    size=200,
    make_inputs=make_inputs,
    twins={"jax": with_jax, "jax-fused": with_jax},
    gradients=("centres", "log_sizes", "angles", "logits", "colours"),
)
