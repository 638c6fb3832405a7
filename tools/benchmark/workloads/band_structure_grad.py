"""The misfit of a tight-binding model's bands, and its gradient through many small eigenvalue problems."""

from collections.abc import Callable
from types import ModuleType

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.libraries import jnp, lax, torch

ORBITALS = 18


def make_inputs(rng: Generator, count: int) -> Arrays:
    cells = np.indices((5, 5, 5)).reshape(3, -1).T[62:] - 2.0  # The origin, and one of each opposite pair.
    falloff = np.exp(-np.linalg.norm(cells, axis=1))[:, None, None]
    hoppings = rng.normal(0, 0.4, (len(cells), ORBITALS, ORBITALS)) * falloff
    return {
        "kpoints": rng.uniform(-0.5, 0.5, (count, 3)),
        "cells": np.ascontiguousarray(cells),
        "reference": np.sort(rng.normal(0, 3, (count, ORBITALS))),
        "onsite": np.linspace(-4, 4, ORBITALS),
        "hoppings": hoppings,
    }


def misfit(
    xp: ModuleType,
    eigenvalues: Callable[[Tensor], Tensor],
    kpoints: Tensor,
    cells: Tensor,
    reference: Tensor,
    onsite: Tensor,
    hoppings: Tensor,
) -> Tensor:
    """The hoppings are symmetrised before the one product that gives every H(k)."""
    H = xp.cos(2 * np.pi * kpoints @ cells.T) @ (hoppings + hoppings.mT).reshape(len(cells), -1)
    H = H.reshape(-1, ORBITALS, ORBITALS) + xp.diag(onsite)
    cost = (xp.exp(-((reference / 4) ** 2)) * (eigenvalues(H) - reference) ** 2).sum() / len(kpoints)
    return cost + 1e-3 * xp.sqrt((cells**2).sum(1)) @ abs(hoppings).sum((1, 2))


def with_jax(**inputs: Tensor) -> Tensor:
    def eigenvalues(H: Tensor) -> Tensor:
        """By Hellmann and Feynman's theorem, the gradient takes one product."""
        fixed = lax.stop_gradient(H)
        V, w = lax.linalg.eigh(fixed, symmetrize_input=False)
        return w + (V * ((H - fixed) @ V)).sum(1)

    return misfit(jnp, eigenvalues, **inputs)


def with_torch(**inputs: Tensor) -> Tensor:
    return misfit(torch, torch.linalg.eigvalsh, **inputs)


WORKLOAD = Workload(
    __file__,
    size=343,
    make_inputs=make_inputs,
    twins={"jax": with_jax, "torch": with_torch},
    gradients=("onsite", "hoppings"),
)
