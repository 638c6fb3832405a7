"""Calls, failures, nodes that run in Python, and the promises about processes and memory."""

import pickle
import subprocess
import sys
import textwrap
import tracemalloc
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytensor.xtensor
import pytest
from comparing import PYTHON, assert_same, compare, sources
from pytensor.compile.ops import wrap_py
from pytensor.raise_op import CheckAndRaise

import kiln.pytensor


def run_alone(script):
    """In a process that cannot start another once it has imported PyTensor."""
    prologue = """
        import resource, sys
        import numpy as np, pytensor, pytensor.tensor as pt, kiln.pytensor
        def forbid(event, _):
            if event in ("subprocess.Popen", "os.fork", "os.posix_spawn", "os.system"):
                print("started a process", flush=True)
                raise MemoryError
        sys.addaudithook(forbid)
    """
    text = textwrap.dedent(prologue) + textwrap.dedent(script)
    done = subprocess.run([sys.executable, "-c", text], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_shared_variables_and_updates():
    total, x = pytensor.shared(np.zeros(2)), pt.vector()
    add = pytensor.function([x], total.sum(), updates={total: total + x}, mode="KILN")
    assert [add([1, 2]), add([1, 2])] == [0, 3]
    total.get_value(borrow=True)[0] = 10
    assert add([0, 0]) == 14
    total.set_value(np.ones(3))
    assert add([1, 2, 3]) == 3
    assert total.get_value().tolist() == [2, 3, 4]


def test_rows_are_updated_in_place_or_not_at_all():
    table, other, i, j = (
        pytensor.shared(np.ones((5, 2))),
        pytensor.shared(np.ones(3)),
        pt.lvector(),
        pt.lscalar(),
    )
    updates = {table: table[i].inc(table[i] * 2), other: other[j].set(table[0, 0])}
    function, memory = (
        pytensor.function([i, j], table.sum(), updates=updates, mode="KILN"),
        table.get_value(True),
    )
    with pytest.raises(IndexError):
        function([0], 3)
    assert [function([0, 0], 1), function([4], 2)] == [10, 18]
    assert table.get_value(borrow=True) is memory
    assert (memory[:, 0].tolist(), other.get_value().tolist()) == ([5, 1, 1, 1, 3], [1, 1, 5])


def test_other_updates_read_the_rows_as_they_were():
    table, before, other = (pytensor.shared(np.arange(3.0) + k) for k in (1, 0, 10))
    updates = {table: table[0].set(0), before: table, other: other[::-1].inc(table)}
    pytensor.function([], [], updates=updates, mode="KILN")()
    assert [x.get_value().tolist() for x in (table, before, other)] == [[0, 2, 3], [1, 2, 3], [13, 13, 13]]


@pytest.mark.parametrize("rows", [3, 3000])
@pytest.mark.parametrize("store", [np.asfortranarray, lambda x: x.astype("int8"), lambda x: x[::2]])
def test_a_data_set_is_not_copied(store, rows):
    values = store(np.arange(rows * 200.0).reshape(-1, 200) % 100)
    data, i = pytensor.shared(values, borrow=True), pt.lscalar()
    function = pytensor.function([i], data[i : i + 1] @ np.arange(200.0), mode="KILN")
    function(0)
    tracemalloc.start()
    assert function(1) == values[1] @ np.arange(200.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000
    data.set_value(np.ascontiguousarray(values) // 2)
    assert function(1) == values[1] // 2 @ np.arange(200.0)


def test_labelled_tensors():
    x = pytensor.xtensor.xtensor("x", dims=("row", "column"))
    with warnings.catch_warnings(action="error", category=kiln.pytensor.FallbackWarning):
        assert pytensor.function([x], x.sum("row"), mode="KILN")(np.eye(2)).tolist() == [1, 1]


def test_results_are_the_callers_own():
    x = pt.vector()
    for outputs in ([x, x, pt.ones(2) * x.shape[0]], [pt.ones(2) * x.shape[0]]):
        function, given = pytensor.function([x], outputs, mode="KILN"), np.full(2, 2.0)
        for _ in range(3):
            for result in function(given):
                assert result.tolist() == [2, 2]
                result[:] = 0


def test_minibatches_share_their_code():
    data, i = pytensor.shared(np.arange(105.0)), pt.lscalar()
    function = pytensor.function([i], data[i * 10 : (i + 1) * 10].mean(), mode="KILN")
    with sources() as texts:
        assert [function(i) for i in range(10)] == [4.5 + 10 * i for i in range(10)]
        assert len(texts) == 1
        assert [function(10), function(0), function(-2)] == [102, 4.5, 89.5]
        assert len(texts) == 2


def test_sizes_that_arguments_give_are_tested_by_the_compiled_code():
    n, x = pytensor.shared(3), pt.vector()
    function = pytensor.function(
        [x], [pt.zeros((2 * n,)) + x[n : n + 2].sum(), pt.arange(n) * x[0]], mode="KILN"
    )
    for size in (3, 3, 1, 4, 3):
        n.set_value(size)
        filled, steps = function([1, 2, 3, 4, 5])
        assert (filled.tolist(), steps.tolist()) == (
            [sum(range(1, 6)[size : size + 2])] * 2 * size,
            [*range(size)],
        )
    with mock.patch("kiln.pytensor._runner.Runner.run", side_effect=AssertionError("it went through Python")):
        assert function([0, 0, 0, 1, 1])[0].tolist() == [2] * 6


def test_shapes_that_keep_changing_become_dims():
    xs, w = pt.tensor3(), pytensor.shared(np.eye(3) / 2)
    hs = pytensor.scan(lambda x, h: pt.tanh(h @ w + x), xs, pt.zeros_like(xs[0]), return_updates=False)
    cost = (hs.reshape((-1, 3))[1:] ** 2).mean() + (hs[-1] * pt.arange(xs.shape[1])[:, None]).sum()
    outputs = [hs, cost, pt.grad(cost, w)]
    function, reference = (pytensor.function([xs], outputs, mode=mode) for mode in ("KILN", PYTHON))
    rng = np.random.default_rng(0)

    def check(*shapes):
        for shape in shapes:
            given = rng.normal(size=(*shape, 3))
            assert_same(function(given), reference(given))

    with sources() as texts:
        check(*rng.integers(3, 60, (30, 2)))
    assert len(texts) <= 4
    check((1, 5), (5, 1), (2, 2), (40, 7))


def test_a_number_that_only_seemed_to_follow_a_size():
    x = pt.vector()
    function = pytensor.function([x], x[:6].sum() + x[::2].sum(), mode="KILN")
    for n in (3, 4, 5, 6, 7, 8, 9, 10, 30, 31, 2, 0):
        assert function(np.arange(n)) == sum(range(n)[:6]) + sum(range(n)[::2])


def test_a_failure_is_not_taken_for_a_check_with_a_like_message():
    x, i = pt.vector(), pt.lscalar()
    checked = pytensor.scan(lambda y: CheckAndRaise(KeyError, "index")(y, y > 0), x, return_updates=False)
    function = pytensor.function([x, i], [checked, x[i]], mode="KILN")
    with pytest.raises(IndexError):
        function([1], 5)
    with pytest.raises(KeyError):
        function([1, -1], 0)


def test_sizes_that_data_decides():
    compare(lambda x, shape: [x.reshape(shape, ndim=2)], np.arange(6.0), np.array([2, 3]))
    compare(lambda x: [pt.zeros((x.max() + 1,))[x].inc(1.0)], np.arange(100) % 7)
    compare(lambda x: [pt.exp(x[x > 0]).sum()], np.array([1.0, -1, 2]), performs="Subtensor")


def test_an_unknown_op_runs_between_compiled_pieces():
    @wrap_py(itypes=[pt.dvector], otypes=[pt.dvector])
    def backwards(x):
        return x[::-1].copy()

    with sources() as texts:
        compare(lambda x: [pt.exp(backwards(pt.sin(x))), x + 1], np.arange(3.0), performs="backwards")
    assert ["sin(" in text for text in texts] == [True, False]


def test_a_subclass_keeps_its_own_meaning():
    class Backwards(pt.extra_ops.CumOp):
        def perform(self, node, inputs, outputs):
            outputs[0][0] = np.cumsum(inputs[0][::-1])

    compare(lambda x: [Backwards(axis=0)(x)], np.arange(3.0), performs="Cumsum")


def test_sums_of_bytes():
    compare(lambda x: [x.sum(axis=0), x.mean()], np.full((3, 2), 200, "uint8"))


def test_other_dtypes_run_in_python():
    compare(lambda z: [abs(z) + z.shape[0]], np.array([3 + 4j]), performs="complex128")


def test_failures_are_pytensors_and_change_nothing():
    calls, x, y, i = pytensor.shared(0), pt.vector(), pt.vector(), pt.lscalar()
    checked = CheckAndRaise(ArithmeticError, 'x must be "positive"\n{really}')(x, pt.all(x > 0))
    function = pytensor.function(
        [x, y, i], pt.cumsum(checked + y)[i], updates={calls: calls + 1}, mode="KILN"
    )
    for error, text, arguments in [
        (ArithmeticError, r'"positive"\n\{really', ([-1, 2], [1, 2], 0)),
        (IndexError, "out of range", ([1, 2], [1, 2], 2)),
        (ValueError, "broadcast", ([1, 2], [1], 0)),
        (ValueError, "broadcast|mismatch", ([1, 2], [1, 2, 3], 0)),
    ]:
        before = calls.get_value()
        assert function([1, 2], [3, 4], -1) == 10
        with pytest.raises(error, match=text):
            function(*arguments)
        assert calls.get_value() == before + 1


def test_functions_can_be_pickled_and_copied():
    x = pt.vector()
    last = pytensor.scan(lambda h: pt.sin(h), outputs_info=x, n_steps=3, return_updates=False)[-1]
    function = pytensor.function([x], pt.grad(last.sum(), x), mode=kiln.pytensor.mode(memory_budget="1MiB"))
    expected = function([0.5])
    for other in (pickle.loads(pickle.dumps(function)), function.copy()):
        assert other([0.5]) == expected
        assert other.maker.mode.linker.options["memory_budget"] == "1MiB"


def test_a_budget_that_is_too_small_is_an_error():
    x = pt.matrix()
    function = pytensor.function(
        [x], pt.linalg.inv(x @ x).sum(), mode=kiln.pytensor.mode(memory_budget="64KiB")
    )
    with pytest.raises(MemoryError):
        function(np.eye(300))
    assert function(np.eye(3)) == 3
    with pytest.raises(kiln.UsageError):
        kiln.pytensor.mode(memory_budget="plenty")


@pytest.mark.parametrize(
    ("cost", "budget"),
    [
        ("totals[-1].sum()", None),
        ("(totals ** 2).sum()", "64MiB"),
        ("Print()(totals[-1].sum()) * Print()(w[0, 0]) * 2", "64MiB"),
    ],
)
def test_a_long_scans_gradient_fits_its_budget(cost, budget):
    """Its tape would take 1.4 GB. A node that runs in Python does not part the scan from its gradient."""
    printed = run_alone(f"""
        Print = lambda: pytensor.printing.Print(global_fn=lambda *_: None)
        w = pt.matrix()
        totals = pytensor.scan(
            lambda total: pt.sin(total) + w, outputs_info=pt.zeros_like(w), n_steps=8000, return_updates=False
        )
        slope = pytensor.function([w], pt.grad({cost}, w), mode=kiln.pytensor.mode(memory_budget={budget!r}))
        idle = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(slope(np.full((150, 150), 0.5))[7, 7], (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - idle) / 1024)
    """)
    total = by_w = of_squares = 0
    for _ in range(8000):
        total, by_w = np.sin(total) + 0.5, np.cos(total) * by_w + 1
        of_squares += 2 * total * by_w
    slope, mebibytes = map(float, printed.split())
    assert slope == pytest.approx(of_squares if "**" in cost else by_w, rel=1e-9)
    assert mebibytes < 300


def test_nodes_that_run_in_python_start_no_process():
    printed = run_alone("""
        x, stream = pt.vector(), pt.random.RandomStream(0)
        walk, updates = pytensor.scan(lambda h: pt.exp(-h) + 0 * stream.normal(size=2).sum() + stream.uniform(0, 1e-9),
                                      outputs_info=x, n_steps=2)
        inner = pytensor.OpFromGraph([x], [pt.unique(x) * 2])
        function = pytensor.function([x], [walk[-1, 0], inner(x)[0]], updates=updates, mode="KILN")
        print(*np.round(function([0, 0]), 3))
    """)
    assert printed == "0.368 0.0\n"


def test_an_older_pytensor_is_refused():
    script = "import pytensor; pytensor.__version__ = '2.38.1'; import kiln.pytensor"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert "needs PyTensor 3.4 or later, and this is 2.38.1" in done.stderr


def test_a_graph_is_written_as_source(tmp_path):
    names = ["σ", "exp", "for", "data0", "double", "2 x"]
    inputs, table = [pt.scalar(name) for name in names], pytensor.shared(np.arange(50.0))
    total = pt.exp(sum(inputs)) * table
    kiln.pytensor.translate(inputs, {"total": total}, "scaled").save(tmp_path / "scaled.kiln")
    assert "export fn scaled(sigma: f64, " in Path(tmp_path / "scaled.kiln").read_text()
    model = kiln.compile(tmp_path / "scaled.kiln", weights=tmp_path / "scaled.npz")
    np.testing.assert_allclose(model.scaled(*[0.5] * 6), np.exp(3) * np.arange(50))
    with pytest.raises(kiln.InputError, match="needs its data"):
        kiln.compile(tmp_path / "scaled.kiln").scaled(*[0.5] * 6)


def test_what_cannot_be_written_is_named():
    x = pt.tensor("x", shape=(3,))
    with pytest.raises(kiln.InputError, match="Unique"):
        kiln.pytensor.translate([x], [pt.unique(x)])
    with pytest.raises(kiln.UsageError, match="static shape"):
        kiln.pytensor.translate([pt.vector("v")], [])
