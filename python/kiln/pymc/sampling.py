"""`pm.sample`, with nutpie's NUTS calling Kiln's code."""

import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pymc.backends.arviz import patch_nutpie_idata
from pymc.initial_point import make_initial_point_fn
from pymc.progress_bar import NutpieProgressBarManager
from pymc.stats.convergence import log_warnings, run_convergence_checks
from pymc.util import get_random_generator

from .._errors import InputError
from .._pymc_hook import only_compiler
from .._settings import whole_number
from ..graph.program import Program
from ..pytensor import mode
from .arguments import is_jittered, nutpie_settings, refuse_unsupported
from .density import Point, recorded_values, require_continuous, transformed_values, translate_model
from .nutpie_model import nutpie_model, open_callbacks, run_nutpie

_MOST_CORES_BY_DEFAULT = 4
_NUDGE = 1e-6


def sample(
    draws: int = 1000,
    *,
    tune: int | None = None,
    chains: int | None = None,
    cores: int | None = None,
    random_seed: Any = None,
    target_accept: float | None = None,
    nuts: Mapping[str, Any] | None = None,
    nuts_sampler_kwargs: Mapping[str, Any] | None = None,
    init: str = "auto",
    initvals: Mapping[Any, Any] | None = None,
    var_names: Sequence[str] | None = None,
    progressbar: bool | str = True,
    progressbar_theme: Any = None,
    quiet: bool = False,
    discard_tuned_samples: bool = True,
    compute_convergence_checks: bool = True,
    idata_kwargs: Mapping[str, Any] | None = None,
    model: pm.Model | None = None,
    memory_budget: float | str | None = None,
    **others: Any,
) -> Any:
    """Draws from a model's posterior, with a chain on each thread, and gives what `pm.sample` does.

    The arguments are those of `pm.sample`. `memory_budget` caps the workspace of each thread.
    """
    model = pm.modelcontext(model)
    require_continuous(model)
    extras = dict(idata_kwargs or {})
    refuse_unsupported(others, initvals, extras)
    chains, cores = _chains_and_cores(chains, cores)
    settings = nutpie_settings(target_accept, nuts, nuts_sampler_kwargs) | {
        "draws": whole_number(draws, "draws"),
        "tune": None if tune is None else max(1, whole_number(tune, "tune")),  # nutpie needs one.
        "chains": chains,
        "cores": cores,
        "seed": int(get_random_generator(random_seed).spawn(1)[0].integers(2**30)),
        "save_warmup": not discard_tuned_samples,
    }
    if var_names is not None and extras.get("log_likelihood"):
        var_names = [*var_names, *(rv.name for rv in model.free_RVs)]  # It is computed from the trace.
    recorded = recorded_values(model, var_names)
    if extras.get("include_transformed"):
        recorded |= transformed_values(model)
        settings["store_unconstrained"] = True

    with only_compiler(mode(memory_budget=memory_budget)):
        initial_point = _initial_points(model, initvals, is_jittered(init))
        start = initial_point(0)
        program = _translate_whole(model, start, recorded)
        progress = NutpieProgressBarManager(chains, draws, not quiet and progressbar, progressbar_theme)
        with open_callbacks(program, cores, memory_budget) as callbacks, progress:
            compiled = nutpie_model(model, callbacks, list(recorded), initial_point, start)
            began = time.perf_counter()
            try:
                trace = run_nutpie(compiled, callbacks, progress_callback=progress.update, **settings)
            except RuntimeError:
                model.check_start_vals(dict(start))  # Unlike nutpie, it names the variable at fault.
                raise
        patch_nutpie_idata(trace, model, sampling_time=time.perf_counter() - began)
        if observed := extras.get("log_likelihood"):
            names = None if observed is True else observed
            pm.compute_log_likelihood(trace, var_names=names, model=model, progressbar=False)

    # PyMC's checks fail on a trace that has none of the free variables.
    if compute_convergence_checks and not quiet and any(rv.name in recorded for rv in model.free_RVs):
        log_warnings(run_convergence_checks(trace, model))
    return trace


def _translate_whole(model: pm.Model, start: Point, recorded: Mapping[str, Any]) -> Program:
    try:
        return translate_model(model, start, recorded)
    except InputError as error:
        raise InputError(
            f'{error}; `pm.sample(backend="kiln", nuts_sampler="pymc")` runs this model'
        ) from None


def _chains_and_cores(chains: int | None, cores: int | None) -> tuple[int, int]:
    usable = min(_MOST_CORES_BY_DEFAULT, len(os.sched_getaffinity(0)))
    cores = usable if cores is None else whole_number(cores, "cores", least=1)
    chains = max(2, cores) if chains is None else whole_number(chains, "chains", least=1)
    return chains, min(cores, chains)


def _initial_points(
    model: pm.Model, initvals: Mapping[Any, Any] | None, jitters: bool
) -> Callable[[int], Point]:
    """Makes a chain's first point from a seed. PyMC interprets this graph, so nothing is compiled."""
    draw = make_initial_point_fn(
        model=model, overrides=initvals, jitter_rvs=set(model.free_RVs if jitters else ())
    )
    lock = threading.Lock()  # Each chain asks on its own thread.

    def initial_point(seed: int) -> Point:
        with lock:
            point = dict(draw(seed))
        if jitters:
            return point
        # nutpie refuses to start where a slope is exactly zero, as it often is at the centre of a prior.
        random = np.random.default_rng(seed)
        return {name: x + random.uniform(-_NUDGE, _NUDGE, np.shape(x)) for name, x in point.items()}

    return initial_point
