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
    # Kiln takes the two parts of `x` along a first axis, and the peer a complex array.
    is_complex: bool = False
    helpers: str = ""


def positive_band(x: Array) -> Array:
    return x / (8 * len(x)) + (np.arange(len(x)) == 0)[:, None]


DIFFUSE = """
fn diffuse(u) {
  for step in range(1000) {
    re, im = rfft(u)
    decay = exp(-1e-6 * arange(re.size) ** 2)
    u = irfft(re * decay, im * decay, u.size)
  }
  return u
}
"""


def diffuse(u: Array) -> Array:
    decay = np.exp(-1e-6 * np.arange(len(u) // 2 + 1) ** 2).astype(u.dtype)
    for _ in range(1000):
        u = np.fft.irfft(np.fft.rfft(u) * decay, len(u))
    return u


# Powers of two, a smooth length, a prime, the first factor that is too large for a pass, and a batch.
LINES: list[tuple[int, ...]] = [(1024,), (2**20,), (10**6,), (100_003,), (131 * 1024,), (4096, 16)]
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
    Routine("fft", "fft(x[0], x[1])", 2, np.fft.fft, LINES, is_complex=True),
    Routine("fft2", "fft(x[0], x[1], [0, 1])", 2, np.fft.fft2, [(256, 256), (1024, 1024)], is_complex=True),
    Routine("rfft", "rfft(x)", 2, np.fft.rfft, LINES),
    Routine("diffuse", "diffuse(x)", 1, diffuse, [(256,), (1009,)], helpers=DIFFUSE),
]


def ask(*words: object) -> dict[str, Any]:
    return dict(json.loads(subprocess.check_output([*map(str, words), "--json"])))


def source(routine: Routine, dtype: str, rank: int) -> str:
    dims = [f"D{axis}" for axis in range(rank)]
    if routine.is_square:
        dims[-1] = dims[-2]
    results = ", ".join(f"y{i}" for i in range(routine.results))
    return (
        f"dim {', '.join(dict.fromkeys(dims))}\n{routine.helpers}"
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
    shape = (2, *shape) if routine.is_complex else shape
    x = routine.prepare(np.random.default_rng(0).normal(size=shape)).astype(DTYPES[dtype])
    peer_x = x[0] + 1j * x[1] if routine.is_complex else x
    np.savez(folder / "x.npz", x=x)
    (folder / "model.kiln").write_text(source(routine, dtype, len(shape)))
    ask(options.kiln, "build", folder / "model.kiln", "-o", folder / "libmodel.so")
    call = [folder / "libmodel.so", "f", "--inputs", folder / "x.npz", "--threads", options.threads]

    ask(options.kiln, "run", *call, "-o", folder / "y.npz")
    ours, theirs = list(np.load(folder / "y.npz").values()), routine.peer(peer_x)
    theirs = (
        [theirs.real, theirs.imag] if isinstance(theirs, np.ndarray) and np.iscomplexobj(theirs) else theirs
    )
    theirs = list(theirs) if routine.results > 1 else [theirs]
    for found, wanted in zip(routine.compared(ours), routine.compared(theirs), strict=True):
        if not np.linalg.norm(found - wanted) <= TOLERANCES[dtype] * np.linalg.norm(wanted):
            raise SystemExit(f"{routine.name} of {dtype}{list(shape)} disagrees with its peer")

    def one_round() -> list[float]:
        kiln = ask(options.kiln, "bench", *call, "--seconds", SECONDS_PER_ROUND)["min_seconds"]
        return [kiln, least_seconds(lambda: routine.peer(peer_x))]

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
