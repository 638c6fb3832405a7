"""Arguments, results and failures of calls."""

import array
import gc
import pickle
import resource
from typing import Any

import numpy as np
import pytest

import kiln

TEXT = """
dim N
state calls: i64
export fn double(x: f32[N, 2], shift: f32 = 0) -> (y) { return 2 * x + shift }
export fn total(x: f64[N]) -> (y) { return sum(x) }
export fn kinds(a: bool, b: u8, c: i32, d: i64) -> (flag, byte, word, class) { return not a, b, c, d }
export fn ramp(first: i64, dim T, lambda: i64, self: i64 = 0) -> (y) { return first + lambda * arange(T) + self }
export fn tick() { update calls += 1 }
export fn pick(x: f64[N], i: i64) -> (y) {
  update calls += 1
  assert i != 1, "one is not allowed"
  return x[i]
}
export fn window(x: f64[N], i: i64) -> (y) { return dynamic_slice(x, i, 2) }
export fn head(x: f64[N]) -> (y) { return x[:3] }
export fn cube(dim T) -> (y) {
  update calls += 1
  a = random_uniform([T, T])
  return sum((a @ a) @ a)
}
"""

X = np.arange(6, dtype=np.float32).reshape(3, 2)


@pytest.fixture
def model() -> kiln.Model:
    return kiln.compile(TEXT, memory_budget="1MiB")


class OnlyDLPack:
    def __init__(self, elements: Any) -> None:
        self.__dlpack_device__ = elements.__dlpack_device__
        self._elements = elements

    def __dlpack__(self, **options: Any) -> Any:
        return self._elements.__dlpack__(**options)


def read_only(elements: Any) -> Any:
    return np.frombuffer(elements.tobytes(), elements.dtype).reshape(elements.shape)


@pytest.mark.parametrize(
    "x",
    [
        X,
        X.tolist(),
        read_only(X),
        np.asfortranarray(X),
        X[::-1].copy()[::-1],
        np.frombuffer(b"." + X.tobytes(), np.float32, offset=1).reshape(3, 2),
        memoryview(X),
        OnlyDLPack(X),
        OnlyDLPack(np.asfortranarray(X)),
        *(X.astype(dtype) for dtype in (">f4", "f2", "f8", "g", "i1", "u2", "u8")),
    ],
)
def test_any_layout_and_exact_dtype_is_read(model: kiln.Model, x: Any) -> None:
    np.testing.assert_array_equal(model.double(x), 2 * X, strict=True)


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDLPack, memoryview])
def test_dense_arguments_are_not_copied(model: kiln.Model, wrap: Any) -> None:
    untouched = np.zeros(1 << 25)  # Reading it takes no memory. A copy would.
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert model.total(wrap(untouched)) == 0
    assert (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 < untouched.nbytes / 4


def test_arguments_go_by_position_or_name(model: kiln.Model) -> None:
    assert model.double(shift=1, x=X)[2, 1] == 11
    assert model.ramp(1, 3, 10).tolist() == [1, 11, 21]
    assert model.ramp(np.int8(1), lambda_=10.0, T=np.int64(2), self=100).tolist() == [101, 111]
    assert model.ramp(1, 2, **{"lambda": True}).tolist() == [1, 2]
    assert model.total(array.array("d", [1, 2]), N=2) == 3
    assert model.double(np.zeros((0, 2))).shape == (0, 2)


def test_results_are_none_bare_or_a_named_tuple(model: kiln.Model) -> None:
    assert model.tick() is None
    assert type(model.total([])) is np.float64
    results = model.kinds(False, 255, -(2**31), 2**63 - 1)
    assert results == (True, 255, -(2**31), 2**63 - 1)
    assert [each.dtype for each in results] == [np.bool_, np.uint8, np.int32, np.int64]
    assert pickle.loads(pickle.dumps(results)).class_ == results.class_


def test_narrow_dtypes_keep_their_type_but_bf16_comes_as_float32() -> None:
    model = kiln.compile("""
        state last: bf16[2]
        export fn f(a: f16[2], b: bf16[2], c: i8) -> (half, brain, small) {
          update last = b
          return 2 * a, 2 * b, -c
        }""")
    half, brain, small = model.f(np.float16([0.5, 3]), [257.0, -1.5], 7)
    np.testing.assert_array_equal(half, np.float16([1, 6]), strict=True)
    np.testing.assert_array_equal(brain, np.float32([512, -3]), strict=True)
    np.testing.assert_array_equal(small, np.int8(-7), strict=True)
    np.testing.assert_array_equal(model.state["last"], np.float32([256, -1.5]), strict=True)


def test_results_and_entries_outlive_the_model() -> None:
    double = kiln.compile(TEXT).double
    gc.collect()
    first, second = double(X), double(X, 1)
    del double
    first += 5
    np.testing.assert_array_equal(first, second + 4)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda m: m.double(X.T), ValueError, r"x: its shape is \[2, 3\].*transposed"),
        (lambda m: m.double(X, N=4), ValueError, "N is 4"),
        (lambda m: m.double([[0, 0], [2**24 + 1, 0]]), ValueError, r"16777217 at \[1, 0\]"),
        (lambda m: m.double([[1, 2], [3]]), ValueError, "x: "),
        (lambda m: m.pick([1.0], 0.5), ValueError, "i: the value 0.5"),
        (lambda m: m.pick([1.0], 2**70), ValueError, "64 bits"),
        (lambda m: m.ramp(0, -1, 0), ValueError, "cannot be -1"),
        (lambda m: m.pick([1.0, 2.0], 1), ValueError, r"<string>:\d+: one is not allowed"),
        (lambda m: m.pick([1.0, 2.0], 2), IndexError, "index 2 is out of range"),
        (lambda m: m.pick([1.0, 2.0], 2), kiln.InputError, "index 2 is out of range"),
        (lambda m: m.head([1.0, 2.0]), IndexError, "the slice"),
        (lambda m: m.window([1.0, 2.0], 1), IndexError, "a window of 2 from 1"),
        (lambda m: m.cube(5000), MemoryError, "within the memory budget"),
        (lambda m: m.ramp(0, 2**62, 0), MemoryError, "overflows"),
        (lambda m: m.double(), TypeError, "no value is given for `x`"),
        (lambda m: m.double(X, 1, 2), TypeError, "too many"),
        (lambda m: m.double(X, x=X), TypeError, "given twice"),
        (lambda m: m.double(X, shfit=1), TypeError, "no argument `shfit`"),
        (lambda m: m.double(X * 1j), TypeError, "complex"),
        (lambda m: m.double(X, None), TypeError, "shift: .* not NoneType"),
        (lambda m: m.double(X, "1"), TypeError, "not str"),
    ],
)
def test_a_failure_is_pythons_own_and_changes_nothing(
    model: kiln.Model, call: Any, kind: type[Exception], message: str
) -> None:
    with pytest.raises(kind, match=message) as caught:
        call(model)
    assert isinstance(caught.value, kiln.Error)
    assert model.state["calls"] == 0
    assert model.pick([1.0, 2.0], -1) == 2


class HoldsMaskedArray:
    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.ma.array([1.0, 1000], mask=[0, 1])


def test_a_masked_array_is_refused_wherever_it_is(model: kiln.Model) -> None:
    masked = np.ma.array([1.0, 1000], mask=[0, 1])
    for value in (masked, masked[::-1], masked.astype(np.int32), [1.0, np.ma.masked], HoldsMaskedArray()):
        with pytest.raises(kiln.UsageError, match="x: a masked array"):
            model.total(value)
    with pytest.raises(kiln.UsageError, match="x: a masked array"):
        model.double([masked, masked])
    with pytest.raises(kiln.UsageError, match="shift: a masked array"):
        model.double(X, np.ma.masked)
    with pytest.raises(kiln.UsageError, match="calls: a masked array"):
        model.state["calls"] = np.ma.array(1, mask=True)
    assert model.total(masked.filled(0).view(np.recarray)) == 1


@pytest.mark.parametrize("large", [1e300, -1e39, np.float64(1e300), np.longdouble(1e300), 10**40])
def test_a_value_too_large_for_f32_is_refused(model: kiln.Model, large: Any) -> None:
    for arguments in ((X, large), ([[0, large]],), (np.array([[0, large]]),)):
        with pytest.raises(kiln.Error):
            model.double(*arguments)
    weighted = kiln.compile("param w: f32[2] = 1\nexport fn f() -> (y) { return w }")
    with pytest.raises(kiln.Error):
        weighted.state["w"] = [2, large]
    assert weighted.f().tolist() == [1, 1]
    assert model.double([[np.inf, 1e-300]]).tolist() == [[np.inf, 0]]
