#!/usr/bin/env python3
"""Times each model in spellings/ written in several ways, and prints each time over the plain one's."""

import json
import re
import subprocess
import tempfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from options import count, make_parser
from report import table_row

MODELS = sorted(Path(__file__).parent.glob("spellings/*.kiln"))
SECONDS_PER_ROUND = 0.2


def ask(*words: object) -> dict[str, Any]:
    return dict(json.loads(subprocess.check_output([*map(str, words), "--json"])))


def write_inputs(signature: str, sizes: dict[str, int], path: Path) -> None:
    """Arguments of one name get the same numbers in every entry."""
    arrays: dict[str, Any] = {}
    for name, bits, axes in re.findall(r"(\w+): f(32|64)\[(.*?)\]", signature.split("->")[0]):
        shape = [sizes.get(axis) or int(axis) for axis in axes.split(", ")]
        draws = np.random.default_rng(zlib.crc32(name.encode()))
        arrays[name] = draws.uniform(0.1, 0.9, shape).astype(f"float{bits}")
    np.savez(path, **arrays)


def ratios(kiln: str, model: Path, folder: Path, threads: int, rounds: int) -> dict[str, float]:
    text = model.read_text()
    sizes = {name: int(size) for name, size in re.findall(r"(\w+)=(\d+)", text.splitlines()[0])}
    library = folder / "libmodel.so"
    ask(kiln, "build", model, "-o", library)
    calls = {}
    for signature in ask(kiln, "check", model)["signatures"]:
        entry = signature.split("(")[0]
        write_inputs(signature, sizes, folder / f"{entry}.npz")
        calls[entry] = [library, entry, "--inputs", folder / f"{entry}.npz", "--threads", threads]

    def results(entry: str) -> list[Any]:
        ask(kiln, "run", *calls[entry], "-o", folder / "results.npz")
        return list(np.load(folder / "results.npz").values())

    def seconds(entry: str) -> float:
        return float(ask(kiln, "bench", *calls[entry], "--seconds", SECONDS_PER_ROUND)["min_seconds"])

    found = {}
    for plain, entry in re.findall(r"# beside (\w+)\nexport fn (\w+)", text):
        for ours, theirs in zip(results(entry), results(plain), strict=True):
            if not np.linalg.norm(ours - theirs) <= 2e-3 * np.linalg.norm(theirs):
                raise SystemExit(f"{model.name}: {entry} disagrees with {plain}")
        best = np.min([[seconds(entry), seconds(plain)] for _ in range(rounds)], axis=0)
        found[entry] = best[0] / best[1]
    return found


def main() -> None:
    parser = make_parser(__doc__, scalable=False)
    parser.add_argument("--rounds", type=count, default=5, metavar="N", help="(default: %(default)s)")
    options = parser.parse_args()
    print(table_row("model", "spelling", "time over the plain one's"))
    print("|---|---|---:|")
    with tempfile.TemporaryDirectory() as folder:
        for model in MODELS:
            found = ratios(options.kiln, model, Path(folder), options.threads, options.rounds)
            for entry, ratio in found.items():
                print(table_row(model.stem, entry, f"{ratio:.2f}"), flush=True)


if __name__ == "__main__":
    main()
