"""The package as a guest in a Python process."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import kiln

TEXT = """
dim N
const k = 1
state calls: i64
export fn total(x: f64[N]) -> (y) {
  update calls += 1
  return k * sum(x)
}
export fn spin(x: f64, dim T) -> (y) {
  for i in range(T) { x = sin(x) }
  return x
}
"""


def test_other_threads_run_during_a_call() -> None:
    model = kiln.compile(TEXT)
    seen = []
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The worker then keeps the GIL unless a call lets go of it.
    try:

        def work() -> None:
            for _ in range(1000):
                if seen:
                    return
                model.spin(1.0, 1_000_000)

        worker = threading.Thread(target=work)
        worker.start()
        seen.append(worker.is_alive())
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert seen == [True]


def test_threads_share_a_model_and_compile_side_by_side() -> None:
    shared = kiln.compile(TEXT)

    def work(k: int) -> float:
        assert all(shared.total(np.ones(size)) == size for size in range(300))
        return float(kiln.compile(TEXT, defines={"k": k % 2}).total([3]))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [0, 3, 0, 3]
    assert shared.state["calls"] == 1200


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_calls_and_compiles() -> None:
    model, ones = kiln.compile(TEXT, threads=4), np.ones(10**6)
    assert model.total(ones) == 10**6
    child = os.fork()
    if child == 0:
        try:
            signal.alarm(60)
            assert model.total(ones) == 10**6
            assert kiln.compile(TEXT, defines={"k": 7}).total([1]) == 7
            os._exit(0)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert model.total(ones) == 10**6


def test_a_process_that_cannot_fork_compiles(tmp_path: Path) -> None:
    script = Path(__file__).with_name("compile_without_fork.py")
    environment = os.environ | {"PATH": "", "KILN_CACHE_SIZE": "0"}
    assert subprocess.check_output([sys.executable, script], cwd=tmp_path, env=environment) == b"6.0\n"


def test_a_model_is_compiled_for_gpus(on_gpus: dict[str, str]) -> None:
    script = f"""
import kiln
model = kiln.compile({TEXT!r}, target="cuda", cuda_architectures=["compute_80"], tf32=True, synchronize=True)
print(model.total([1, 2]), model.state["calls"], model.memory("total", N=2)["devices"][0]["name"])
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | on_gpus) == b"3.0 1 cuda\n"
    )


def test_the_module_exports_only_its_entry_point() -> None:
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", kiln._native.__file__], text=True)
    assert symbols.split() == ["PyInit__native"]


def test_the_cache_is_where_xdg_says(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("KILN_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert [kiln.compile(TEXT).total([2]) for _ in range(2)] == [2, 2]
    assert len(list((tmp_path / "kiln").iterdir())) == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_while_another_thread_compiles_can_compile(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("KILN_CACHE_SIZE", "0")
    enough = threading.Event()

    def keep_compiling() -> None:
        while not enough.is_set():
            kiln.compile(TEXT)

    statuses = []
    with ThreadPoolExecutor(2) as pool:
        compilers = [pool.submit(keep_compiling) for _ in range(2)]
        for k in range(3):
            enough.wait(0.1)
            child = os.fork()
            if child == 0:
                try:
                    signal.alarm(60)
                    os._exit(int(kiln.compile(TEXT, defines={"k": k}).total([1]) != k))
                finally:
                    os._exit(2)
            statuses.append(os.waitpid(child, 0)[1])
        enough.set()
    assert statuses == [0, 0, 0]
    assert [compiler.result() for compiler in compilers] == [None, None]
