"""The gradient of Cox's partial likelihood, with tied times and a frailty for each clinic.

Both twins find the first of tied times by a running maximum, which is faster than a search.
"""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jnp, lax, torch

FEATURES, CLINICS = 20, 200


def make_inputs(rng: Generator, subjects: int) -> Arrays:
    return {
        "X": rng.normal(size=(subjects, FEATURES)),
        "time": np.sort(np.ceil(rng.exponential(900, subjects))),
        "died": rng.uniform(size=subjects) < 0.6,
        "clinic": rng.integers(CLINICS, size=subjects),
        "beta": rng.normal(0, 0.1, FEATURES),
        "frailty": rng.normal(0, 0.3, CLINICS),
    }


def with_jax(X: Tensor, time: Tensor, died: Tensor, clinic: Tensor, beta: Tensor, frailty: Tensor) -> Tensor:
    risk = X @ beta + frailty[clinic]
    first = lax.cummax(jnp.where(time != jnp.roll(time, 1), jnp.arange(len(time), dtype=np.int32), 0))
    remaining = lax.cumsum(jnp.exp(risk), reverse=True)
    at_risk = remaining.at[first].get(indices_are_sorted=True, mode="promise_in_bounds")
    return -jnp.where(died, risk - jnp.log(at_risk), 0).sum() + frailty @ frailty / 2


def with_torch(
    X: Tensor, time: Tensor, died: Tensor, clinic: Tensor, beta: Tensor, frailty: Tensor
) -> Tensor:
    risk = torch.addmv(frailty.index_select(0, clinic), X, beta)
    first, _ = ((time != time.roll(1)) * torch.arange(len(time))).cummax(0)
    at_risk = risk.exp().flip(0).cumsum(0).index_select(0, len(time) - 1 - first)
    return (at_risk.log() - risk) @ died.double() + frailty @ frailty / 2


WORKLOAD = Workload(
    __file__,
    size=100_000,
    make_inputs=make_inputs,
    twins={"jax": with_jax, "torch": with_torch},
    gradients=("beta", "frailty"),
)
