#!/usr/bin/env python3
"""Builds libraries for CUDA, and packs them with their CPU answers into a folder to take to a GPU."""

import json
import shutil
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "benchmark"))

from built_model import BuiltModel
from case import Case
from cases import all_cases
from options import REPOSITORY, executable, factor
from packed_case import PackedCase, pack_file

PACKING_ONLY = {"assemble.py", "case.py", "cases.py", "gpu_cases.py", "onnx_models.py", "pack.py"}
BENCHMARK_FILES = "contenders.py", "jax_peer.py", "measurement.py", "peer_process.py", "torch_peer.py"


def parse_options() -> Namespace:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder that does not exist yet")
    parser.add_argument("--kiln", type=executable, default=str(REPOSITORY / "build/bin/kiln"), metavar="PATH")
    parser.add_argument("--cuda-arch", metavar="LIST", help="as for `kiln build`")
    parser.add_argument("--scale", type=factor, default=1.0, help="multiplies the sizes of the calls")
    parser.add_argument(
        "--cases", nargs="+", metavar="NAME", help="default: all but the slowest to build, and most workloads"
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
    """From the model's own folder, so that the library's messages name no folder of this machine."""
    folder.mkdir()
    source = case.source if isinstance(case.source, Path) else folder.parent / f"{case.name}.onnx"
    if isinstance(case.source, bytes):
        source.write_bytes(case.source)
    library = folder / f"lib{case.name}.so"
    words = [Path(kiln).resolve(), "build", source.name, "-o", library, *case.build_options, *options]
    done = subprocess.run(list(map(str, words)), cwd=source.parent, stdout=subprocess.DEVNULL, check=False)
    if done.returncode != 0:
        sys.exit(f"{case.name} could not be built; nothing was packed")
    (folder / f"{case.name}.h").unlink()
    return library


def record_answers(case: Case, library: Path) -> PackedCase:
    packed = PackedCase(case.name, list(case.trials), case.tolerance)
    packed.set_weights(case.weights)
    for entry, values in case.calls:
        packed.add_step(entry, values)
    with closing(BuiltModel(library)) as model:
        packed.record(model)
    for index, name in case.zeros:
        packed.expect_zeros(index, name)
    for step in packed.steps:
        if step.failure and not case.has_failures:
            sys.exit(f"{case.name}: `{step.entry}` fails on the CPU, with {step.failure}; nothing was packed")
    return packed


def parts_of_kiln(kiln: Path, case: Case) -> dict[str, Path]:
    """What kiln_trials.py needs, by its place in the case. A build has the package beside the command."""
    if "kiln_train" in case.trials:
        return {"bin/kiln": kiln}
    package = kiln.parents[1] / "python/kiln"
    files = [*package.glob("*.py"), *package.glob("*.so")] if "from_torch" in case.trials else []
    return {f"python/kiln/{file.name}": file for file in files}


def pack_case(case: Case, folder: Path, options: Namespace) -> None:
    for_gpus = ["--target=cuda", *case.gpu_options]
    for_gpus += [f"--cuda-arch={options.cuda_arch}"] if options.cuda_arch else []
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        scratch = Path(name).resolve()
        built = build(options.kiln, case, scratch / "cuda", *for_gpus).parent
        files = {file.name: file for file in built.iterdir()} | parts_of_kiln(
            Path(options.kiln).resolve(), case
        )
        for place, file in files.items():
            pack_file(file, folder, place)
        record_answers(case, build(options.kiln, case, scratch / "cpu")).save(folder)


def pack_runner(folder: Path, options: Namespace) -> None:
    own = [file for file in Path(__file__).parent.glob("*.py") if file.name not in PACKING_ONLY]
    benchmark = REPOSITORY / "tools/benchmark"
    for file in *own, *(benchmark / name for name in BENCHMARK_FILES):
        shutil.copy(file, folder)
    shutil.copytree(
        benchmark / "workloads", folder / "workloads", ignore=shutil.ignore_patterns("__pycache__")
    )
    doctor = json.loads(subprocess.check_output([options.kiln, "doctor", "--json"]))
    facts = {
        "Kiln": f"{doctor['kiln']}, with NVRTC {doctor['nvrtc']['version']}",
        "built for": options.cuda_arch or "the default architectures",
        "scale": f"{options.scale:g}",
    }
    names = [case.name for case in options.cases]
    (folder / "contents.json").write_text(json.dumps({"facts": facts, "cases": names}, indent=1))


def main() -> None:
    options = parse_options()
    options.folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.folder.parent) as scratch:
        folder = Path(scratch, "unfinished")
        (folder / "cases").mkdir(parents=True)
        for case in options.cases:
            print(f"packing {case.name}", file=sys.stderr)
            pack_case(case, folder / "cases" / case.name, options)
        pack_runner(folder, options)
        folder.rename(options.folder)
    size = sum(file.stat().st_size for file in options.folder.rglob("*") if file.is_file())
    print(f"Packed {len(options.cases)} cases in {size / 1e6:.1f} MB. Copy the folder and run its check.py.")


if __name__ == "__main__":
    main()
