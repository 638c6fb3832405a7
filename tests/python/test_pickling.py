"""Copies of a model, in this process and in others."""

import copy
import multiprocessing
import pickle
import subprocess
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import kiln

TEXT = """
dim N
const H = 2
param w: f32[H] = normal()
state calls: i64
export fn draw() -> (y) {
  update calls += 1
  return w + random_normal([H])
}
export fn ordered(x: f64[N]) -> (y) { return sum(sort(x) * x) }
"""


def draw_once(model: kiln.Model) -> tuple[np.ndarray, int]:
    return model.draw(), model.state["calls"]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_goes_on_from_the_same_state_alone(duplicate: Callable[[kiln.Model], kiln.Model]) -> None:
    model = kiln.compile(TEXT, defines={"H": 3}, seed=5)
    model.state["w"] = [10, 20, 30]
    model.draw()
    twin = duplicate(duplicate(model))
    drawn = twin.draw()
    assert (model.state["calls"], twin.state["calls"]) == (1, 2)
    np.testing.assert_array_equal(drawn, model.draw())


def test_a_copy_has_the_same_options() -> None:
    model = kiln.compile(TEXT, memory_budget=4096, threads=1)
    twin = copy.deepcopy(model)
    assert twin.memory("ordered", N=8) == model.memory("ordered", N=8)
    with pytest.raises(kiln.OutOfMemoryError):
        twin.ordered(np.ones(100_000))


@pytest.mark.parametrize("is_loaded", [False, True])
def test_another_process_needs_none_of_the_files(is_loaded: bool, tmp_path: Path, build_folder: Path) -> None:
    source, library = tmp_path / "m.kiln", tmp_path / "libm.so"
    source.write_text(TEXT)
    subprocess.check_call([build_folder / "bin/kiln", "build", source, "-o", library])
    model = kiln.load(library) if is_loaded else kiln.compile(source)
    model.draw()
    source.write_text("no longer a model")
    library.unlink()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        drawn, calls = pool.submit(draw_once, model).result()
    assert calls == 2
    np.testing.assert_array_equal(drawn, model.draw())
