"""Packs a few cases of the GPU check, and runs it as someone with a GPU would, but on the stand-in."""

import json
import lzma
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
TOOL = REPOSITORY / "tools/gpu_check"
BUILD = Path(os.environ["KILN_BUILD_FOLDER"])
KILN = BUILD / "bin/kiln"
# One for each kind of trial.
CASES = [
    "device_arguments",
    "two_devices",
    "training_uploads",
    "two_networks",
    "external_weights",
    "out_of_memory",
    "budget_columns",
    "elementwise",
]


@dataclass
class Checked:
    status: int
    output: str
    report: str

    def row(self, section: str, case: str) -> list[str]:
        (line,) = re.findall(
            rf"^\| {case} \|(.*)\|$", self.report.split(f"## {section}")[1].split("## ")[0], re.MULTILINE
        )
        return [cell.strip() for cell in line.split(" | ")]

    def verdicts(self, *cases: str) -> list[str]:
        return [self.row("Cases", case)[0] for case in cases]


def run(*words: object, **environment: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-B", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)


def check(folder: Path, words: str = "", **environment: str) -> Checked:
    libraries = str(BUILD / "tests/standin")
    done = run(folder / "check.py", "--seconds=0", *words.split(), LD_LIBRARY_PATH=libraries, **environment)
    report = "".join(file.read_text() for file in folder.glob("report-*.md"))
    return Checked(done.returncode, done.stdout + done.stderr, report)


def prepend(file: Path, code: str) -> None:
    file.write_text(f"{code}\n{file.read_text()}")


def pack(folder: Path, *cases: str) -> Path:
    if "cuda" not in json.loads(subprocess.check_output([KILN, "doctor", "--json"]))["targets"]:
        pytest.skip("needs NVRTC")
    options = f"--kiln={KILN}", "--cuda-arch=compute_80", "--scale=0.01", "--cases", *cases
    done = run(TOOL / "pack.py", folder, *options)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def original(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return pack(tmp_path_factory.mktemp("gpu_check") / "packed", *CASES)


@pytest.fixture
def packed(original: Path, tmp_path: Path) -> Path:
    return Path(shutil.copytree(original, tmp_path / "a copy"))


def test_right_answers_pass_and_are_reported(packed: Path) -> None:
    done = check(packed, "--seconds=0.001", KILN_STANDIN_GLOBAL_RACES="0")
    assert done.status == 0, done.output
    assert f"{len(CASES)} of {len(CASES)} cases passed." in done.report
    assert "| cuda:1 | Kiln stand-in 1 (sm_90, 4 GiB) |" in done.report
    assert re.search(r"^\| cublas \| 13\.\d+\.\d+ \|$", done.report, re.MULTILINE)
    assert "on two GPUs, two networks take" in done.row("Cases", "two_networks")[-1]
    assert all(float(time) > 0 for time in done.row("Times", "elementwise")[:2])


def test_every_model_compiles() -> None:
    for model in (TOOL / "models").glob("*.kiln"):
        if "export fn" in model.read_text():
            subprocess.run([KILN, "check", model], check=True)


@pytest.mark.parametrize("part", ["out", "sums(out)"])
def test_a_wrong_answer_fails(packed: Path, part: str) -> None:
    file = packed / "cases/elementwise/arrays.npz"
    arrays = dict(np.load(file))
    arrays[f"answers0:{part}"][1000] += 1
    np.savez(file, **arrays)
    done = check(packed, "--cases elementwise budget_columns")
    assert done.status == 1
    assert f"call 1, of `chain`, on the device: `{part}` differs" in done.report
    assert done.verdicts("elementwise", "budget_columns") == ["FAILED", "ok"]


def test_a_call_that_does_not_wait_for_the_stream_fails(packed: Path) -> None:
    done = check(packed, "--cases device_arguments budget_columns", KILN_STANDIN_DROP_WAITS="1")
    assert "in the trial `behind_a_stream`" in done.report
    assert done.verdicts("device_arguments", "budget_columns") == ["FAILED", "ok"]


def test_a_fault_is_traced_to_its_kernel(packed: Path) -> None:
    failing = {"KILN_STANDIN_FAIL_FUNCTION": "cuLaunchKernel", "KILN_STANDIN_FAIL_CALL": "1"}
    done = check(packed, "--cases elementwise", **failing)
    assert re.search(r"Again, waiting for each kernel:\n.*\n *elementwise.kiln:\d+", done.report), done.report


def test_a_crash_fails_only_its_own_case(packed: Path) -> None:
    prepend(
        packed / "run_case.py", "import os, sys\nif 'elementwise' in sys.argv[1]: print('a | b'), os.abort()"
    )
    done = check(packed, "--cases elementwise budget_columns", PYTHONUNBUFFERED="1")
    assert "it crashed (Aborted)\n    a | b" in done.report
    assert done.verdicts("elementwise", "budget_columns") == ["FAILED", "ok"]


def test_a_case_that_hangs_is_stopped_and_the_next_is_run(packed: Path) -> None:
    prepend(packed / "run_case.py", "import signal; signal.pause()")
    done = check(packed, "--timeout=0.1")
    assert done.status == 1
    assert done.report.count("it had not finished after 0.1 s") == len(CASES)


def test_cases_that_hang_share_the_time_that_there_is(packed: Path) -> None:
    prepend(packed / "run_case.py", "import signal; signal.pause()")
    (packed / "survey.py").write_text("print('{}')")
    done = check(packed, "--minutes=0.04")
    assert done.status == 1
    assert 0 < sum(map(float, re.findall(r"had not finished after (\S+) s", done.report))) <= 0.04 * 60


def test_a_command_that_cannot_start_is_skipped_and_says_why(packed: Path) -> None:
    script = b"#!/bin/sh\necho 'no libLLVM' >&2; exit 127"
    (packed / "cases/training_uploads/files/bin/kiln.xz").write_bytes(lzma.compress(script))
    done = check(packed, "--cases training_uploads")
    assert "0 of 1 cases passed, 1 skipped." in done.report
    assert "no libLLVM" in done.row("Cases", "training_uploads")[-1]


def test_a_peer_is_timed_only_if_it_is_right(packed: Path) -> None:
    """Each peer is NumPy in disguise, and the second is wrong."""
    for peer, factor in ("jax", 1), ("torch", 2):
        (packed / f"{peer}-1.2.dist-info").mkdir()
        (packed / f"{peer}-1.2.dist-info/METADATA").write_text(f"Name: {peer}\nVersion: 1.2\n")
        (packed / f"{peer}_gpu_peer.py").write_text(
            "import numpy as np, peer_process\n"
            f"chain = lambda x, y: {factor} * (np.tanh(x / 2 + y) * np.exp(-x * x / 2) + y / 10)\n"
            "peer_process.serve(lambda _, __, inputs, ___: lambda: ([chain(**inputs)], {}))"
        )
    done = check(packed, "--cases elementwise --seconds=0.001")
    assert done.status == 0
    assert "| JAX | 1.2 |" in done.report
    _, kiln, jax, torch, ratio = done.row("Times", "elementwise")
    assert (torch, float(ratio)) == ("-", pytest.approx(float(jax) / float(kiln), abs=0.02))
    assert "no time for torch-compile: `out` differs" in done.report


def test_the_packed_package_takes_a_frameworks_arrays(tmp_path: Path) -> None:
    folder = pack(tmp_path / "packed", "dlpack")
    (folder / "torch.py").write_text("raise ImportError('it is absent')")
    (folder / "jax.py").write_text(
        "from types import SimpleNamespace\n"
        "from test_dlpack import Produced as device_put\n"
        "default_backend = lambda: 'gpu'\n"
        "numpy = SimpleNamespace(__name__='jax', roll=lambda x, *_: x, from_dlpack=lambda x: x)"
    )
    done = check(folder, PYTHONPATH=str(Path(__file__).parent))
    verdict, error, *_, note = done.row("Cases", "dlpack")
    assert (verdict, note) == ("ok", "cannot import torch: it is absent"), done.output
    assert float(error) < 1e-5


def test_a_sanitizers_finding_fails_the_case(packed: Path) -> None:
    tool = packed / "compute-sanitizer"
    tool.write_text('#!/bin/sh\necho "========= found by $2"; shift 4; "$@"; exit 1')
    tool.chmod(0o700)
    done = check(packed, "--cases elementwise --sanitizer racecheck", PATH=f"{packed}:{os.environ['PATH']}")
    assert done.verdicts("elementwise") == ["FAILED"]
    assert "found by racecheck" in done.report


def test_rounding_error_is_not_an_answer(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.syspath_prepend(TOOL)
    packing = import_module("pack")
    case = packing.all_cases(0.01)["test_draws"]
    answers = packing.record_answers(case, packing.build(KILN, case, tmp_path / "cpu")).arrays
    (drift,) = (answers[key] for key in answers if key.endswith(":drift"))
    assert drift.tolist() == [0, 0, 0]


def test_without_a_gpu_nothing_passes(packed: Path) -> None:
    done = check(packed, KILN_STANDIN_DEVICES="0")
    assert done.status == 4
    assert "no GPU was found" in done.output
