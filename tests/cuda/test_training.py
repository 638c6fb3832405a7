"""`kiln train` uploads its batches from pinned memory, one ahead, and gives what a CPU gives."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
import pytest

BUILD = Path(os.environ["KILN_BUILD_FOLDER"])
KILN = BUILD / "bin/kiln"

# Its sums are of integers, so they are exact, and `digest` depends on their order.
MODEL = """dim B, N
state digest: i64
export fn score(x: i64[B, N], w: i64[N]) -> (total: i64) { return sum(x * w) + digest }
export fn train(x: i64[B, N], w: i64[N], by: i64 = 3) -> (total: i64, doubled) {
  update digest = (by * digest + sum(x * w)) % 1000003
  return digest, 2 * x
}
"""
WIDTH = 500
ROW_BYTES = 8 * WIDTH
BATCHES = ("x=x.npy", "w=w.npy", "--batch", "B=3", "--shuffle")
VALIDATION = ("--validate", "score", "--validate-on", "x=columns.npy", "--validate-on", "w=w.npy")


def start(folder: Path, target: str, *words: str, **settings: object) -> subprocess.Popen[str]:
    """Trains with a library in the folder. `settings` are the stand-in's."""
    environment = {f"KILN_STANDIN_{name.upper()}": str(value) for name, value in settings.items()}
    environment["LD_LIBRARY_PATH"] = str(BUILD / "tests/standin")
    command = [str(KILN), "train", f"lib{target}.so", "train", "--json", *words]
    return subprocess.Popen(
        command, cwd=folder, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )


def train(folder: Path, target: str, *words: str, **settings: object) -> tuple[Any, str]:
    """Gives the report and the log of metrics."""
    log = folder / f"{target}.csv"
    if "--resume" not in words:
        log.unlink(missing_ok=True)
    process = start(folder, target, f"--log={log}", *words, **settings)
    report = process.communicate()[0]
    assert process.returncode == 0
    return json.loads(report), log.read_text()


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    if "cuda" not in json.loads(subprocess.check_output([KILN, "doctor", "--json"]))["targets"]:
        pytest.skip("needs NVRTC")
    folder = tmp_path_factory.mktemp("training")
    (folder / "model.kiln").write_text(MODEL)
    for target, options in (("cpu", []), ("cuda", ["--target=cuda", "--cuda-arch=compute_80"])):
        subprocess.run(
            [KILN, "build", "model.kiln", "-o", f"lib{target}.so", *options], cwd=folder, check=True
        )
    x = np.random.default_rng(0).integers(100, size=(7, WIDTH))
    np.save(folder / "x.npy", x)
    np.save(folder / "columns.npy", np.asfortranarray(x))
    np.save(folder / "w.npy", np.arange(WIDTH))
    for name, rows in (("even", (4, 4, 3, 4, 4)), ("mixed", (4, 4, 70, 3, 4, 4))):
        (folder / name).mkdir()
        for number, count in enumerate(rows):
            np.savez(folder / name / f"{number}.npz", x=np.resize(x, (count, WIDTH)))
    return folder


@pytest.mark.parametrize(
    ("words", "rows"),
    [
        pytest.param(BATCHES + VALIDATION, 2 * 7 + 1 + 2 * (7 + 1), id="batches"),
        pytest.param(("even", "w=w.npy"), 2 * (19 + 5), id="folder"),
        pytest.param(("x=x.npy", "w=w.npy"), 7 + 1, id="whole"),
    ],
)
def test_each_batch_is_copied_once_from_pinned_memory(
    folder: Path, tmp_path: Path, words: tuple[str, ...], rows: int
) -> None:
    log = tmp_path / "log.jsonl"
    assert (
        train(folder, "cuda", "--epochs=2", *words, log=log)[1]
        == train(folder, "cpu", "--epochs=2", *words)[1]
    )
    requests = map(json.loads, log.read_text().splitlines())
    uploads = [each for each in requests if each.get("copy") == "to_device" and each["bytes"] >= ROW_BYTES]
    assert not any(each["pageable"] for each in uploads)
    assert sum(each["bytes"] for each in uploads) == rows * ROW_BYTES


def test_the_batch_ahead_never_crowds_one_out(folder: Path) -> None:
    """The GPU holds the arguments and results of one example, and no more."""
    report, log = train(
        folder, "cuda", "mixed", "w=w.npy", "--epochs=3", "--skip-oversize", memory_bytes=10 * ROW_BYTES
    )
    assert report["skipped_examples"] == ["mixed/2.npz"]
    assert log == train(folder, "cpu", "even", "w=w.npy", "--epochs=3")[1]


def test_memory_that_cannot_be_pinned_is_no_obstacle(folder: Path) -> None:
    found = train(
        folder, "cuda", *BATCHES, "--epochs=1", fail_function="cuMemHostAlloc", fail_call=2, fail_status=2
    )
    assert found[1] == train(folder, "cpu", *BATCHES, "--epochs=1")[1]


def test_a_run_that_is_interrupted_and_resumed_ends_as_one_that_was_not(folder: Path) -> None:
    resumable = (*BATCHES, *VALIDATION, "--save-weights=save.safetensors", "--resume")
    log = folder / "cuda.csv"
    log.unlink(missing_ok=True)
    process = start(folder, "cuda", f"--log={log}", *resumable, "--epochs=1e9")
    while process.poll() is None and not (log.exists() and log.read_text().count("\n") > 4):
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 130
    epochs = f"--epochs={log.read_text().count(os.linesep) // 4 + 2}"
    assert (
        train(folder, "cuda", *resumable, epochs)[1] == train(folder, "cpu", *BATCHES, *VALIDATION, epochs)[1]
    )
