"""A scan's tape is kept small even if the mode has no budget, since a program may hold many functions."""

from collections.abc import Mapping
from typing import Any

from .._model import Model
from ..graph.program import Program

_MODEST_BYTES = 256 << 20


def open_modestly(program: Program, options: Mapping[str, Any]) -> Model:
    """With the least of some doubling budgets under which no loop is replayed more than once."""
    model = program.open(**options)
    if options.get("memory_budget") is not None:
        return model
    budget, plentiful = _MODEST_BYTES, model.memory()["workspace_bytes"]
    while budget < plentiful:
        plan = model.memory(memory_budget=budget)
        if (
            plan["fits"]
            and not plan["recomputed"]
            and all(x["schedule"] != "binomial" for x in plan["loops"])
        ):
            return program.open(**{**options, "memory_budget": budget})
        budget *= 2
    return model
