"""Compiling and calling under a limit on memory, each time in a process of its own."""

import os
import subprocess
import sys

import pytest

PRELUDE = """
import contextlib, os, resource, threading
import numpy as np
import kiln

LOOP = '''dim T
export fn f(xs: f64[T], a: f64) -> (g) {
  y = 1.0
  for x in xs { y = a * y + x }
  return grad(y, a)
}'''

@contextlib.contextmanager
def room(mebibytes, limit="AS"):
    label = {"AS": "VmSize:", "DATA": "VmData:"}[limit]
    used = next(int(line.split()[1]) * 1024 for line in open("/proc/self/status") if line.startswith(label))
    resource.setrlimit(getattr(resource, "RLIMIT_" + limit), (used + int(mebibytes * 2**20), -1))
    try:
        yield
    finally:
        resource.setrlimit(getattr(resource, "RLIMIT_" + limit), (-1, -1))

def compiles(mebibytes, limit="AS"):
    try:
        with room(mebibytes, limit):
            assert kiln.compile(LOOP).f([1, 1], 3) == 7
    except MemoryError:
        assert kiln.compile(LOOP).f([1, 1], 3) == 7
        return False
    return True
"""


def output_of(program: str) -> str:
    environment = os.environ | {"KILN_CACHE_SIZE": "0", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.check_output([sys.executable, "-c", PRELUDE + program], env=environment, text=True)


@pytest.mark.parametrize(
    ("room", "limit"),
    [*((room, "AS") for room in (0, 2, 9.5, 12, 20, 28, 33, 64, 136, 270, 520)), (12, "DATA"), (64, "DATA")],
)
def test_compiling_works_or_raises_and_the_next_try_works(room: float, limit: str) -> None:
    said = output_of(f"print(compiles({room}, {limit!r}))")
    assert said == "True\n" or (said == "False\n" and room < 64)


def test_threads_that_compile_at_once_share_the_room() -> None:
    program = """
start, results = threading.Barrier(5), []
def work():
    start.wait()
    results.append(kiln.compile(LOOP).f([1, 1], 3))
threads = [threading.Thread(target=work) for _ in range(4)]
for thread in threads: thread.start()
with room(64):
    start.wait()
    for thread in threads: thread.join()
print(sum(results))
"""
    assert output_of(program) == "28.0\n"


def test_a_model_at_the_limit_of_nesting_compiles_in_little_room() -> None:
    program = """
calls = "fn g0(x) { return x }\\n" + "".join(f"fn g{i + 1}(x) {{ return g{i}(x) }}\\n" for i in range(480))
with room(64):
    print(kiln.compile(calls + "export fn f(x: f64) -> (y) { return g480(x) }").f(2))
"""
    assert output_of(program) == "2.0\n"
