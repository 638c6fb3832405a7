"""Which arguments of `pm.sample` nutpie can honour, and what it calls them."""

from collections.abc import Mapping
from typing import Any

from .._errors import UsageError

_JITTERS_BY_INIT = {
    "auto": True,
    "jitter+adapt_diag": True,
    "jitter+adapt_diag_grad": True,
    "adapt_diag": False,
}

# The one value of each that asks for what `sample` does anyway.
_ONLY_VALUES = {
    "step": None,
    "trace": None,
    "callback": None,
    "compile_kwargs": None,
    "return_inferencedata": True,
    "nuts_sampler": "nutpie",
    "backend": "kiln",
}

# These concern processes, BLAS, and parts of PyMC's own sampler that change no draw of nutpie's.
_IRRELEVANT = {"mp_ctx", "blas_cores", "jitter_max_retries", "n_init", "keep_warning_stat"}

_IDATA_KWARGS = {"log_likelihood", "include_transformed"}


def is_jittered(init: str) -> bool:
    if init not in _JITTERS_BY_INIT:
        raise _needs_pymc(f"init={init!r}")
    return _JITTERS_BY_INIT[init]


def nutpie_settings(target_accept: float | None, *groups: Mapping[str, Any] | None) -> dict[str, Any]:
    """Joins the places where options of NUTS may be given."""
    settings = {} if target_accept is None else {"target_accept": target_accept}
    for group in groups:
        for name, value in (group or {}).items():
            if name in settings:
                raise UsageError(f"{name} is given twice")
            settings[name] = value
    if "max_treedepth" in settings:
        settings["maxdepth"] = settings.pop("max_treedepth")
    if "target_accept" in settings and not 0 < settings["target_accept"] < 1:
        raise UsageError(f"target_accept takes a number between 0 and 1, not {settings['target_accept']}")
    return settings


def refuse_unsupported(others: Mapping[str, Any], initvals: object, idata_kwargs: Mapping[str, Any]) -> None:
    for name, value in others.items():
        if name not in _ONLY_VALUES and name not in _IRRELEVANT:
            raise UsageError(f"`sample` has no argument `{name}`; options of NUTS go in `nuts={{...}}`")
        if name in _ONLY_VALUES and value not in (None, _ONLY_VALUES[name]):
            raise _needs_pymc(f"{name}={value!r}")
    if initvals is not None and not isinstance(initvals, Mapping):
        raise _needs_pymc("initvals for each chain")
    if unknown := sorted(idata_kwargs.keys() - _IDATA_KWARGS):
        raise _needs_pymc(f"{', '.join(unknown)} in idata_kwargs")


def _needs_pymc(what: str) -> UsageError:
    return UsageError(
        f'nutpie on Kiln cannot take {what}; try `pm.sample(backend="kiln", nuts_sampler="pymc")`'
    )
