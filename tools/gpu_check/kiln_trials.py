"""Trials of the `kiln` command and the Python package, of which their cases hold copies.

Unlike a built library these need Kiln's system libraries, so they are skipped on a machine that lacks those.
"""

import csv
import os
import subprocess
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from comparison import Mismatch
from device_call import BACKLOG
from subject import Skipped, Subject


def kiln_train(subject: Subject) -> None:
    """The calls are the batches of one epoch, which `kiln train` uploads ahead from pinned memory."""
    case, kiln = subject.case, subject.folder / "bin/kiln"
    started = subprocess.run([kiln, "--version"], capture_output=True, text=True, check=False)
    if started.returncode != 0:
        raise Skipped(f"the command cannot start here: {started.stderr.strip()}")
    batches = [case.inputs(step) for step in range(len(case.steps))]
    data, log = subject.folder / "data.npz", subject.folder / "log.csv"
    np.savez(data, **{name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]})
    words = [
        kiln,
        "train",
        subject.library,
        "--inputs",
        data,
        f"--batch=B={len(batches[0]['x'])}",
        "--log",
        log,
    ]
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise Mismatch(f"`kiln train` ended with status {done.returncode}\n{done.stderr}")
    losses = [row["loss"] for row in csv.DictReader(log.read_text().splitlines()) if row["loss"]]
    if len(losses) != len(batches):
        raise Mismatch(f"`kiln train` logged {len(losses)} steps, not {len(batches)}")
    for step, loss in enumerate(losses):
        subject.compare("by `kiln train`", step, {"loss": np.array(loss, np.float32)})


def require(subject: Subject, module: str) -> Any:
    sys.path.insert(0, str(subject.folder / "python"))
    try:
        return import_module(module)
    except ImportError as problem:
        raise Skipped(f"cannot import {module}: {problem}") from None


def through_dlpack(
    subject: Subject, framework: Any, to_device: Callable[[Any], Any], to_host: Callable[[Any], Any]
) -> None:
    """`framework` has NumPy's `roll` and `from_dlpack`."""
    kiln = require(subject, "kiln")
    model = kiln.load(subject.library)

    def busily_made(array: Any) -> Any:
        """The GPU is still at work on it when this returns."""
        tensor = to_device(array)
        for shift in [1] * BACKLOG + [-BACKLOG]:
            tensor = framework.roll(tensor, shift, 0)
        return tensor

    # All are kept to the end, so that none may share memory with a later call's.
    kept = []
    for step in range(len(subject.case.steps)):
        inputs = subject.case.inputs(step)
        results = model.mix(**{name: busily_made(x) if x.ndim else x for name, x in inputs.items()})
        if not all(isinstance(result, kiln.DeviceArray) for result in results):
            raise Mismatch("the results did not stay on the GPU")
        kept.append({name: framework.from_dlpack(result) for name, result in results._asdict().items()})
    for step, tensors in enumerate(kept):
        subject.compare(f"with {framework.__name__}", step, {name: to_host(x) for name, x in tensors.items()})


def from_torch(subject: Subject) -> None:
    torch = require(subject, "torch")
    if not torch.cuda.is_available():
        raise Skipped("PyTorch finds no GPU")
    with torch.cuda.stream(torch.cuda.Stream()):
        through_dlpack(subject, torch, lambda x: torch.from_numpy(x).cuda(), lambda x: x.cpu().numpy())


def from_jax(subject: Subject) -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = require(subject, "jax")
    if jax.default_backend() != "gpu":
        raise Skipped("JAX finds no GPU")
    through_dlpack(subject, jax.numpy, jax.device_put, np.asarray)
