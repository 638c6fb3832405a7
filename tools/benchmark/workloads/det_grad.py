"""The gradient of a determinant by expansion in minors: a loop of gathers."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jnp, lax


def make_inputs(rng: Generator, most_sets: int) -> Arrays:
    order = most_sets.bit_length() - 1
    sets, columns = np.arange(2**order)[:, None], np.arange(order)
    is_member = (sets >> columns) & 1
    members_above = is_member[:, ::-1].cumsum(1)[:, ::-1] - is_member
    return {
        "A": rng.uniform(-1, 1, (order, order)),
        "without": sets & ~(1 << columns),
        "signs": is_member * (-1.0) ** members_above,
    }


def with_jax(A: Tensor, without: Tensor, signs: Tensor) -> Tensor:
    def expand(minors: Tensor, row: Tensor) -> tuple[Tensor, None]:
        smaller = minors.at[without].get(mode="promise_in_bounds", wrap_negative_indices=False)
        return (signs * smaller) @ row, None

    minors, _ = lax.scan(expand, jnp.zeros(len(signs)).at[0].set(1), A)
    return minors[-1]


WORKLOAD = Workload(
    __file__, size=2**13, make_inputs=make_inputs, twins={"jax-fused": with_jax}, gradients=("A",)
)
