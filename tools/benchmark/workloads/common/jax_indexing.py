"""Tuning for JAX's gathers and scatters, whose indices are known to be in range."""

from workloads import Tensor

UNCHECKED = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def take(table: Tensor, index: Tensor) -> Tensor:
    return table.at[index].get(**UNCHECKED)


def take_flat(table: Tensor, index: Tensor) -> Tensor:
    return take(table.ravel(), index)
