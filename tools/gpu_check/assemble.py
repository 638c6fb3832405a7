#!/usr/bin/env python3
"""Has ptxas, inside NVRTC, assemble the benchmark's models for each supported architecture. Needs no GPU.

For each it prints the most registers and the most spilled bytes of any kernel, as REGISTERS/SPILLS.
"""

import re
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "benchmark"))

from options import REPOSITORY, executable

SUPPORTED = "sm_75,sm_80,sm_86,sm_89,sm_90,sm_100,sm_120"
MODELS = {path.stem: path for path in sorted((REPOSITORY / "tools/benchmark/models").glob("*.kiln"))}


def summarize(listing: str, architecture: str) -> str:
    """From the table that heads `kiln inspect --emit ptx`. A model that only calls cuBLAS has no kernel."""
    kernels = re.findall(rf"^// {architecture} +(\d+) +\d+ +\d+ +(\d+) ", listing, re.MULTILINE)
    return "/".join(max(column, key=int) for column in zip(*kernels, strict=True)) or "-"


def print_row(name: str, cells: list[str]) -> None:
    print(f"{name:<26}" + "".join(f"{cell:>11}" for cell in cells), flush=True)


def assemble(kiln: str, model: Path, architectures: list[str]) -> bool:
    words = [kiln, "inspect", str(model), "--emit=ptx", "--cuda-arch=" + ",".join(architectures)]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        print_row(model.stem, [summarize(done.stdout, architecture) for architecture in architectures])
    else:
        print_row(model.stem, ["FAILED"])
        print(done.stderr.rstrip() or f"kiln ended with status {done.returncode}", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="a name or a path (default: all names)")
    parser.add_argument("--cuda-arch", default=SUPPORTED, metavar="LIST", help="default: %(default)s")
    parser.add_argument("--kiln", type=executable, default=str(REPOSITORY / "build/bin/kiln"), metavar="PATH")
    options = parser.parse_args()
    architectures = options.cuda_arch.split(",")
    if not all(re.fullmatch(r"sm_\d+", architecture) for architecture in architectures):
        parser.error("only architectures such as sm_80 are assembled")

    models = [MODELS.get(name, Path(name)) for name in options.models or MODELS]
    print_row("model", architectures)
    accepted = sum(assemble(options.kiln, model, architectures) for model in models)
    print(f"ptxas accepts {accepted} of {len(models)} models.")
    return 0 if accepted == len(models) else 1


if __name__ == "__main__":
    sys.exit(main())
