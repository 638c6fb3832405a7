"""The densities of PyMC's distributions and their gradients compile whole, and agree with PyTensor's Python code."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import scipy.sparse
from comparing import PYTHON, compare

rng = np.random.default_rng(0)
UNIT, COUNTS, PLACES = np.array([0.2, 0.5, 0.9]), np.array([0, 1, 3]), rng.uniform(size=(6, 2))
COVARIANCE = np.array([[2, 0.3, 0], [0.3, 1, 0.2], [0, 0.2, 1.5]])
NEIGHBOURS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])


def slopes(x, *variables):
    return pt.grad(x.sum(), variables, disconnected_inputs="ignore")


def continuous(a, b):
    two = "Beta Cauchy Gamma Gumbel HalfStudentT InverseGamma Kumaraswamy Laplace Logistic LogitNormal LogNormal"
    two += " Moyal Normal Rice VonMises Wald Weibull"
    return [
        *(getattr(pm, name).dist(a, b) for name in two.split()),
        *(kind.dist(a) for kind in (pm.ChiSquared, pm.Exponential, pm.HalfCauchy, pm.HalfNormal)),
        pm.AsymmetricLaplace.dist(kappa=a, mu=0, b=b),
        pm.ExGaussian.dist(0, a, nu=b),
        pm.Pareto.dist(a, b / 100),
        pm.SkewNormal.dist(alpha=a, sigma=b),
        pm.SkewStudentT.dist(a, b),
        pm.StudentT.dist(a, sigma=b),
        pm.Triangular.dist(-a, b, 0.4),
        pm.TruncatedNormal.dist(a, b, lower=0, upper=2),
        pm.Uniform.dist(-a, b),
    ]


def discrete(a, b):
    p = a / (a + b)
    return [
        pm.BetaBinomial.dist(5, a, b),
        pm.Binomial.dist(5, p),
        pm.DiscreteWeibull.dist(p, b),
        pm.HurdlePoisson.dist(p, a),
        pm.NegativeBinomial.dist(a, b),
        pm.Poisson.dist(a),
        pm.ZeroInflatedBinomial.dist(p, 4, p),
        pm.Categorical.dist(pt.stack([a, b, a, b]) / (2 * (a + b))),
    ]


@pytest.mark.parametrize("function", [pm.logp, pm.logcdf, pm.icdf])
@pytest.mark.parametrize(("family", "value"), [(continuous, UNIT), (discrete, COUNTS[2])])
def test_univariate(family, value, function):
    def build(a, b):
        outputs = []
        for distribution in family(a, b):
            try:
                outputs.append(function(distribution, UNIT[1] if function is pm.icdf else value))
            except NotImplementedError:
                assert function is not pm.logp
        return outputs + [y for x in outputs if function is pm.logp for y in slopes(x, a, b)]

    compare(build, 1.3, 2.1, rtol=1e-8)


def censored_and_mixed():
    a, b = pm.Gamma("a", 2, 1), pm.HalfNormal("b")
    pm.Censored("gamma", pm.Gamma.dist(a, b), lower=0.2, upper=0.9, observed=UNIT)
    pm.Censored("student", pm.StudentT.dist(a, sigma=b), lower=None, upper=0.9, observed=UNIT)
    pm.Truncated("weibull", pm.Weibull.dist(a, b), lower=0.1, observed=UNIT)
    pm.Mixture(
        "mixed", pm.Dirichlet("w", np.ones(2)), [pm.Normal.dist(a), pm.Laplace.dist(0, b)], observed=UNIT
    )
    cuts = pm.Normal("cuts", [-1, 0, 1], transform=pm.distributions.transforms.ordered)
    pm.OrderedProbit("probit", a, cuts, observed=COUNTS)
    pm.OrderedLogistic("logistic", a, cuts, observed=COUNTS)
    pm.Interpolated("drawn", np.linspace(0, 3, 7), np.array([1, 2, 4, 3, 2, 1, 1.0]))


def multivariate():
    a = pm.Gamma("a", 2, 1)
    factor, _, _ = pm.LKJCholeskyCov("factor", n=3, eta=2, sd_dist=pm.Exponential.dist(1))
    pm.MvStudentT("student", nu=a, chol=factor, observed=PLACES.reshape(4, 3))
    pm.MvNormal("precise", np.zeros(3), tau=a * COVARIANCE, observed=UNIT)
    pm.MatrixNormal("matrix", np.zeros((3, 3)), rowchol=factor, colcov=COVARIANCE, observed=COVARIANCE)
    pm.KroneckerNormal(
        "kronecker", np.zeros(9), covs=[a * COVARIANCE] * 2, sigma=a, observed=COVARIANCE.ravel()
    )
    pm.CAR("car", np.zeros(3), NEIGHBOURS, pm.Beta("share", 2, 2), a)
    pm.CAR("sparse_car", np.zeros(3), scipy.sparse.csr_matrix(NEIGHBOURS), 0.5, a)
    pm.ICAR("icar", NEIGHBOURS, sigma=a)
    pm.DirichletMultinomial("counts", 4, a * UNIT, observed=COUNTS)
    pm.Multinomial("draws", 4, pm.StickBreakingWeights("sticks", a, 2), observed=COUNTS)
    pm.ZeroSumNormal("balanced", a, shape=(2, 3), n_zerosum_axes=2)
    pm.LKJCorr("correlation", n=3, eta=2)
    pm.Wishart("wishart", 5, COVARIANCE)


def time_series():
    a, series = pm.Beta("a", 2, 5), PLACES.ravel()
    start = pm.Normal.dist(0, 2)
    pm.AR("ar", pm.Normal("rho", shape=3), sigma=a, constant=True, init_dist=start, observed=series)
    pm.GARCH11("garch", a, a / 2, a / 3, 1, observed=series)
    pm.GaussianRandomWalk("walk", sigma=a, init_dist=start, steps=5)
    pm.MvGaussianRandomWalk(
        "walks", np.zeros(3), cov=a * COVARIANCE, init_dist=pm.MvNormal.dist(UNIT, COVARIANCE), steps=3
    )
    pm.EulerMaruyama("sde", 0.1, lambda x, a: (-a * x, a), (a,), init_dist=start, steps=5)


def gaussian_processes():
    length, noise, y = pm.Gamma("length", 2, 1), pm.HalfNormal("noise"), PLACES.sum(axis=1)
    kernel = pm.gp.cov.Matern32(2, ls=length) + pm.gp.cov.RatQuad(2, 2, ls=length) * pm.gp.cov.Linear(2, 0.1)
    line, grid = pm.gp.cov.ExpQuad(1, ls=length), [PLACES[:2, :1], PLACES[:3, 1:]]
    pm.gp.MarginalApprox(approx="FITC", cov_func=kernel).marginal_likelihood(
        "fitc", PLACES, PLACES[:3], y, noise
    )
    pm.gp.MarginalKron(cov_funcs=[line, line]).marginal_likelihood("kron", grid, y, noise)
    periodic = pm.gp.cov.Periodic(1, period=1, ls=length)
    parts = [
        pm.gp.Latent(cov_func=kernel).prior("latent", PLACES),
        pm.gp.TP(scale_func=kernel, nu=4).prior("student", PLACES),
        pm.gp.LatentKron(cov_funcs=[line, line]).prior("grid", grid),
        pm.gp.HSGP([4, 4], c=2, cov_func=pm.gp.cov.Matern52(2, ls=length)).prior("basis", PLACES),
        pm.gp.HSGPPeriodic(4, cov_func=periodic).prior("periodic", PLACES[:, :1]),
    ]
    pm.Normal("y", sum(parts), noise, observed=y)


@pytest.mark.parametrize("define", [censored_and_mixed, multivariate, time_series, gaussian_processes])
def test_models(define):
    with pm.Model() as model:
        define()
    with pytensor.config.change_flags(mode=PYTHON):
        start = model.initial_point(0)
    values = [start[x.name] + rng.uniform(-0.1, 0.1, start[x.name].shape) for x in model.value_vars]

    def build(*inputs):
        given = {x: pt.specify_shape(y, x.type.shape) for x, y in zip(model.value_vars, inputs)}
        logp = pm.pytensorf.rewrite_pregrad(model.logp())
        return pytensor.graph.clone_replace([logp, *pt.grad(logp, model.value_vars)], given)

    function = compare(build, *values, rtol=1e-6)
    assert np.isfinite(function(*values)[0])
