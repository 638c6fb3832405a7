"""Scans in all their forms, and their gradients."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from comparing import compare, sources
from pytensor.assumptions import assume
from pytensor.conditional.op import ifelse
from pytensor.gradient import grad_clip, zero_grad
from pytensor.scan import until
from pytensor.scan.checkpoints import scan_checkpoints

import kiln.pytensor

rng = np.random.default_rng(0)
ROWS, WEIGHTS, START = rng.normal(size=(7, 3)), rng.normal(size=(3, 3)) / 2, rng.normal(size=(3, 3))


def scan(*arguments, **options):
    return pytensor.scan(*arguments, return_updates=False, **options)


def recurrence(xs, w, start, step=pt.tanh, **options):
    return scan(lambda x, h, w: step(h @ w + x), xs, start[0], w, **options)


def taps(xs, w, start):
    def step(x_2, x, h_3, h_1, total, w):
        h = pt.sin(h_3 @ w) + h_1 * x - x_2
        return h, total + h.sum(), h[0] * total

    sequences = [{"input": xs, "taps": [-2, 0]}]
    hs, totals, others = scan(step, sequences, [{"initial": start, "taps": [-3, -1]}, start.sum(), None], w)
    return hs * totals[-1] + others[-2]


def nested(xs, w, start):
    return scan(
        lambda x, h, w: scan(lambda g, w: pt.tanh(g @ w + x), None, h, w, n_steps=3)[-1], xs, start[0], w
    )


def with_gradients(form, cost=lambda hs: (hs**2).sum()):
    def build(*inputs):
        hs = form(*inputs)
        return [hs, *pt.grad(cost(hs), inputs, disconnected_inputs="ignore")]

    return build


def takes_its_own_gradient(build, *values):
    with sources() as texts:
        compare(build, *values)
    return "grad(" in "".join(texts)


@pytest.mark.parametrize(
    "form",
    [
        recurrence,
        taps,
        nested,
        lambda *inputs: recurrence(*inputs, go_backwards=True),
        lambda *inputs: recurrence(*inputs, n_steps=4),
        lambda *inputs: recurrence(*inputs, n_steps=1),
        lambda xs, w, start: scan(lambda x: pt.cos(w @ x), xs),
    ],
)
@pytest.mark.parametrize("cost", [lambda hs: (hs**2).sum(), lambda hs: hs[-1].sum() + hs[0, 1]])
def test_forms(form, cost):
    compare(with_gradients(form, cost), ROWS, WEIGHTS, START)


def test_the_gradient_goes_through_the_same_loop():
    with sources() as texts:
        compare(with_gradients(taps), ROWS, WEIGHTS, START)
    assert [text.count("for ") for text in texts] == [1]


@pytest.mark.parametrize(
    "step",
    [lambda x: pt.maximum(x, 0), lambda x: pt.minimum(0, x), lambda x: x.max() + x, lambda x: x.clip(0, 0)],
)
def test_ties_in_a_body_have_pytensors_gradient(step):
    build = with_gradients(lambda *inputs: recurrence(*inputs, step=step), pt.sum)
    assert takes_its_own_gradient(build, np.zeros((3, 3)), np.eye(3), np.zeros((1, 3)))


@pytest.mark.parametrize(
    "options",
    [
        {"truncate_gradient": 3},
        {"step": lambda x: pt.tanh(x) + zero_grad(x)},
        {"step": lambda x: grad_clip(x, -0.1, 0.1)},
        {"step": lambda x: pt.linalg.solve(pt.outer(x, x + 1) + 9 * pt.eye(3), x, assume_a="sym")},
    ],
)
def test_other_rules_keep_pytensors_gradient(options):
    build = with_gradients(lambda *inputs: recurrence(*inputs, **options))
    assert not takes_its_own_gradient(build, ROWS, WEIGHTS, START)


@pytest.mark.parametrize("form", [recurrence, taps])
def test_second_derivatives(form):
    def build(xs, w, start):
        slope = pt.grad((form(xs, w, start) ** 2).sum(), w)
        return pt.grad((slope**2).sum(), [xs, w, start])

    compare(build, ROWS, WEIGHTS, START)


def test_gradients_agree_with_differences():
    """The reference of the other tests takes its gradient from the same wrapper."""
    with pytensor.config.change_flags(mode=pytensor.compile.mode.get_mode("KILN")):
        pytensor.gradient.verify_grad(taps, [ROWS, WEIGHTS, START], rng=np.random.default_rng(0), n_tests=1)


def test_jacobians_and_two_costs():
    def build(xs, w, start):
        hs = recurrence(xs, w, start)
        return [pytensor.gradient.jacobian(hs[-1], w), pt.grad(hs.sum(), w), pt.grad(hs[2].prod(), start)]

    compare(build, ROWS, WEIGHTS, START)


@pytest.mark.parametrize(
    "index", [np.s_[-1, 0, 0], np.s_[:, 0, 1], np.s_[::700], np.s_[[5, 500, -1]], np.s_[10:20, 3]], ids=str
)
def test_a_cost_that_reads_a_part_stores_no_more(index):
    """All the steps would take 20 MB."""

    def build(start):
        hs = scan(lambda h: h + pt.sin(h) / 5000, outputs_info=start, n_steps=2800)
        return [pt.grad((hs[index] ** 2).sum() + hs[-1].sum(), start)]

    compare(build, rng.normal(size=(30, 30)), mode=kiln.pytensor.mode(memory_budget="2MiB"))


def test_rewrites_for_symmetric_matrices_do_not_change_a_gradient():
    def build(a):
        def step(total, a):
            return total + pt.log(pt.linalg.det(a)) + pt.linalg.cholesky(a)[1, 1]

        return [pt.grad(scan(step, outputs_info=pt.zeros(()), non_sequences=a, n_steps=2)[-1], a)]

    assert takes_its_own_gradient(build, np.array([[2, 0.5], [0.5, 3]]))


def test_an_assumption_does_not_change_a_gradient():
    def build(a, b):
        hs = scan(lambda h, a: assume(a, diagonal=True) @ h, outputs_info=b, non_sequences=a, n_steps=2)
        return [pt.grad(hs[-1].sum(), a)]

    compare(build, np.diag([1.0, 2, 3]), START)


def test_sizes_in_a_body():
    def step(i, h, xs):
        chosen = ifelse(h[0] > 0, h / 2, h * 2)
        return chosen * pt.arange(chosen.size) + xs[i * 2 : (i + 1) * 2].sum()

    compare(lambda xs: [scan(step, pt.arange(3), xs[0], xs)], ROWS)


def doublings(x, limit):
    return scan(lambda h: (2 * h, until(2 * h > limit)), outputs_info=x, n_steps=50)


@pytest.mark.parametrize("limit", [0.0, 100.0, np.inf])
def test_until(limit):
    def build(x, limit):
        hs = doublings(x, limit)
        return [hs, hs[-1], hs.shape[0], hs.sum(), pt.grad(hs[-1], x), pt.grad(hs.sum(), x)]

    compare(build, 1.5, limit)


def test_until_compiles_once_for_its_last_step():
    x, limit = pt.scalars("x", "limit")
    last = doublings(x, limit)[-1]
    function = pytensor.function([x, limit], last + pt.grad(last**2, x), mode="KILN")
    with sources() as texts:
        assert [function(1, limit) for limit in (1, 100, 1000)] == [n + 2 * n**2 for n in (2, 128, 1024)]
    assert len(texts) == 1


@pytest.mark.parametrize("steps", [0, 5])
def test_steps_that_an_argument_counts(steps):
    compare(lambda x, n: [scan(lambda h: h * h, outputs_info=x, n_steps=n)], np.array([0.9, 1.1]), steps)


@pytest.mark.parametrize(("last", "performs"), [(4, None), (6, "Scan")])
def test_a_moving_window(last, performs):
    """The last one may be cut short, which the compiled loop notices."""
    compare(
        lambda xs, at: [scan(lambda i: xs[i : i + 3].sum(), at)], ROWS, np.array([0, last]), performs=performs
    )


@pytest.mark.parametrize("every", [3, 7])
def test_checkpointed_scans(every):
    def form(xs, w, start):
        return scan_checkpoints(lambda x, h, w: pt.tanh(h @ w + x), xs, start[0], w, save_every_N=every)[0]

    compare(with_gradients(form, lambda hs: hs[-1].sum()), ROWS, WEIGHTS, START)


def test_a_gradient_can_be_pushed_forward():
    def build(xs, w, start):
        slope = pt.grad(scan(lambda x, h, w: pt.tanh(h * w + x), xs, start, w).sum(), w)
        direct, transposed = (
            pytensor.pushforward(slope, w, start, use_op_pushforward=x) for x in (True, False)
        )
        return [direct, pt.allclose(direct, transposed)]

    assert compare(build, ROWS, WEIGHTS, START)(ROWS, WEIGHTS, START)[1]


def test_updates_and_random_numbers():
    calls, stream = pytensor.shared(0), pt.random.RandomStream(1)
    _, updates = pytensor.scan(lambda: {calls: calls + 2}, n_steps=3)
    function = pytensor.function([], [], updates=updates, mode="KILN")
    function(), function()
    assert calls.get_value() == 12

    walk, updates = pytensor.scan(lambda h: h + stream.normal(), outputs_info=pt.zeros(()), n_steps=4)
    expected = walk.eval(mode=pytensor.Mode("py", None))
    with pytest.warns(UserWarning, match="normal"):
        np.testing.assert_allclose(pytensor.function([], walk, updates=updates, mode="KILN")(), expected)
