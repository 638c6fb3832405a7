"""The likelihood of a star's radial velocities, and its gradient through Kepler's equation."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Pair, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax

CHAINS, PLANETS, INSTRUMENTS = 32, 3, 3


def make_inputs(rng: Generator, count: int) -> Arrays:
    periods, periastra = 12.3 * 5.1 ** np.arange(PLANETS), rng.uniform(0, 10, PLANETS)
    omegas, amplitudes = rng.uniform(0, 6, PLANETS), rng.uniform(3, 20, PLANETS)
    truth = np.stack([periods, periastra, np.linspace(0.05, 0.45, PLANETS), omegas, amplitudes], 1)
    return {
        "t": np.sort(rng.uniform(0, 3000, count)),
        "velocity": rng.normal(0, 12, count),
        "error": rng.uniform(1, 3, count),
        "instrument": rng.integers(INSTRUMENTS, size=count),
        "orbits": truth * rng.normal(1, 0.02, (CHAINS, PLANETS, 5)),
        "offsets": rng.normal(size=(CHAINS, INSTRUMENTS)),
        "log_jitters": rng.normal(0, 0.3, (CHAINS, INSTRUMENTS)),
    }


def solve_kepler(planet: Pair) -> Pair:
    """The eccentric anomaly's sine and cosine for one planet of every chain, which converge together."""
    M, e = planet

    def step(state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        E, s, c, i = state
        change = (E - e * s - M) / (1 - e * c)
        return E - change, jnp.sin(E - change), jnp.cos(E - change), i + 1

    def is_going(state: tuple[Tensor, ...]) -> Tensor:
        E, s, c, i = state
        return (abs((E - e * s - M) / (1 - e * c)).max() >= 1e-12) & (i < 30)

    E = M + 0.85 * e * jnp.sign(np.pi - M)
    _, s, c, _ = lax.while_loop(is_going, step, (E, jnp.sin(E), jnp.cos(E), 0))
    return s, c


def with_jax(
    t: Tensor,
    velocity: Tensor,
    error: Tensor,
    instrument: Tensor,
    orbits: Tensor,
    offsets: Tensor,
    log_jitters: Tensor,
) -> Tensor:
    """As jaxoplanet: a rule for the solver's derivative, and no arctangent."""
    kepler = jax.custom_jvp(lambda M, e: lax.map(solve_kepler, (M, e)))

    def kepler_jvp(primals: Pair, tangents: Pair) -> tuple[Pair, Pair]:
        s, c = kepler(*primals)
        dE = (tangents[0] + s * tangents[1]) / (1 - primals[1] * c)
        return (s, c), (c * dE, -s * dE)

    kepler.defjvp(kepler_jvp)
    period, periastron, e, omega, amplitude = orbits.T[..., None]
    phase = (t - periastron) / period
    s, c = kepler(2 * np.pi * (phase - jnp.floor(phase)), e)
    a, b = amplitude * jnp.cos(omega), amplitude * jnp.sin(omega) * jnp.sqrt(1 - e * e)
    which = jax.nn.one_hot(instrument, INSTRUMENTS, axis=0)
    model = offsets @ which + sum((a * (c - e) - b * s) / (1 - e * c) + a * e)
    variance = error**2 + jnp.exp(2 * log_jitters) @ which
    return ((velocity - model) ** 2 / variance + jnp.log(2 * np.pi * variance)).sum() / 2


WORKLOAD = Workload(
    __file__,
    size=600,
    make_inputs=make_inputs,
    twins={"jax": with_jax},
    gradients=("orbits", "offsets", "log_jitters"),
)
