"""The direction of Stein variational gradient descent for each particle of a Bayesian neural network."""

import math

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.data import noise
from workloads.common.libraries import jax, jnp, lax

FEATURES, HIDDEN, PARTICLES, GROUP = 13, 50, 100, 10
FIRST_LAYER = (FEATURES + 1) * HIDDEN  # Its weights and biases lead each particle.


def make_inputs(rng: Generator, rows: int) -> Arrays:
    X = noise(rng, rows, FEATURES)
    return {
        "X": X,
        "y": np.tanh(X[:, 0] + X[:, 1] * X[:, 2]) + noise(rng, rows, spread=0.3),
        "particles": noise(rng, PARTICLES, FIRST_LAYER + HIDDEN + 3, spread=0.2),
    }


def stein_direction(particles: Tensor, scores: Tensor) -> Tensor:
    squares = (particles**2).sum(1)
    distances = squares[:, None] + squares - 2 * (particles @ particles.T)
    triangle = distances.ravel()[np.flatnonzero(np.tri(PARTICLES, k=-1))]  # Enough to find the median.
    median = -lax.top_k(-triangle, (PARTICLES**2 // 2 - PARTICLES) // 2 + 1)[0].min()
    bandwidth = median / math.log(PARTICLES + 1)
    K = jnp.exp(distances * (-1 / bandwidth))
    direction = K @ (scores - 2 / bandwidth * particles) + (2 / bandwidth * K.sum(1))[:, None] * particles
    return direction / PARTICLES


def with_jax(X: Tensor, y: Tensor, particles: Tensor) -> Tensor:
    """Particles go in groups whose hidden layers stay in cache, each group in one product."""
    with_ones = jnp.concatenate([X.T, jnp.ones((1, len(X)), X.dtype)])

    def log_posterior(theta: Tensor) -> Tensor:
        first = theta[:, :FIRST_LAYER].reshape(-1, FEATURES + 1, HIDDEN).swapaxes(1, 2)
        hidden = jax.nn.relu(first.reshape(-1, FEATURES + 1) @ with_ones).reshape(-1, HIDDEN, len(X))
        outputs = jnp.einsum("ph,phn->pn", theta[:, FIRST_LAYER:-3], hidden)
        log_gamma, log_lambda, weights = theta[:, -2], theta[:, -1], theta[:, :-2]
        fit = len(y) * log_gamma - jnp.exp(log_gamma) * ((outputs + theta[:, -3, None] - y) ** 2).sum(1)
        prior = weights.shape[1] * log_lambda - jnp.exp(log_lambda) * (weights**2).sum(1)
        return 0.5 * (fit + prior).sum() + (theta[:, -2:] - 0.1 * jnp.exp(theta[:, -2:])).sum()

    scores = lax.map(jax.grad(log_posterior), particles.reshape(-1, GROUP, particles.shape[1]))
    return stein_direction(particles, scores.reshape(PARTICLES, -1))


WORKLOAD = Workload(__file__, size=506, make_inputs=make_inputs, twins={"jax": with_jax})
