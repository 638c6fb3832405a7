"""Hands a compiled model to nutpie, in the form of one that nutpie has compiled itself."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from .. import _native
from .._model import Model
from ..graph.program import Program
from .density import Point, flatten, transformed_values

_SECONDS_BETWEEN_CHECKS = 0.1


@contextmanager
def open_callbacks(
    program: Program, threads: int, memory_budget: float | str | None
) -> Iterator[_native.NutpieCallbacks]:
    """Opens an instance for each thread, and frees them at the end."""
    callbacks = _native.NutpieCallbacks(
        _copies_of(program.open(threads=1, memory_budget=memory_budget), threads)
    )
    try:
        yield callbacks
    finally:
        callbacks.close()


def _copies_of(instance: Model, count: int) -> list[tuple[_native.Entry, _native.Entry]]:
    instances = [instance, *(copy.copy(instance) for _ in range(count - 1))]
    return [(each.entries["logp"], each.entries["values"]) for each in instances]


def run_nutpie(compiled: Any, callbacks: _native.NutpieCallbacks, **settings: Any) -> Any:
    """The trace, or as much of it as there is at a Ctrl-C. A failed call ends the sampling with its error."""
    import nutpie  # `write` does without it.

    sampler = nutpie.sample(compiled, blocking=False, progress_bar=False, **settings)
    try:
        while True:
            with suppress(TimeoutError):
                return sampler.wait(timeout=_SECONDS_BETWEEN_CHECKS)
            callbacks.raise_failure()
    except KeyboardInterrupt:
        return sampler.abort()
    except BaseException:
        sampler.cancel()
        raise
    finally:
        callbacks.raise_failure()


def nutpie_model(
    model: pm.Model,
    callbacks: _native.NutpieCallbacks,
    names: Sequence[str],
    initial_point: Callable[[int], Point],
    start: Point,
) -> Any:
    """`names` are those of the results of `values`, and `start` is any point."""
    from nutpie.compile_pymc import CompiledPyMCModel

    shapes = {name: tuple(shape) for name, shape in zip(names, callbacks.value_shapes, strict=True)}
    return CompiledPyMCModel(
        compiled_logp_func=SimpleNamespace(address=callbacks.logp_address),
        compiled_expand_func=SimpleNamespace(address=callbacks.expand_address),
        user_data=np.array([callbacks.address], np.uintp),
        logp_func=callbacks,  # nutpie only keeps these two alive.
        expand_func=callbacks,
        initial_point_func=lambda seed: flatten(model, initial_point(seed)),
        shared_data={},
        shared_var_keys={},
        n_expanded=sum(map(math.prod, shapes.values())),
        shape_info=(list(shapes), None, list(shapes.values())),
        reparameterized_names=list(transformed_values(model)),
        dims=_dims(model, shapes),
        _coords=_coords(model, start),
        _n_dim=flatten(model, start).size,
        _shapes=shapes,
    )


def _dims(model: pm.Model, shapes: dict[str, tuple[int, ...]]) -> dict[str, Any]:
    """A transformed variable has the dims of the constrained one, unless the transform changes its shape."""
    dims = dict(model.named_vars_to_dims)
    for name, value in transformed_values(model).items():
        constrained = model.values_to_rvs[value].name
        if constrained in dims and shapes.get(name) == shapes.get(constrained):
            dims[name] = dims[constrained]
    return dims


def _coords(model: pm.Model, start: Point) -> dict[str, Any]:
    coords = {
        dim: pd.RangeIndex(int(model.dim_lengths[dim].eval(mode="FAST_COMPILE")))
        if labels is None
        else pd.Index(labels)
        for dim, labels in model.coords.items()
    }
    # nutpie's labels for the elements of a point: `mu`, `theta_0`, `weights_2.1`.
    elements = [
        f"{value.name}_{'.'.join(map(str, index))}" if index else value.name
        for value in model.value_vars
        for index in np.ndindex(np.shape(start[value.name]))
    ]
    return coords | {"unconstrained_parameter": pd.Index(elements)}
