#!/usr/bin/env python3
"""Checks the libraries in this folder against their CPU answers, and times them beside PyTorch."""

import ctypes
import lzma
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from built_model import BuiltModel, ModelError
from contenders import BenchmarkError, Peer
from packed_case import LIBRARY, Mismatch, PackedCase
from peer_process import median_seconds
from workloads import WORKLOAD_NAMES, Variant, Workload, load_workload

CASES = Path(__file__).with_name("cases")
UNAVAILABLE = 4  # As the `kiln` command exits without a device.

Result = TypeVar("Result")


@dataclass
class Outcome:
    problem: str | None = None
    error: float | None = None
    seconds: float | None = None


def in_own_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """A fault on a GPU ends a process's use of CUDA, and must not fail the cases that follow."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def find_gpus() -> list[str]:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count, device, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    if driver.cuInit(0) != 0 or driver.cuDeviceGetCount(ctypes.byref(count)) != 0:
        return []
    names = []
    for ordinal in range(count.value):
        driver.cuDeviceGet(ctypes.byref(device), ordinal)
        driver.cuDeviceGetName(name, len(name), device)
        names.append(name.value.decode())
    return names


def open_model(folder: Path) -> BuiltModel:
    # Beside the packed library, since code may not run from the temporary folder.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        library = Path(scratch, f"lib{folder.name}.so")
        library.write_bytes(lzma.decompress((folder / LIBRARY).read_bytes()))
        return BuiltModel(library)


def run_case(case: PackedCase, duration: float) -> Outcome:
    try:
        with closing(open_model(CASES / case.name)) as model:
            outcome = Outcome(error=case.verify(model))
            if case.is_timed and duration > 0:
                outcome.seconds = median_seconds(case.prepare(model, len(case.steps) - 1), duration)
            return outcome
    except (Mismatch, ModelError, OSError) as problem:
        return Outcome(str(problem))


def time_pytorch(case: PackedCase, duration: float) -> float | None:
    """The time of its fastest variant."""
    if case.name not in WORKLOAD_NAMES or not find_spec("torch"):
        return None
    workload = load_workload(case.name)
    times = (time_variant(case, workload, variant, duration) for variant in workload.variants("torch"))
    return min(filter(None, times), default=None)


def time_variant(case: PackedCase, workload: Workload, variant: Variant, duration: float) -> float | None:
    """PyTorch too must give the CPU's answers. If it cannot, that is reported, but is no fault of Kiln's."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.savez(folder / "inputs.npz", **case.inputs(0))
        np.savez(folder / "weights.npz", **case.weights())
        script = "torch_gpu" if case.target == "cuda" else "torch"
        with closing(Peer(script, workload, variant, folder)) as peer:
            try:
                results = peer.results()
                case.compare(0, {name: results[name] for name in workload.result_names})
                return peer.median_seconds(duration)
            except (BenchmarkError, Mismatch) as problem:
                print(f"{case.name}: no time for PyTorch: {str(problem).splitlines()[-1]}", file=sys.stderr)
                return None


def print_row(name: str, *cells: str) -> None:
    print(f"{name:<20}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def milliseconds(seconds: float | None) -> str:
    return f"{seconds * 1e3:.3f}" if seconds else "-"


def check_case(case: PackedCase, duration: float) -> bool:
    try:
        outcome = in_own_process(run_case, case, duration)
    except BrokenProcessPool:
        outcome = Outcome("its process crashed")
    if outcome.problem:
        print_row(case.name, "FAILED")
        print(outcome.problem, flush=True)
        return False
    pytorch = time_pytorch(case, duration) if outcome.seconds else None
    ratio = f"{pytorch / outcome.seconds:.2f}" if pytorch and outcome.seconds else "-"
    print_row(
        case.name, "ok", f"{outcome.error:.0e}", milliseconds(outcome.seconds), milliseconds(pytorch), ratio
    )
    return True


def main() -> int:
    if not CASES.is_dir():
        sys.exit("this runs in a folder that tools/gpu_check/pack.py has made")
    names = sorted(folder.name for folder in CASES.iterdir())
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cases", nargs="+", choices=names, default=names, metavar="NAME", help="%(choices)s"
    )
    parser.add_argument("--seconds", type=float, default=0.5, help="how long to time each for; 0 only checks")
    options = parser.parse_args()

    cases = [PackedCase.load(CASES / name) for name in options.cases]
    devices = in_own_process(find_gpus) if cases[0].target == "cuda" else ["the CPU"]
    if not devices:
        print("no GPU was found: check `nvidia-smi` and CUDA_VISIBLE_DEVICES", file=sys.stderr)
        return UNAVAILABLE
    print(f"On {', '.join(devices)}." + ("" if find_spec("torch") else " PyTorch is not installed."))
    print_row("case", "answers", "error", "Kiln ms", "PyTorch ms", "ratio")
    passed = sum(check_case(case, options.seconds) for case in cases)
    print(f"{passed} of {len(cases)} cases give the CPU's answers.")
    return 0 if passed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
