"""The gradient of a negative binomial regression with slopes and a dispersion for each group."""

from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jnp, lax

GROUPS, FEATURES = 300, 5


def make_inputs(rng: Generator, rows: int) -> Arrays:
    return {
        "X": rng.normal(size=(rows, FEATURES)),
        "y": rng.poisson(4, rows).astype(float),
        "group": rng.integers(GROUPS, size=rows),
        "mu": rng.normal(0, 0.3, FEATURES),
        "log_tau": rng.uniform(-2, -1, FEATURES),
        "z": rng.normal(size=(GROUPS, FEATURES)),
        "log_phi": rng.uniform(0, 2, GROUPS),
    }


def with_jax(
    X: Tensor, y: Tensor, group: Tensor, mu: Tensor, log_tau: Tensor, z: Tensor, log_phi: Tensor
) -> Tensor:
    """Computes what depends on the group alone once for each group, and gathers it all at once."""
    phi = jnp.exp(log_phi)
    rows = jnp.column_stack([mu + jnp.exp(log_tau) * z, phi, log_phi, lax.lgamma(phi)])[group]
    eta = (X * rows[:, :FEATURES]).sum(1)
    row_phi, row_log_phi, row_lgamma = rows[:, FEATURES:].T
    total = jnp.logaddexp(eta, row_log_phi)
    fit = lax.lgamma(y + row_phi) - row_lgamma + y * (eta - total) + row_phi * (row_log_phi - total)
    return 0.5 * sum((free**2).sum() for free in (z, mu, log_tau, log_phi)) - fit.sum()


WORKLOAD = Workload(
    __file__,
    size=50_000,
    make_inputs=make_inputs,
    twins={"jax": with_jax},
    gradients=("mu", "log_tau", "z", "log_phi"),
)
