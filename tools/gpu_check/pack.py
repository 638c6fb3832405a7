#!/usr/bin/env python3
"""Builds libraries for CUDA, and packs them with their CPU answers into a folder to take to a GPU."""

import lzma
import shutil
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "benchmark"))

from built_model import BuiltModel
from cases import Case, all_cases
from options import REPOSITORY, executable, factor
from packed_case import LIBRARY, PackedCase

RUNNER_FILES = {
    "gpu_check": [
        "check.py",
        "built_model.py",
        "isolation.py",
        "jax_gpu_peer.py",
        "packed_case.py",
        "peer_times.py",
        "torch_gpu_peer.py",
    ],
    "benchmark": ["contenders.py", "jax_peer.py", "measurement.py", "peer_process.py", "torch_peer.py"],
}


def parse_options() -> Namespace:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder that does not exist yet")
    parser.add_argument("--kiln", type=executable, default=str(REPOSITORY / "build/bin/kiln"), metavar="PATH")
    parser.add_argument("--cuda-arch", metavar="LIST", help="as for `kiln build`")
    parser.add_argument(
        "--target", choices=["cuda", "cpu"], default="cuda", help="cpu tries the check itself"
    )
    parser.add_argument("--scale", type=factor, default=1.0, help="multiplies the number of rows or steps")
    parser.add_argument(
        "--cases", nargs="+", metavar="NAME", help="default: the tests, the samples and some workloads"
    )
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists already")
    cases = all_cases(options.scale)
    if unknown := set(options.cases or ()) - cases.keys():
        parser.error(f"unknown case {min(unknown)}: choose from {', '.join(cases)}")
    names = options.cases or [name for name, case in cases.items() if case.is_usual]
    options.cases = [case for name, case in cases.items() if name in names]
    return options


def build(kiln: str, case: Case, folder: Path, *options: str) -> Path:
    library = folder / f"lib{case.name}.so"
    # From the repository's root, so that the library's messages name no folder of this machine.
    source = case.source.resolve().relative_to(REPOSITORY)
    words = [Path(kiln).resolve(), "build", source, "-o", library.resolve(), *case.build_options, *options]
    if subprocess.run(
        list(map(str, words)), cwd=REPOSITORY, stdout=subprocess.DEVNULL, check=False
    ).returncode:
        sys.exit(f"{source} could not be built; nothing was packed")
    (folder / f"{case.name}.h").unlink()
    return library


def pack_case(case: Case, folder: Path, options: Namespace) -> None:
    folder.mkdir(parents=True)
    architectures = ["--cuda-arch", options.cuda_arch] if options.cuda_arch else []
    library = build(
        options.kiln,
        case,
        folder,
        *(["--target", "cuda", *architectures] if options.target == "cuda" else []),
    )
    (folder / LIBRARY).write_bytes(lzma.compress(library.read_bytes(), preset=2))
    library.unlink()
    packed = PackedCase(case.name, options.target, case.is_timed)
    packed.set_weights(case.weights)
    for entry, values in case.calls:
        packed.add_step(entry, values)
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(BuiltModel(build(options.kiln, case, Path(scratch)))) as model,
    ):
        packed.record(model)
    for step, name in case.zeros:
        packed.expect_zeros(step, name)
    if case.is_timed and (failed := next((step for step in packed.steps if step.failure), None)):
        sys.exit(f"{case.name}: `{failed.entry}` fails on the CPU, with {failed.failure}; nothing was packed")
    packed.save(folder)


def main() -> None:
    options = parse_options()
    options.folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.folder.parent) as scratch:
        folder = Path(scratch, "unfinished")
        for case in options.cases:
            print(f"packing {case.name}", file=sys.stderr)
            pack_case(case, folder / "cases" / case.name, options)
        for tool, names in RUNNER_FILES.items():
            for name in names:
                shutil.copy(REPOSITORY / "tools" / tool / name, folder)
        shutil.copytree(
            REPOSITORY / "tools/benchmark/workloads",
            folder / "workloads",
            ignore=shutil.ignore_patterns("__pycache__"),
        )
        folder.rename(options.folder)
    size = sum(file.stat().st_size for file in options.folder.rglob("*") if file.is_file())
    print(
        f"Packed {len(options.cases)} cases in {size / 1e6:.1f} MB. Copy {options.folder} and run its check.py."
    )


if __name__ == "__main__":
    main()
