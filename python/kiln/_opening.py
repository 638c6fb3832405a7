"""The two ways to get a model."""

import os
from collections.abc import Mapping, Sequence

from . import _native
from ._errors import UsageError
from ._model import Model
from ._settings import (
    FilePath,
    Renames,
    constant_text,
    dim_sizes,
    folder_list,
    name_list,
    open_options,
    rename_rules,
    text_list,
)

_NAME_OF_TEXT = "<string>"
_RANDOM_STREAM = "kiln.random"


def compile(
    source: FilePath,
    *,
    defines: Mapping[str, object] | None = None,
    dims: Mapping[str, int] | None = None,
    include_directories: Sequence[FilePath] = (),
    target: str = "cpu",
    cpu: str = "native",
    cuda_architectures: Sequence[str] = (),
    tf32: bool = False,
    flush_subnormals: bool = False,
    optimize: bool = True,
    freeze: Sequence[str] = (),
    weights: FilePath | None = None,
    rename: Renames = (),
    memory_budget: float | str | None = None,
    threads: int | None = None,
    seed: int | None = None,
    devices: Mapping[str, str] | str | None = None,
    synchronize: bool = False,
) -> Model:
    """Compiles a model in this process, or takes it from the cache, and opens it.

    `source` is a .kiln or .onnx file, or the text of a model. `defines` overrides consts, and `dims`
    specialises the code for those sizes. `freeze` names params or layers that are not trained, as in
    ["blocks.*"]. From `weights` on, the options are those of `load`.
    """
    text = source if isinstance(source, str) and _is_text(source) else None
    if text is None:
        os.stat(source)
    options = open_options(memory_budget, threads, seed, devices, synchronize)
    instance = _native.compile(
        path=source if text is None else _NAME_OF_TEXT,
        text=text,
        defines={name: constant_text(value) for name, value in (defines or {}).items()},
        dims=dim_sizes(dims or {}),
        include_directories=folder_list(include_directories),
        cpu=cpu,
        optimize=bool(optimize),
        target=target,
        cuda_architectures=name_list(cuda_architectures),
        tf32=bool(tf32),
        flush_subnormals=bool(flush_subnormals),
        frozen=text_list(freeze),
        open=options,
    )
    return _with_weights(instance, options, weights, rename, seed)


def load(
    library: FilePath,
    *,
    weights_file: FilePath | None = None,
    weights: FilePath | None = None,
    rename: Renames = (),
    memory_budget: float | str | None = None,
    threads: int | None = None,
    seed: int | None = None,
    devices: Mapping[str, str] | str | None = None,
    synchronize: bool = False,
) -> Model:
    """Opens a library that Kiln has built.

    `weights_file` is the path of its external weights, if they are not beside it. `weights` is loaded as by
    `Model.load_weights`, with the rules in `rename`.

    `memory_budget` caps the workspace, in bytes or as in "512MiB". `threads` counts the caller's own. `seed`
    fixes initial values and the random stream, even if `weights` holds one. `devices` binds names, as in
    {"left": "cuda:0"}. `synchronize` waits for each GPU kernel, so that a fault names its line.
    """
    os.stat(library)
    options = open_options(memory_budget, threads, seed, devices, synchronize)
    return _with_weights(_native.load(library, options, weights_file), options, weights, rename, seed)


def _is_text(source: str) -> bool:
    return ("\n" in source or "export fn" in source) and not os.path.exists(source)


def _with_weights(
    instance: _native.Instance,
    options: _native.OpenOptions,
    weights: FilePath | None,
    rename: Renames,
    seed: int | None,
) -> Model:
    model = Model(instance, options)
    if weights is None and rename:
        raise UsageError("rename needs weights")
    if weights is not None:
        is_seeded = seed is not None and _RANDOM_STREAM in model.state
        stream = {_RANDOM_STREAM: model.state[_RANDOM_STREAM].copy()} if is_seeded else {}
        os.stat(weights)
        # It need not be undoable, since a failure leaves no model.
        instance.load_weights(weights, rename_rules(rename), False, False)
        model.state.update(stream)
    return model
