"""From the programs of one stage to open models."""

from collections import deque
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from .._errors import InputError
from .._model import Model
from .._opening import compile
from ..graph.program import Program
from ..graph.template import Sample, Template

_MOST_SAMPLES = 8
_MODEST_BYTES = 256 << 20


class Compiler:
    """Shapes that change at every call must not cost a compilation each, so after a few they become dims."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self._samples: deque[Sample] = deque(maxlen=_MOST_SAMPLES)
        self._general: deque[tuple[Template, Callable[..., Model]]] = deque(maxlen=_MOST_SAMPLES)

    def open(self, program: Program, has_tape: bool) -> tuple[Model, list[Any] | None]:
        """The model; and if it is one with dims, the arguments that follow the program's own."""
        sample, budget = Sample(program), self._options.get("memory_budget")
        template, opener = self._general_for(sample) or (None, partial(program.open, **self._options))
        model = opener(memory_budget=budget)
        if has_tape and budget is None:
            modest = _modest_budget(model, template.dims_for(sample) if template else {})
            model = opener(memory_budget=modest) if modest else model
        return model, template.arguments_for(sample) if template else None

    def _general_for(self, sample: Sample) -> tuple[Template, Callable[..., Model]] | None:
        if found := next((pair for pair in self._general if pair[0].matches(sample)), None):
            return found
        self._samples.append(sample)
        template = Template.fit(self._samples)
        if template is None:
            return None
        opener = cache(partial(compile, template.source, **self._options))
        try:
            opener(memory_budget=self._options.get("memory_budget"))
        except InputError:  # The language needs a constant there, or cannot prove two sizes equal.
            return None
        self._general.append((template, opener))
        return template, opener


def _modest_budget(model: Model, dims: Mapping[str, Any]) -> int | None:
    """A scan's tape is kept small even if the mode has no budget, since a program may hold many functions.

    This is the least of some doubling budgets under which no loop is replayed more than once.
    """
    budget, plentiful = _MODEST_BYTES, model.memory(**dims)["workspace_bytes"]
    while budget < plentiful:
        plan = model.memory(memory_budget=budget, **dims)
        if (
            plan["fits"]
            and not plan["recomputed"]
            and all(x["schedule"] != "binomial" for x in plan["loops"])
        ):
            return budget
        budget *= 2
    return None
