"""Each table of operators, against PyTensor's Python code."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from comparing import compare
from pytensor.conditional.op import ifelse
from pytensor.tensor import fft, signal

rng = np.random.default_rng(0)
EDGES = np.array(
    [-np.inf, -700, -2.5, -1, -0.5, 0, 1e-300, 0.49999999999999994, 0.5, 1, 1.5, 30, np.inf, np.nan]
)
MATRIX, CUBE = rng.normal(size=(4, 5)), rng.normal(size=(3, 4, 5))
SQUARE = rng.normal(size=(4, 4))
POSITIVE = SQUARE @ SQUARE.T + np.eye(4)


def test_functions_of_one_float():
    names = """abs arccos arccosh arcsin arcsinh arctan arctanh ceil cos cosh erf erfc erfcx erfinv exp exp2 expm1
        floor isinf isnan log log10 log1mexp log1p log2 neg reciprocal round sigmoid sign sin sinh softplus sqr
        sqrt tan tanh trunc"""
    compare(lambda x: [getattr(pt, name)(x) for name in names.split()], EDGES)
    compare(
        lambda x: [pt.round(x, "half_away_from_zero"), x.astype("bool")], np.array([-2.5, -0.2, 0, 0.5, 1.5])
    )


def test_logarithms_of_sums_and_products():
    def build(x):
        pairs = x[:, None], x[None]
        return [
            pt.logaddexp(*pairs),
            pt.logsumexp(pt.stack(pt.broadcast_arrays(*pairs)), 0),
            pt.special.xlogy(*pairs),
        ]

    compare(build, EDGES)


def test_special_functions():
    def build(a, b, p):
        return [
            *(f(a) for f in (pt.gamma, pt.gammaln, pt.psi, pt.tri_gamma, pt.i0, pt.i1, pt.j0, pt.j1)),
            *(f(a, b) for f in (pt.gammainc, pt.gammaincc, pt.owens_t, pt.ive, pt.kve, pt.jv)),
            *(f(a, p) for f in (pt.gammaincinv, pt.gammainccinv)),
            *(f(a, b, p) for f in (pt.betainc, pt.betaincinv)),
            pt.polygamma(3, a),
            pt.erfcinv(p),
            pt.hyp2f1(a, 0.5, b, p),
        ]

    compare(build, np.array([0.3, 1, 7.5]), np.array([2.0, 0.4, 9]), np.array([0.01, 0.5, 0.9]))


def test_gradients_that_are_scalar_loops():
    def build(a, b, p):
        return pt.grad((pt.gammainc(a, b) + pt.gammaincc(b, a) + pt.betainc(a, b, p)).sum(), [a, b, p])

    compare(build, np.array([0.3, 1, 7.5]), np.array([2.0, 0.4, 19]), np.array([0.01, 0.5, 0.9]))


def test_ties_and_bounds():
    def build(x, y):
        outputs = [pt.maximum(x, y), pt.minimum(x, y), pt.clip(x, y, 0), pt.max(x), abs(x)]
        return outputs + [pt.grad(output.sum(), x) for output in outputs]

    compare(build, np.array([1.0, 0, -1, 1, 0.5]), np.array([1.0, 0, 2, -3, 0.5]))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"])
def test_integers_wrap(dtype):
    limits = np.iinfo(dtype)

    def build(x, y):
        return [
            x + y,
            x * y,
            x - y,
            -x,
            ~x,
            x & y,
            x ^ y,
            x // y,
            x % y,
            x > y,
            x / y,
            x.max(),
            x.astype("int8"),
        ]

    compare(build, np.array([limits.max, limits.min, 7, 100], dtype), np.array([3, 1, 2, 100], dtype))


def test_mixed_dtypes():
    def build(b, i, x, y):
        return [
            b + b,
            b * b,
            b | ~b,
            b < ~b,
            pt.maximum(b, ~b),
            b.sum(),
            b * x,
            i**2,
            x + y,
            i < x,
            pt.exp(i),
            x.sum(),
        ]

    compare(
        build, np.array([True, False]), np.array([3, -4], "int16"), np.float32([3, 0.1]), np.array([0.1, 2])
    )


def test_reductions():
    def build(x):
        axes = [None, 0, (0, 2), -1]
        functions = [pt.sum, pt.prod, pt.max, pt.min, pt.argmax, pt.argmin, pt.mean, pt.var, pt.logsumexp]
        return [
            *(f(x, axis=axis) for f in functions for axis in axes),
            *(f(x, axis=1) for f in (pt.cumsum, pt.cumprod, pt.sort, pt.argsort)),
            *(f(x, axis=axis) for f in (pt.special.softmax, pt.special.log_softmax) for axis in (None, 1)),
            pt.all(x > -2, axis=1),
            pt.any(x > 1, axis=0),
            pt.grad(pt.prod(pt.maximum(x, 0)[0, :, :2], axis=1).sum(), x),
            x[:0].sum(axis=0),
        ]

    compare(build, CUBE)


def test_shapes():
    def build(x, v):
        return [
            x.T.reshape((2, -1)),
            x.dimshuffle(1, "x", 0),
            pt.concatenate([x, x[:1]]),
            pt.concatenate([x, x[:, :0], x], axis=1),
            *pt.split(x, [1, 0, 4], n_splits=3, axis=1),
            pt.stack([x[0, 0], v.sum(), x.shape[0]]),
            pt.tile(x, (2, 1)),
            pt.repeat(x, [1, 0, 2, 1], axis=0),
            pt.broadcast_to(v, (3, 5)),
            pt.diag(v, 1),
            pt.diag(v),
            pt.diagonal(x, -1),
            pt.diagonal(x, 9),
            pt.fill_diagonal(x, v[0]),
            pt.tril(x) + pt.eye(*x.shape, 1),
            pt.roll(x, 2, axis=1),
            pt.pad(x, 2, mode="reflect"),
            pt.arange(v.shape[0]) * v,
        ]

    compare(build, MATRIX, MATRIX[0])


INDICES = [
    np.s_[1],
    np.s_[-1, 2],
    np.s_[1:],
    np.s_[-99:99:2],
    np.s_[::-1, 3:0:-2],
    np.s_[2:1],
    np.s_[:, None, 1],
    np.s_[[0, 2, 0]],
    np.s_[[0, 0], :, [1, -1]],
    np.s_[:, [[0], [3]], [1, 2]],
    np.s_[1, :, [4, 2]],
    np.s_[np.array([True, False, True])],
]


@pytest.mark.parametrize(
    "use", [lambda part: part, lambda part: part.inc(part**2), lambda part: part.set(-1)]
)
def test_constant_indices(use):
    compare(lambda x: [use(x[index]) for index in INDICES], CUBE)
    compare(lambda x: [use(pt.zeros_like(x)[index]) + x.sum() for index in INDICES], CUBE)


@pytest.mark.parametrize(("i", "j"), [(1, 3), (-3, 99), (2, 0)])
def test_computed_indices(i, j):
    def build(x, i, j, places):
        parts = [x[i], x[i:j], x[:, j:i:-1], x[:j, i], x[i:j, i], x[i:, i:j], x[places], x[places, places]]
        return [
            *parts,
            *(part.inc(1) for part in parts),
            pt.inc_subtensor(x[places], 1, ignore_duplicates=True),
            x[x > 0].set(0),
            pt.choose(places, x[:, :3], mode="wrap"),
            pt.searchsorted(pt.sort(x[0]), x),
            *pt.unravel_index(abs(places), x.shape),
            pt.inverse_permutation(pt.argsort(x[0])),
        ]

    compare(build, MATRIX, i, j, np.array([3, -1, 0]))


def test_linear_algebra():
    def build(a, p, b):
        lower, upper = pt.linalg.cholesky(p), pt.linalg.cholesky(p, lower=False)
        values, vectors = pt.linalg.eigh(p)
        u, s, vt = pt.linalg.svd(b, full_matrices=False)
        outputs = [
            lower,
            upper,
            a @ b,
            b[0] @ b.T @ a[0],
            *(pt.linalg.solve(a, b, assume_a=kind) for kind in ("gen", "sym", "tridiagonal")),
            pt.linalg.solve(p, b[:, 0], assume_a="pos"),
            pt.linalg.solve_triangular(a, b, lower=True, unit_diagonal=True),
            pt.linalg.cho_solve((upper, False), b),
            pt.linalg.lu_solve(pt.linalg.lu_factor(a), b),
            *(f(a) for f in (pt.linalg.inv, pt.linalg.det, pt.linalg.expm)),
            *pt.linalg.slogdet(a),
            pt.linalg.pinv(b),
            pt.linalg.kron(a, b),
            pt.linalg.block_diag(a, b),
            pt.linalg.solve_discrete_lyapunov(a / 5, p),
            pt.linalg.eigvalsh(a + a.T, p),
            (vectors * values**2) @ vectors.T,
            (u * s**3) @ vt,
        ]
        return [*outputs, pt.grad(pt.log(pt.diagonal(lower)).sum() + outputs[4].sum(), p)]

    compare(build, SQUARE, POSITIVE, MATRIX)


def test_failed_factorizations_are_nan_throughout():
    def build(a, b):
        return [pt.linalg.cholesky(a), pt.linalg.solve_triangular(a, b), pt.linalg.solve(a, b)]

    compare(build, np.diag([1.0, 0]), np.ones((2, 2)))


def test_a_singular_matrix_has_no_inverse():
    function = compare(lambda a: [pt.linalg.inv(a)], SQUARE)
    with pytest.raises(np.linalg.LinAlgError):
        function(np.ones((4, 4)))


def test_eigenvectors_that_are_returned_have_lapacks_signs():
    compare(lambda p: list(pt.linalg.eigh(p)), POSITIVE, performs="Eigh")


def test_batches():
    def build(p, b):
        solved = pt.linalg.solve(p, b[None, None])
        return [pt.linalg.cholesky(p), solved, p @ b, pt.linalg.det(p[:1, :1]), pt.linalg.det(p[:0])]

    compare(build, POSITIVE * np.arange(1, 7).reshape(2, 3, 1, 1), MATRIX)


def test_signals():
    def build(x, w):
        spectrum = fft.rfft(x)
        return [
            *(
                signal.convolve1d(a, b, mode=mode)
                for a, b in [(x[0, 0], w), (w, x[0])]
                for mode in ("full", "valid")
            ),
            signal.convolve2d(x[0], x[1, :2, :3]),
            spectrum,
            fft.irfft(spectrum, is_odd=True),
        ]

    compare(build, CUBE, np.array([1.0, -2, 0.5]))


@pytest.mark.parametrize("place", [1, 9])
def test_only_the_branch_that_is_taken_runs(place):
    x, i = pt.vector(), pt.lscalar()
    outputs = [ifelse(i < 3, x[i] * 2, x.sum()), ifelse(i < 3, x[:1], x)]
    doubled, part = pytensor.function([x, i], outputs, mode="KILN")([1, 2, 4], place)
    assert (doubled, part.tolist()) == ((4, [1]) if place == 1 else (7, [1, 2, 4]))


def test_large_constants_and_fills():
    table = rng.normal(size=(40, 30))
    compare(
        lambda x: [x @ table, (pt.zeros((1100, 1000))[-1, :40].set(x) ** 2).sum(axis=0), x * -0.0],
        table[:, 0],
    )
