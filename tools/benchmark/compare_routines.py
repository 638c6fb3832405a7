#!/usr/bin/env python3
"""Times built-ins that are routines, such as `eigh`, beside NumPy's and SciPy's, and prints a Markdown table."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg
from options import count, make_parser
from report import milliseconds, table_row

SECONDS_PER_ROUND = 0.1
DTYPES = {"f64": np.float64, "f32": np.float32}
TOLERANCES = {"f64": 1e-9, "f32": 1e-3}

Array = Any


@dataclass(frozen=True)
class Routine:
    """`call` is Kiln's expression of `x`, whose sizes are dims. `peer` gives the same results."""

    name: str
    call: str
    results: int
    peer: Callable[[Array], Any]
    shapes: list[tuple[int, ...]]
    # Makes a fit argument of normal draws.
    prepare: Callable[[Array], Array] = lambda x: x
    # The part of the results that both sides must agree on, where signs are a matter of convention.
    compared: Callable[[list[Array]], list[Array]] = lambda results: results
    is_square: bool = False


def positive_band(x: Array) -> Array:
    return x / (8 * len(x)) + (np.arange(len(x)) == 0)[:, None]


SQUARES: list[tuple[int, ...]] = [(256, 256), (1024, 1024), (4096, 3, 3), (4096, 8, 8)]

ROUTINES = [
    Routine("qr", "qr(x)", 2, np.linalg.qr, SQUARES, compared=lambda r: [abs(r[1]), r[0] @ r[1]]),
    Routine(
        "eigh",
        "eigh(x)",
        2,
        np.linalg.eigh,
        SQUARES,
        compared=lambda r: [r[0], (r[1] * r[0][..., None, :]) @ r[1].mT],
        is_square=True,
    ),
    Routine(
        "svd",
        "svd(x)",
        3,
        lambda x: np.linalg.svd(x, full_matrices=False),
        SQUARES,
        compared=lambda r: [r[1], (r[0] * r[1][..., None, :]) @ r[2]],
    ),
    Routine("expm", "expm(x)", 1, scipy.linalg.expm, [(256, 256), (4096, 3, 3)], is_square=True),
    Routine(
        "cholesky_banded",
        "cholesky_banded(x)",
        1,
        lambda x: scipy.linalg.cholesky_banded(x, lower=True, check_finite=False),
        [(3, 1_000_000), (101, 10_000)],
        prepare=positive_band,
        compared=lambda r: [r[0][:, : -len(r[0])]],
    ),
]


def ask(*words: object) -> dict[str, Any]:
    return dict(json.loads(subprocess.check_output([*map(str, words), "--json"])))


def source(routine: Routine, dtype: str, rank: int) -> str:
    dims = [f"D{axis}" for axis in range(rank)]
    if routine.is_square:
        dims[-1] = dims[-2]
    results = ", ".join(f"y{i}" for i in range(routine.results))
    return (
        f"dim {', '.join(dict.fromkeys(dims))}\n"
        f"export fn f(x: {dtype}[{', '.join(dims)}]) -> ({results}) {{\n"
        f"  {results} = {routine.call}\n  return {results}\n}}\n"
    )


def least_seconds(call: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < SECONDS_PER_ROUND:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(routine: Routine, shape: tuple[int, ...], dtype: str, options: Any, folder: Path) -> Array:
    """Kiln's least time and the peer's, after checking that they agree."""
    x = routine.prepare(np.random.default_rng(0).normal(size=shape)).astype(DTYPES[dtype])
    np.savez(folder / "x.npz", x=x)
    (folder / "model.kiln").write_text(source(routine, dtype, len(shape)))
    ask(options.kiln, "build", folder / "model.kiln", "-o", folder / "libmodel.so")
    call = [folder / "libmodel.so", "f", "--inputs", folder / "x.npz", "--threads", options.threads]

    ask(options.kiln, "run", *call, "-o", folder / "y.npz")
    ours, theirs = list(np.load(folder / "y.npz").values()), routine.peer(x)
    theirs = list(theirs) if routine.results > 1 else [theirs]
    for found, wanted in zip(routine.compared(ours), routine.compared(theirs), strict=True):
        if not np.linalg.norm(found - wanted) <= TOLERANCES[dtype] * np.linalg.norm(wanted):
            raise SystemExit(f"{routine.name} of {dtype}{list(shape)} disagrees with its peer")

    def one_round() -> list[float]:
        kiln = ask(options.kiln, "bench", *call, "--seconds", SECONDS_PER_ROUND)["min_seconds"]
        return [kiln, least_seconds(lambda: routine.peer(x))]

    return np.min([one_round() for _ in range(options.rounds)], axis=0)


def main() -> None:
    names = [routine.name for routine in ROUTINES]
    parser = make_parser(__doc__, scalable=False)
    parser.add_argument("--rounds", type=count, default=3, metavar="N", help="(default: %(default)s)")
    parser.add_argument("--routines", nargs="+", choices=names, default=names, help="(default: all)")
    options = parser.parse_args()
    if len(cpus := sorted(os.sched_getaffinity(0))) > options.threads:
        # NumPy's BLAS counted the CPUs when it was loaded, so start again on fewer.
        os.sched_setaffinity(0, cpus[: options.threads])
        os.execv(sys.executable, [sys.executable, *sys.argv])
    columns = [f"`{dtype}`: Kiln (ms) | peer (ms) | peer / Kiln" for dtype in DTYPES]
    print(f"| routine | shape | {' | '.join(columns)} |\n|---|---|{'---:|' * 3 * len(DTYPES)}")
    with tempfile.TemporaryDirectory() as folder:
        for routine in ROUTINES:
            for shape in routine.shapes if routine.name in options.routines else []:
                cells = [f"`{routine.name}`", " x ".join(map(str, shape))]
                for dtype in DTYPES:
                    ours, theirs = measure(routine, shape, dtype, options, Path(folder))
                    cells += [milliseconds(ours), milliseconds(theirs), f"{theirs / ours:.2f}"]
                print(table_row(*cells), flush=True)


if __name__ == "__main__":
    main()
