"""Makes `pm.sample(backend="kiln")` use no other backend.

PyMC has no place to register one. Left alone, it gives nutpie a model compiled by Numba whatever the backend,
and records the trace of its own samplers in PyTensor's default mode.
"""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from ._errors import UsageError

_MCMC = "pymc.sampling.mcmc"


def install() -> None:
    """Patches PyMC now, or else when it is imported: that takes seconds, and many programs never do it."""
    if _MCMC in sys.modules:
        _patch(sys.modules[_MCMC])
    else:
        sys.meta_path.insert(0, _PatchingFinder())


def only_compiler(mode: Any) -> Any:
    """A context in which whatever PyMC compiles on the side uses this mode.

    Even PyTensor's interpreter builds a C module when it is first used, unless it is told of no compiler.
    """
    from pytensor import config

    return config.change_flags(mode=mode, cxx="")


class _PatchingFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _MCMC else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                _patch(module)

            vars(spec.loader)["exec_module"] = execute_and_patch
        return spec


def _patch(mcmc: Any) -> None:
    mcmc._sample_external_nuts = _with_kilns_nutpie(mcmc._sample_external_nuts)
    original, patched = mcmc.sample, _with_kiln_as_default_mode(mcmc.sample)
    for name in (_MCMC, "pymc.sampling", "pymc"):
        if vars(sys.modules[name]).get("sample") is original:
            vars(sys.modules[name])["sample"] = patched


def _kiln_mode(backend: object, compile_kwargs: Mapping[str, Any] | None) -> Any:
    """The mode that these arguments of `pm.sample` choose, if it is Kiln's."""
    from pytensor.compile.mode import get_mode

    from .pytensor import KilnLinker

    mode = get_mode(backend or (compile_kwargs or {}).get("mode"))
    return mode if isinstance(mode.linker, KilnLinker) else None


def _with_kiln_as_default_mode(sample: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(sample)
    def patched(*args: Any, **kwargs: Any) -> Any:
        mode = _kiln_mode(kwargs.get("backend"), kwargs.get("compile_kwargs"))
        if mode is None:
            return sample(*args, **kwargs)
        with only_compiler(mode):
            return sample(*args, **kwargs)

    return patched


def _with_kilns_nutpie(sample_external_nuts: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(sample_external_nuts)
    def patched(**kwargs: Any) -> Any:
        mode = _kiln_mode(None, kwargs["compile_kwargs"])
        if mode is None:
            return sample_external_nuts(**kwargs)
        if (sampler := kwargs.pop("sampler")) != "nutpie":
            raise UsageError(f'nuts_sampler="{sampler}" runs only on JAX; Kiln has "nutpie" and "pymc"')
        from .pymc import sample

        del kwargs["compile_kwargs"]
        kwargs["nuts"] = kwargs.pop("nuts_kwargs")
        return sample(**kwargs, memory_budget=mode.linker.options.get("memory_budget"))

    return patched
