"""Packs a few cases of the GPU check, and runs it as someone with a GPU would, but on the stand-in."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["KILN_BUILD_FOLDER"])
KILN = BUILD / "bin/kiln"


def run(*words: object, **environment: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-B", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)


def check(folder: Path, *words: str, **environment: str) -> subprocess.CompletedProcess[str]:
    return run(
        folder / "check.py",
        "--seconds=0",
        *words,
        LD_LIBRARY_PATH=str(BUILD / "tests/standin"),
        **environment,
    )


@pytest.fixture(scope="module")
def packed(tmp_path_factory: pytest.TempPathFactory) -> Path:
    if "cuda" not in json.loads(subprocess.check_output([KILN, "doctor", "--json"]))["targets"]:
        pytest.skip("needs NVRTC")
    folder = tmp_path_factory.mktemp("gpu_check") / "packed"
    options = [
        f"--kiln={KILN}",
        "--cuda-arch=compute_80",
        "--scale=0.02",
        "--cases",
        "elementwise",
        "two_devices",
    ]
    done = run(REPOSITORY / "tools/gpu_check/pack.py", folder, *options)
    assert done.returncode == 0, done.stderr
    return folder


def test_right_answers_pass_and_are_timed(packed: Path) -> None:
    done = check(packed)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "On Kiln stand-in 0, Kiln stand-in 1." in done.stdout
    assert "2 of 2 cases" in done.stdout
    row = check(packed, "--seconds=0.001", "--cases", "two_devices").stdout.splitlines()[2].split()
    assert row[:2] == ["two_devices", "ok"]
    assert float(row[3]) > 0


def test_a_wrong_answer_fails(packed: Path, tmp_path: Path) -> None:
    folder = shutil.copytree(packed, tmp_path / "changed")
    file = folder / "cases/elementwise/arrays.npz"
    arrays = dict(np.load(file))
    arrays["answers0:out"][1000] += 1
    np.savez(file, **arrays)
    done = check(folder)
    assert done.returncode == 1
    assert "call 1, of `chain`: `out` differs" in done.stdout
    assert "1 of 2 cases" in done.stdout


def test_a_fault_fails_only_its_own_case(packed: Path) -> None:
    done = check(packed, "--cases", "two_devices", "elementwise", KILN_STANDIN_DROP_WAITS="1")
    assert done.returncode == 1
    assert "1 of 2 cases" in done.stdout


def test_a_case_that_takes_too_long_fails_and_the_next_is_run(packed: Path) -> None:
    done = check(packed, "--seconds=60", "--timeout=0.1")
    assert done.returncode == 1
    assert done.stdout.count("it had not finished after 0.1 s") == 2


def test_rounding_error_is_not_an_answer(tmp_path: Path) -> None:
    folder = tmp_path / "packed"
    options = [f"--kiln={KILN}", "--target=cpu", "--scale=0.02", "--cases=test_draws"]
    assert run(REPOSITORY / "tools/gpu_check/pack.py", folder, *options).returncode == 0
    answers = np.load(folder / "cases/test_draws/arrays.npz")
    (drift,) = (answers[key] for key in answers if key.endswith(":drift"))
    assert drift.tolist() == [0, 0, 0]
    assert check(folder).returncode == 0


def test_without_a_gpu_nothing_passes(packed: Path) -> None:
    done = check(packed, KILN_STANDIN_DEVICES="0")
    assert done.returncode == 4
    assert "no GPU was found" in done.stderr
