"""The gradient of Laplace's approximation to the likelihood of a mixed model of a drug's concentration."""

from collections.abc import Callable
from types import ModuleType

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jax, jnp, lax

SAMPLES, COVARIATES, STEPS = 11, 3, 8
EFFECTS = range(3)

Vector = list[Tensor]  # For each effect, a tensor whose last axis is the subjects.
Matrix = list[Vector]


def log_concentration(xp: ModuleType, phi: Vector, log_dose: Tensor, t: Tensor) -> Tensor:
    ka, k = xp.exp(phi[0]), xp.exp(phi[1] - phi[2])
    return (log_dose + phi[0] - phi[2] - xp.log(ka - k)) + xp.log(xp.exp(-k * t) - xp.exp(-ka * t))


def make_inputs(rng: Generator, subjects: int) -> Arrays:
    x = np.c_[np.ones(subjects), rng.normal(size=(subjects, COVARIATES - 1))]
    beta = np.r_[[[0.4, 1.0, 3.45]], rng.normal(0, 0.1, (COVARIATES - 1, 3))]
    factor = np.array([[0.4, 0, 0], [0.03, 0.25, 0], [0.02, 0.08, 0.15]])
    doses = rng.choice([100.0, 200, 400], subjects)
    times = np.geomspace(0.25, 24, SAMPLES) * rng.uniform(0.9, 1.1, (subjects, SAMPLES))
    phi = x @ beta + rng.normal(size=(subjects, 3)) @ factor.T
    return {
        "doses": doses,
        "times": times,
        "observed": rng.normal(log_concentration(np, list(phi.T), np.log(doses), times.T).T, 0.15),
        "covariates": x,
        "beta": rng.normal(beta, 0.03),
        "factor": 1.1 * factor,
        "sigma": np.array(0.17),
    }


def partials(f: Callable[[Vector], Tensor], eta: Vector) -> list[Tensor]:
    def partial(i: int) -> Tensor:
        return jax.jvp(lambda e: f([*eta[:i], e, *eta[i + 1 :]]), (eta[i],), (jnp.ones_like(eta[i]),))[1]

    return [partial(i) for i in EFFECTS]


def cofactors(A: Matrix) -> tuple[Matrix, Tensor]:
    """Of a symmetric matrix, with its determinant."""

    def at(i: int, j: int) -> Tensor:
        return A[min(i % 3, j % 3)][max(i % 3, j % 3)]

    C = [
        [at(i + 1, j + 1) * at(i + 2, j + 2) - at(i + 1, j + 2) * at(i + 2, j + 1) for j in EFFECTS]
        for i in EFFECTS
    ]
    return C, sum(at(0, j) * C[0][j] for j in EFFECTS)


def descend(eta: Vector, curvature: Matrix, slope: Vector) -> Vector:
    C, determinant = cofactors(curvature)
    return [eta[i] - sum(C[i][j] * slope[j] for j in EFFECTS) / determinant for i in EFFECTS]


def with_jax(
    doses: Tensor,
    times: Tensor,
    observed: Tensor,
    covariates: Tensor,
    beta: Tensor,
    factor: Tensor,
    sigma: Tensor,
) -> Tensor:
    t, y, log_dose, typical = times.T, observed.T, jnp.log(doses), list(beta.T @ covariates.T)
    precision = jnp.linalg.inv(jnp.tril(factor) @ jnp.tril(factor).T)

    def residuals(eta: Vector) -> Tensor:
        return (log_concentration(jnp, [typical[i] + eta[i] for i in EFFECTS], log_dose, t) - y) * (1 / sigma)

    def pull(eta: Vector) -> Vector:
        return [sum(precision[i, j] * eta[j] for j in EFFECTS) for i in EFFECTS]

    def joint(eta: Vector) -> Tensor:
        prior: Tensor = sum(e * p for e, p in zip(eta, pull(eta), strict=True))
        return 0.5 * ((residuals(eta) ** 2).sum() + prior.sum())

    def gauss_newton(_: Tensor, eta: Vector) -> Vector:
        r, J = lax.optimization_barrier((residuals(eta), partials(residuals, eta)))
        curvature = [
            [(J[min(i, j)] * J[max(i, j)]).sum(0) + precision[i, j] for j in EFFECTS] for i in EFFECTS
        ]
        return descend(eta, curvature, [(r * c).sum(0) + p for c, p in zip(J, pull(eta), strict=True)])

    eta = lax.stop_gradient(lax.fori_loop(0, STEPS, gauss_newton, [jnp.zeros_like(doses)] * 3))
    slope = jax.grad(joint)
    # A Newton step of length zero gives the mode its implicit derivative.
    eta = descend(
        eta, lax.stop_gradient(partials(slope, eta)), [g - lax.stop_gradient(g) for g in slope(eta)]
    )
    _, determinant = cofactors(partials(slope, eta))
    normaliser = SAMPLES * jnp.log(sigma) + jnp.log(abs(jnp.diagonal(factor))).sum()
    return joint(eta) + 0.5 * jnp.log(determinant).sum() + len(doses) * normaliser


WORKLOAD = Workload(
    __file__,
    size=1000,
    make_inputs=make_inputs,
    twins={"jax": with_jax},
    gradients=("beta", "factor", "sigma"),
)
