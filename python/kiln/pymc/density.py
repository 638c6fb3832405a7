"""A PyMC model as a Kiln program, whose entries take one vector of all its unconstrained values."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph.replace import clone_replace

from .._errors import UsageError
from .._pymc_hook import only_compiler
from .._settings import FilePath
from ..graph.program import Program
from ..pytensor import translate
from .parameter_checks import replace_inner_checks, replace_outer_checks

Point = Mapping[str, Any]  # The arrays of a model's value variables, by name.


def write(model: pm.Model, path: FilePath) -> None:
    """Writes a model as Kiln source, with any large data in a .npz file of the same name.

    `logp(point)` gives the log density and its gradient, `values(point)` the free variables on their own
    scale and the deterministics, and `initial_point()` the point from which PyMC would start.
    """
    require_continuous(model)
    with only_compiler("FAST_COMPILE"):
        start = model.initial_point(random_seed=0)
        program = translate_model(model, start, recorded_values(model))
        translate([], {"point": pt.constant(flatten(model, start))}, "initial_point", into=program)
    program.save(path)


def require_continuous(model: pm.Model) -> None:
    if not model.free_RVs:
        raise UsageError("the model has no free variables")
    if discrete := [model.values_to_rvs[value].name for value in model.discrete_value_vars]:
        raise UsageError(
            f"the discrete variables {', '.join(discrete)} have no gradient; "
            'marginalize them, or sample with `pm.sample(backend="kiln")`'
        )


def transformed_values(model: pm.Model) -> dict[str, Any]:
    """The value variables that stand in for constrained ones, such as `sigma_log__`."""
    values = [model.rvs_to_values[rv] for rv in model.free_RVs if model.rvs_to_transforms[rv] is not None]
    return {value.name: value for value in values}


def recorded_values(model: pm.Model, names: Sequence[str] | None = None) -> dict[str, Any]:
    """The free variables on their own scale and the deterministics, as graphs of the value variables."""
    graphs = {value.name: value for value in model.unobserved_value_vars}
    values = {each.name: graphs[each.name] for each in model.free_RVs + model.deterministics}
    if unknown := [name for name in names or () if name not in values]:
        raise UsageError(f"the model has no free variable or deterministic named {', '.join(unknown)}")
    return {name: value for name, value in values.items() if names is None or name in names}


def flatten(model: pm.Model, point: Point) -> Any:
    return np.concatenate([np.ravel(point[value.name]) for value in model.value_vars], dtype=np.float64)


def translate_model(model: pm.Model, start: Point, recorded: Mapping[str, Any]) -> Program:
    """The entries `logp` and `values`. `start` gives the shapes."""
    point = pt.tensor("point", dtype="float64", shape=flatten(model, start).shape)
    pieces = _split(point, model, start)

    def of_point(results: Mapping[str, Any]) -> dict[str, Any]:
        graphs = clone_replace([_as_float64(result) for result in results.values()], pieces)
        return dict(zip(results, replace_outer_checks(model, graphs)))

    values = dict(zip(recorded, replace_inner_checks(model, list(recorded.values()))))
    logp = rewrite_pregrad(replace_inner_checks(model, [model.logp()])[0])
    gradients = pytensor.grad(logp, model.value_vars, disconnected_inputs="ignore")
    gradient = pt.concatenate([_as_float64(each).ravel() for each in gradients])
    program = translate([point], of_point({"value": logp, "gradient": gradient}), "logp")
    return translate([point], of_point(values), "values", into=program)


def _split(point: Any, model: pm.Model, start: Point) -> dict[Any, Any]:
    """The inverse of `flatten`: maps each value variable to its part of the point."""
    pieces, offset = {}, 0
    for value in model.value_vars:
        shape = np.shape(start[value.name])
        size = math.prod(shape)
        piece = point[offset : offset + size].reshape(shape).astype(value.dtype)
        pieces[value] = value.type.filter_variable(piece)
        offset += size
    return pieces


def _as_float64(variable: Any) -> Any:
    return pt.as_tensor(variable, allow_xtensor_conversion=True).astype("float64")
