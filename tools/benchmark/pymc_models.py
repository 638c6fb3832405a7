"""PyMC models of the kinds that people fit, written as they write them, on seeded synthetic data.

`MODELS` maps a name to a function that takes a NumPy generator and gives a `pymc.Model`.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.random import Generator


def eight_schools(rng: Generator) -> Any:
    """Ten parameters, so that the cost of the call itself is what counts."""
    errors = rng.uniform(9, 18, 8)
    effects = rng.normal(rng.normal(5, 4, 8), errors)
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 5)
        tau = pm.HalfCauchy("tau", 5)
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
        pm.Normal("y", theta, errors, observed=effects)
    return model


def radon(rng: Generator, houses: int = 919, counties: int = 85) -> Any:
    """Varying intercepts and slopes. Its data and dims are shared variables, so no size is static."""
    county = rng.choice(counties, houses, p=rng.dirichlet(np.full(counties, 2.0)))
    floor = rng.binomial(1, 0.2, houses)
    uranium = rng.normal(0, 0.4, counties)
    level = 1.5 + 0.7 * uranium + rng.normal(0, 0.2, counties)
    measured = rng.normal(level[county] - 0.6 * floor, 0.7)
    with pm.Model(coords={"county": range(counties), "house": range(houses)}) as model:
        county = pm.Data("county_of", county, dims="house")
        floor = pm.Data("floor", floor, dims="house")
        uranium = pm.Data("uranium", uranium, dims="county")
        g = pm.Normal("g", 0, 5, shape=2)
        spread = pm.HalfNormal("spread", 1, shape=2)
        a = g[0] + g[1] * uranium + spread[0] * pm.ZeroSumNormal("a_raw", dims="county")
        a = pm.Deterministic("a", a, dims="county")
        b = pm.Normal("b_mean", 0, 2) + spread[1] * pm.Normal("b_raw", dims="county")
        sigma = pm.Exponential("sigma", 1)
        y = pm.Data("measured", measured, dims="house")
        pm.Normal("y", a[county] + b[county] * floor, sigma, observed=y, dims="house")
    return model


def logistic(rng: Generator, rows: int = 5000, columns: int = 25) -> Any:
    """A logistic regression with a horseshoe prior, on a design matrix that can be replaced."""
    features = rng.normal(size=(rows, columns))
    truth = rng.normal(size=columns) * (rng.random(columns) < 0.3)
    labels = rng.binomial(1, 1 / (1 + np.exp(0.3 - features @ truth)))
    with pm.Model() as model:
        x = pm.Data("x", features)
        overall = pm.HalfStudentT("overall", nu=3, sigma=0.5)
        local = pm.HalfCauchy("local", 1, shape=columns)
        beta = pm.Deterministic("beta", pm.Normal("z", shape=columns) * local * overall)
        pm.Bernoulli("y", logit_p=pm.Normal("alpha", 0, 2.5) + x @ beta, observed=labels)
    return model


def negative_binomial(rng: Generator, rows: int = 2000, columns: int = 6, sites: int = 40) -> Any:
    """Overdispersed counts with an exposure and site effects: log-gamma and digamma on every row."""
    features = rng.normal(size=(rows, columns))
    site = rng.integers(sites, size=rows)
    exposure = rng.uniform(0.5, 3, rows)
    rate = exposure * np.exp(1 + features @ rng.normal(0, 0.3, columns) + rng.normal(0, 0.4, sites)[site])
    counts = rng.negative_binomial(4, 4 / (4 + rate))
    with pm.Model() as model:
        effect = pm.Normal("effect", pm.Normal("intercept", 0, 3), pm.HalfNormal("spread", 1), shape=sites)
        eta = effect[site] + pt.dot(features, pm.Normal("beta", 0, 1, shape=columns)) + np.log(exposure)
        pm.NegativeBinomial("y", mu=pt.exp(eta), alpha=pm.Gamma("alpha", 2, 0.5), observed=counts)
    return model


def mixture(rng: Generator, rows: int = 1500, parts: int = 4) -> Any:
    """A Gaussian mixture with the labels summed out: simplex and ordered transforms, and a log-sum-exp."""
    centres = np.linspace(-4, 4, parts)
    values = rng.normal(centres[rng.choice(parts, rows, p=rng.dirichlet(np.full(parts, 8.0)))], 0.8)
    with pm.Model() as model:
        weights = pm.Dirichlet("weights", np.full(parts, 2.0))
        mu = pm.Normal("mu", centres, 3, transform=pm.distributions.transforms.ordered)
        sigma = pm.LogNormal("sigma", 0, 0.5, shape=parts)
        pm.NormalMixture("y", weights, mu, sigma, observed=values)
    return model


def lkj_normal(rng: Generator, rows: int = 400, width: int = 6) -> Any:
    """A multivariate normal whose covariance has an LKJ prior: a packed triangle and triangular solves."""
    factor = np.eye(width) + np.tril(rng.normal(0, 0.4, (width, width)), -1)
    values = rng.normal(size=width) + rng.normal(size=(rows, width)) @ factor.T
    with pm.Model() as model:
        chol, _, _ = pm.LKJCholeskyCov("chol", n=width, eta=2, sd_dist=pm.Exponential.dist(1, shape=width))
        pm.MvNormal("y", pm.Normal("mu", 0, 3, shape=width), chol=chol, observed=values)
    return model


def gaussian_process(rng: Generator, rows: int = 150) -> Any:
    """The marginal likelihood of a process with a length scale for each input: a Cholesky factor and its gradient."""
    places = rng.uniform(0, 5, (rows, 2))
    values = np.sin(2 * places[:, 0]) + 0.5 * places[:, 1] + rng.normal(0, 0.3, rows)
    with pm.Model() as model:
        lengths = pm.InverseGamma("lengths", 4, 5, shape=2)
        kernel = pm.HalfNormal("height", 2) ** 2 * pm.gp.cov.Matern52(2, ls=lengths)
        pm.gp.Marginal(cov_func=kernel).marginal_likelihood(
            "y", places, values, sigma=pm.HalfNormal("noise", 1)
        )
    return model


def stochastic_volatility(rng: Generator, days: int = 2500) -> Any:
    """A parameter for each day, and Student's t for the returns."""
    returns = np.exp(np.cumsum(rng.normal(0, 0.05, days))) * rng.standard_t(8, days)
    with pm.Model() as model:
        step = pm.Exponential("step", 10)
        level = pm.GaussianRandomWalk("level", sigma=step, init_dist=pm.Normal.dist(0, 2), shape=days)
        pm.StudentT("y", nu=pm.Gamma("nu", 2, 0.1), sigma=pt.exp(level), observed=returns)
    return model


def arma_garch(rng: Generator, days: int = 1000) -> Any:
    """An ARMA(2, 2) mean with GARCH(1, 1) errors: a scalar scan with taps on a sequence and on an output."""
    series, variance, shock = np.zeros(days), 1.0, 0.0
    for t in range(2, days):
        variance = 0.1 + 0.15 * shock**2 + 0.75 * variance
        before, shock = shock, np.sqrt(variance) * rng.normal()
        series[t] = 0.1 + 0.5 * series[t - 1] - 0.2 * series[t - 2] + 0.3 * before + shock

    def step(
        y_2: Any,
        y_1: Any,
        y: Any,
        e_2: Any,
        e_1: Any,
        v_1: Any,
        c: Any,
        phi: Any,
        theta: Any,
        omega: Any,
        alpha: Any,
        beta: Any,
    ) -> Any:
        e = y - c - phi[0] * y_1 - phi[1] * y_2 - theta[0] * e_1 - theta[1] * e_2
        return e, omega + alpha * e_1**2 + beta * v_1

    with pm.Model() as model:
        c = pm.Normal("c", 0, 1)
        phi = pm.Normal("phi", 0, 0.5, shape=2)
        theta = pm.Uniform("theta", -0.5, 0.5, shape=2)
        omega = pm.HalfNormal("omega", 1)
        alpha = pm.Beta("alpha", 2, 5)
        beta = (1 - alpha) * pm.Beta("share", 5, 2)
        shocks, variances = pytensor.scan(
            step,
            sequences=[{"input": pt.as_tensor(series), "taps": [-2, -1, 0]}],
            outputs_info=[{"initial": pt.zeros(2), "taps": [-2, -1]}, pt.ones(())],
            non_sequences=[c, phi, theta, omega, alpha, beta],
            return_updates=False,
        )
        pm.Potential("fit", pm.logp(pm.Normal.dist(0, pt.sqrt(variances)), shocks).sum())
    return model


def kalman(rng: Generator, steps: int = 200) -> Any:
    """Two noisy views of a trend and a cycle: a scan over small matrices, with a factorization in each step."""
    views = np.array([[1.0, 0, 1, 0], [1, 0, 0, 0.5]])
    time = np.arange(steps)
    trend = np.cumsum(0.02 + rng.normal(0, 0.1, steps))
    hidden = np.stack([trend, np.zeros(steps), np.cos(0.5 * time), np.sin(0.5 * time)], axis=1)
    seen = hidden @ views.T + rng.normal(0, 0.3, (steps, 2))

    def step(y: Any, mean: Any, covariance: Any, move: Any, drift: Any, noise: Any) -> Any:
        surprise = y - views @ mean
        across = views @ covariance
        factor = pt.linalg.cholesky(across @ views.T + noise)
        gain = pt.linalg.cho_solve((factor, True), across).T
        white = pt.linalg.solve_triangular(factor, surprise, lower=True)
        fit = -0.5 * white @ white - pt.log(pt.diagonal(factor)).sum() - np.log(2 * np.pi)
        covariance = move @ (covariance - gain @ across) @ move.T + drift
        return move @ (mean + gain @ surprise), 0.5 * (covariance + covariance.T), fit

    with pm.Model() as model:
        damping = pm.Beta("damping", 8, 2)
        angle = pm.Uniform("angle", 0.1, 1.5)
        turn = damping * pt.stacklists([[pt.cos(angle), -pt.sin(angle)], [pt.sin(angle), pt.cos(angle)]])
        move = pt.linalg.block_diag(pt.as_tensor([[1.0, 1.0], [0.0, 1.0]]), turn)
        drift = pt.diag(pm.HalfNormal("drift", 0.3, shape=4) ** 2)
        noise = pt.diag(pm.HalfNormal("noise", 1, shape=2) ** 2)
        _, _, fits = pytensor.scan(
            step,
            sequences=[pt.as_tensor(seen)],
            outputs_info=[pm.Normal("start", 0, 2, shape=4), pt.eye(4), None],
            non_sequences=[move, drift, noise],
            return_updates=False,
        )
        pm.Potential("fit", fits.sum())
    return model


MODELS = {
    build.__name__: build
    for build in (
        eight_schools,
        radon,
        logistic,
        negative_binomial,
        mixture,
        lkj_normal,
        gaussian_process,
        stochastic_volatility,
        arma_garch,
        kalman,
    )
}
