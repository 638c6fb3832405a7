#!/usr/bin/env python3
"""Checks the libraries in this folder against their CPU answers, and times them beside JAX and PyTorch."""

import ctypes
import lzma
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from built_model import BuiltModel, ModelError
from isolation import NoAnswer, in_own_process
from packed_case import LIBRARY, Mismatch, PackedCase
from peer_process import median_seconds
from peer_times import installed_peers, time_peers
from workloads import PEERS

CASES = Path(__file__).with_name("cases")
UNAVAILABLE = 4  # As the `kiln` command exits without a device.


@dataclass
class Outcome:
    problem: str | None = None
    error: float | None = None
    seconds: float | None = None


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


def print_row(name: str, *cells: str) -> None:
    print(f"{name:<34}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def milliseconds(seconds: float | None) -> str:
    return f"{seconds * 1e3:.3f}" if seconds else "-"


def check_case(case: PackedCase, options: Namespace) -> bool:
    try:
        outcome = in_own_process(options.timeout, run_case, case, options.seconds)
    except NoAnswer as problem:
        outcome = Outcome(str(problem))
    if outcome.problem:
        print_row(case.name, "FAILED")
        print(outcome.problem, flush=True)
        return False
    peers = time_peers(case, options.seconds, options.timeout) if outcome.seconds else {}
    times = [outcome.seconds, *map(peers.get, PEERS)]
    ratio = f"{min(peers.values()) / outcome.seconds:.2f}" if peers and outcome.seconds else "-"
    print_row(case.name, "ok", f"{outcome.error:.0e}", *map(milliseconds, times), ratio)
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
    parser.add_argument("--timeout", type=float, default=120, help="the seconds that a case may take")
    options = parser.parse_args()

    cases = [PackedCase.load(CASES / name) for name in options.cases]
    devices = in_own_process(None, find_gpus) if cases[0].target == "cuda" else ["the CPU"]
    if not devices:
        print("no GPU was found: check `nvidia-smi` and CUDA_VISIBLE_DEVICES", file=sys.stderr)
        return UNAVAILABLE
    absent = [f"{title} is not installed." for name, title in PEERS.items() if name not in installed_peers()]
    print(f"On {', '.join(devices)}.", *absent)
    print_row("case", "answers", "error", *(f"{title} ms" for title in ("Kiln", *PEERS.values())), "ratio")
    passed = sum(check_case(case, options) for case in cases)
    print(f"{passed} of {len(cases)} cases give the CPU's answers.")
    return 0 if passed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
