"""`Entry.bind`, the call that a PyTensor function makes."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest

import kiln

TEXT = """
dim N
state calls: i64
export fn pick(x: f64[2, 3], row: i32) -> (total: f64, picked: f64[3], positive: bool[3]) {
  update calls += 1
  return sum(x), x[row], x[row] > 0
}
export fn nothing() { update calls += 1 }
export fn any_size(x: f64[N]) -> (y: f64) { return sum(x) }
"""
X = np.arange(6.0).reshape(2, 3)
ROW = np.array(0, np.int32)


@pytest.fixture
def model() -> kiln.Model:
    return kiln.compile(TEXT)


def bind(entry: kiln.Entry, *values: object) -> Any:
    return entry.bind([[value] for value in values], lambda: "otherwise")


def test_each_call_reads_the_cells_and_gives_fresh_arrays(model: kiln.Model) -> None:
    cells: list[list[Any]] = [[X], [ROW]]
    call = model.pick.bind(cells, pytest.fail)
    first = call()
    cells[0][0] = -X
    second = call()
    assert type(first) is list
    assert all(type(result) is np.ndarray and result.flags.writeable for result in first)
    np.testing.assert_array_equal(first[0], np.array(15.0), strict=True)
    np.testing.assert_array_equal(first[2], np.array([False, True, True]), strict=True)
    np.testing.assert_array_equal([first[1], second[1]], [X[0], -X[0]])
    assert bind(model.nothing)() == []


@pytest.mark.parametrize("x", [np.asfortranarray(X), X.astype(">f8"), X.astype(np.int8), X.tolist()])
@pytest.mark.parametrize("row", [1, np.int16(1), np.array(1)])
def test_arguments_convert(model: kiln.Model, x: object, row: object) -> None:
    np.testing.assert_array_equal(bind(model.pick, x, row)()[1], X[1])


@pytest.mark.parametrize(
    ("x", "row"),
    [(X.T.copy(), ROW), (X.ravel(), ROW), (X, ROW[None]), (None, ROW), (X, 0.5), (X, 2), (np.ma.array(X), 0)],
)
def test_a_call_that_cannot_be_made_is_passed_on(model: kiln.Model, x: object, row: object) -> None:
    assert bind(model.pick, x, row)() == "otherwise"
    assert model.state["calls"] == 0


def test_more_arguments_than_the_stack_holds() -> None:
    names = [f"x{i}" for i in range(200)]
    arguments = ", ".join(f"{name}: f64" for name in names)
    model = kiln.compile(f"export fn add({arguments}) -> (y: f64) {{ return {' + '.join(names)} }}")
    assert bind(model.add, *map(np.array, np.arange(200.0)))() == [19900]


def test_threads_take_turns(model: kiln.Model) -> None:
    call = bind(model.pick, X, ROW)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: call(), range(2000)))
    assert model.state["calls"] == 2000


def test_what_cannot_be_bound_is_refused(model: kiln.Model) -> None:
    with pytest.raises(kiln.UsageError, match="has dims"):
        bind(model.any_size, X[0])
    with pytest.raises(kiln.UsageError, match="a list for each argument"):
        bind(model.pick, X)


def test_a_cycle_through_a_bound_call_is_collected(model: kiln.Model) -> None:
    def otherwise() -> None: ...

    call = model.nothing.bind([], otherwise)
    call.allow_gc = False
    vars(otherwise)["call"] = call
    alive = weakref.ref(otherwise)
    del call, otherwise
    gc.collect()
    assert alive() is None
