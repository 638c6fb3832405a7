"""Which GPUs a model is compiled for, and that ptxas accepts the result."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["KILN_BUILD_FOLDER"])
KILN = BUILD / "bin/kiln"
ASSEMBLE = REPOSITORY / "tools/gpu_check/assemble.py"


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    if "cuda" not in json.loads(subprocess.check_output([KILN, "doctor", "--json"]))["targets"]:
        pytest.skip("needs NVRTC")
    (tmp_path / "m.kiln").write_text("export fn f(x: f32[2]) -> (y) { return sum(x * x) }")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KILN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests/standin"))


def run(*words: object, **settings: int) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {f"KILN_STANDIN_{name}": str(value) for name, value in settings.items()}
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, env=environment, check=False)


def kiln(line: str, **settings: int) -> subprocess.CompletedProcess[str]:
    return run(KILN, *line.split(), "--target=cuda", **settings)


def test_a_run_is_compiled_for_the_gpu_that_is_there() -> None:
    # They share a cache, whose library for a newer GPU would not load. No NVRTC knows an sm_99.
    for capability in 99, 75:
        done = kiln("run m.kiln x=[3,4]", CAPABILITY=capability)
        assert "= 25" in done.stdout, done.stderr


def test_a_named_architecture_is_kept() -> None:
    done = kiln("run m.kiln x=[3,4] --cuda-arch compute_80", CAPABILITY=75)
    assert done.returncode == 4
    assert "built for compute_80" in done.stderr


def test_a_build_is_for_this_gpu_only_on_request() -> None:
    def targets(options: str) -> list[str]:
        return re.findall(r"// (sm_\d+) ", kiln(f"inspect m.kiln --emit ptx {options}", CAPABILITY=75).stdout)

    assert set(targets("")) == {"sm_80", "sm_90"}
    assert set(targets("--cuda-arch native,sm_86")) == {"sm_75", "sm_86"}


def test_a_missing_or_ancient_gpu_gets_advice() -> None:
    for done, advice in (
        (kiln("build m.kiln --cuda-arch native", DEVICES=0), "`native` needs a GPU"),
        (kiln("run m.kiln x=[3,4]", CAPABILITY=30), "the GPU is sm_30, and NVRTC"),
    ):
        assert done.returncode == 4
        assert advice in done.stderr


def test_ptxas_accepts_benchmark_models() -> None:
    models = "softmax_norm", "garch_grad"
    done = run(sys.executable, "-B", ASSEMBLE, *models, f"--kiln={KILN}", "--cuda-arch=sm_75,sm_90")
    assert done.returncode == 0, done.stdout
    for model in models:
        assert re.search(rf"^{model}( +[1-9]\d*/0){{2}}$", done.stdout, re.MULTILINE), done.stdout


def test_a_model_that_is_refused_does_not_stop_the_next() -> None:
    done = run(sys.executable, "-B", ASSEMBLE, "absent.kiln", "m.kiln", f"--kiln={KILN}", "--cuda-arch=sm_80")
    assert done.returncode == 1
    assert "ptxas accepts 1 of 2 models" in done.stdout
