"""PyMC's models, sampled on Kiln and written out."""

import _thread
import os
import runpy
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py
from pytensor.link.numba.linker import NumbaLinker
from pytensor.raise_op import Assert
from scipy.optimize import approx_fprime

import kiln
import kiln.pytensor

QUICK = {"draws": 100, "tune": 100, "chains": 2, "cores": 2, "random_seed": 1, "quiet": True}
READINGS = np.random.default_rng(0).normal([[-1.0], [0.5], [2.0]], 1, (3, 40))


@pytest.fixture(autouse=True)
def without_numba(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(pytensor.config, "cxx", "")  # PyMC's interpreter would build a C module.
    monkeypatch.setattr(NumbaLinker, "make_all", lambda *_, **__: pytest.fail("Numba was asked to compile"))


@pytest.fixture(scope="module")
def model() -> pm.Model:
    """Its posterior is known: normal for `mean`, gamma for `rate` and Dirichlet for `shares`."""
    with pm.Model(coords={"site": ["a", "b", "c"]}) as model:
        model.add_coord("day", length=40)
        mean = pm.Normal("mean", 0, pm.Data("prior_scale", 2.0), dims="site")
        pm.Normal("readings", mean[:, None], 1, observed=READINGS, dims=("site", "day"))
        pm.Poisson("counts", pm.Gamma("rate", 2, 1), observed=[3, 5, 4])
        pm.Multinomial("votes", 20, pm.Dirichlet("shares", np.ones(3), dims="site"), observed=[2, 7, 11])
        pm.Deterministic("gap", mean[2] - mean[0])
    return model


def assert_has_the_known_moments(trace: Any) -> None:
    precision = 40 + 1 / 4
    shares = np.array([3, 8, 12]) / 23
    known = {
        "mean": (READINGS.sum(1) / precision, precision**-0.5),
        "rate": (14 / 4, 14**0.5 / 4),
        "shares": (shares, np.sqrt(shares * (1 - shares) / 24)),
    }
    for name, (mean, deviation) in known.items():
        draws = trace.posterior[name].values
        np.testing.assert_array_less(abs(draws.mean((0, 1)) - mean), 0.15 * deviation)
        np.testing.assert_allclose(draws.std((0, 1)), deviation, rtol=0.15)
    means = trace.posterior["mean"].values
    np.testing.assert_allclose(trace.posterior["gap"], means[..., 2] - means[..., 0])


def layout_of(trace: Any) -> dict[str, Any]:
    return {
        group: (
            {name: (each.dims, each.shape, each.dtype) for name, each in node.data_vars.items()},
            {name: list(each.values) for name, each in node.coords.items()},
            set(node.attrs),
        )
        for group, node in trace.children.items()
    }


def test_the_posterior_has_the_known_moments(model: pm.Model) -> None:
    assert_has_the_known_moments(kiln.pymc.sample(model=model, chains=3, cores=2, random_seed=1))


@pytest.mark.filterwarnings("ignore:Passing `log_likelihood`")
def test_the_result_is_laid_out_as_pymcs_own(model: pm.Model, monkeypatch: pytest.MonkeyPatch) -> None:
    extras = {"log_likelihood": True, "include_transformed": True}
    options = QUICK | {"model": model, "discard_tuned_samples": False, "idata_kwargs": extras}
    ours = kiln.pymc.sample(**options)
    monkeypatch.delattr(NumbaLinker, "make_all")
    assert layout_of(ours) == layout_of(pm.sample(**options))
    errors = READINGS - ours.posterior["mean"].values[..., None]
    np.testing.assert_allclose(ours.log_likelihood["readings"], -(errors**2 + np.log(2 * np.pi)) / 2)


def test_a_seed_fixes_the_draws_on_any_number_of_threads(model: pm.Model) -> None:
    first, second, other = (
        kiln.pymc.sample(model=model, **QUICK | change).posterior["rate"].values
        for change in ({}, {"cores": 1}, {"random_seed": 2})
    )
    np.testing.assert_array_equal(first, second)
    assert not np.array_equal(first, other)
    assert not np.array_equal(*first)


def test_options_reach_the_sampler(model: pm.Model) -> None:
    with model:
        shallow = kiln.pymc.sample(**QUICK | {"quiet": False}, var_names=["gap"], nuts={"max_treedepth": 1})
        bold, careful = (kiln.pymc.sample(**QUICK, target_accept=each) for each in (0.6, 0.99))
    assert list(shallow.posterior) == ["gap"]
    assert shallow.sample_stats["depth"].max() == 1
    assert careful.sample_stats["step_size"].max() < bold.sample_stats["step_size"].min()


def test_chains_start_from_the_initial_values() -> None:
    with pm.Model():
        pm.NormalMixture("x", [0.5, 0.5], [-1000, 1000], 1)
        for start in (-1000, 1000):
            trace = kiln.pymc.sample(**QUICK, initvals={"x": start}, init="adapt_diag")
            np.testing.assert_allclose(trace.posterior["x"], start, atol=6)


def test_new_data_counts() -> None:
    with pm.Model():
        pm.Normal("y", pm.Flat("x"), 0.01, observed=pm.Data("data", np.zeros(2)))
        for data in (np.zeros(2), np.full(300, 7.0)):
            pm.set_data({"data": data})
            np.testing.assert_allclose(kiln.pymc.sample(**QUICK).posterior["x"], data[0], atol=0.05)


def test_a_parameter_out_of_its_bounds_is_only_a_divergence() -> None:
    with pm.Model():
        pm.Normal("y", 0, pm.Normal("scale", 0.5, 1), observed=0.1)
        trace = kiln.pymc.sample(**QUICK)
    assert trace.posterior["scale"].min() > 0
    assert trace.sample_stats["diverging"].any()


@pytest.mark.filterwarnings("ignore:Scan return signature")
def test_a_model_with_a_scan() -> None:
    series = np.random.default_rng(0).normal(size=200)
    for t in range(1, len(series)):
        series[t] += 0.6 * series[t - 1]

    def autoregression(slope: Any, scale: Any, size: Any) -> Any:
        def step(previous: Any, slope: Any, scale: Any) -> Any:
            value = pm.Normal.dist(slope * previous, scale)
            return value, pm.pytensorf.collect_default_updates([value])

        return pytensor.scan(step, None, pt.zeros(()), [slope, scale], n_steps=len(series))[0]

    with pm.Model():
        scale = pm.Normal("scale", 0.1, 1)  # It often starts out of the bounds that the scan's body checks.
        pm.CustomDist("series", pm.Flat("slope"), scale, dist=autoregression, observed=series)
        slopes = kiln.pymc.sample(**QUICK | {"draws": 500, "chains": 4}).posterior["slope"]
    energy = series[:-1] @ series[:-1]
    assert float(slopes.mean()) == pytest.approx(series[:-1] @ series[1:] / energy, abs=0.2 * energy**-0.5)


@pytest.mark.parametrize("place", [pm.Potential, pm.Deterministic])
def test_a_failed_check_ends_the_sampling(place: Any) -> None:
    with pm.Model():
        x = pm.Normal("x")
        place("checked", Assert("x is too large")(x, x < 1.5))
        with pytest.raises(kiln.InputError, match="x is too large"):
            kiln.pymc.sample(**QUICK)


def test_a_model_that_cannot_start_says_why() -> None:
    with pm.Model():
        pm.HalfNormal("y", pm.HalfNormal("x"), observed=-1)
        with pytest.raises(pm.exceptions.SamplingError, match=r"'y': .*-inf"):
            kiln.pymc.sample(**QUICK)


def test_a_budget_that_is_too_small_is_reported() -> None:
    with pm.Model():
        pm.Potential("p", -(pt.linalg.inv(pt.eye(40) * 9 + pm.Normal("x", shape=(40, 40)) / 40).sum() ** 2))
        with pytest.raises(kiln.OutOfMemoryError):
            kiln.pymc.sample(**QUICK, memory_budget=64)


def test_ctrl_c_gives_the_draws_so_far(model: pm.Model, monkeypatch: pytest.MonkeyPatch) -> None:
    pressed = threading.Event()

    def press_once_drawing(_: object, chains: Any) -> None:
        if min(chain.finished_draws for chain in chains) > 200 and not pressed.is_set():
            pressed.set()
            _thread.interrupt_main()

    monkeypatch.setattr(pm.progress_bar.NutpieProgressBarManager, "update", press_once_drawing)
    trace = kiln.pymc.sample(model=model, **QUICK | {"draws": 10**6})
    assert 100 <= trace.posterior.sizes["draw"] < 10**6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": "slice"}, "cannot take step="),
        ({"return_inferencedata": False}, "cannot take return_inferencedata=False"),
        ({"init": "advi"}, "cannot take init='advi'"),
        ({"initvals": [{}, {}]}, "initvals for each chain"),
        ({"idata_kwargs": {"coords": {}}}, "coords in idata_kwargs"),
        ({"var_names": ["rate", "rat"]}, "named rat$"),
        ({"target_accept": 0.9, "nuts": {"target_accept": 0.8}}, "given twice"),
        ({"target_accept": 90}, "between 0 and 1"),
        ({"chains": 0}, "chains takes"),
        ({"tunes": 10}, "no argument `tunes`"),
    ],
)
def test_what_nutpie_cannot_do_is_refused(model: pm.Model, options: dict[str, Any], message: str) -> None:
    with pytest.raises(kiln.UsageError, match=message):
        kiln.pymc.sample(model=model, **options)


def test_discrete_variables_are_left_to_pymcs_samplers() -> None:
    with pm.Model():
        pm.Normal("y", pm.Bernoulli("coin", 0.5) + pm.Normal("x", 0, 0.01), 0.1, observed=1)
        with pytest.raises(kiln.UsageError, match="discrete variables coin"):
            kiln.pymc.sample()
        trace = pm.sample(backend="kiln", compute_convergence_checks=False, **QUICK | {"cores": 1})
    assert trace.posterior["coin"].all()


@pytest.mark.filterwarnings("ignore:.*cube")
def test_an_op_that_does_not_compile_is_left_to_pymcs_sampler() -> None:
    @wrap_py([pt.dscalar], [pt.dscalar])
    def cube(x: Any) -> Any:
        return np.asarray(x**3)

    with pm.Model():
        pm.Deterministic("cubed", cube(pm.Normal("x")))
        with pytest.raises(kiln.InputError, match=r'(?s)cube.*nuts_sampler="pymc"'):
            kiln.pymc.sample()
        posterior = pm.sample(backend="kiln", nuts_sampler="pymc", **QUICK | {"cores": 1}).posterior
    np.testing.assert_allclose(posterior["cubed"], posterior["x"] ** 3)


def test_a_random_draw_is_not_frozen() -> None:
    with pm.Model():
        pm.Deterministic("noisy", pm.Normal("x") + pm.Normal.dist())
        with pytest.raises(kiln.InputError, match="cannot compile"):
            kiln.pymc.sample(**QUICK)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("options", [{"mp_ctx": "fork"}, {"mp_ctx": "spawn"}, {"nuts_sampler": "nutpie"}])
def test_pymcs_own_sample_runs_on_kiln(model: pm.Model, options: dict[str, str]) -> None:
    sizes = {"tune": 300, "draws": 600}
    assert_has_the_known_moments(pm.sample(model=model, backend="kiln", **QUICK | sizes, **options))


def test_a_sampler_for_jax_is_refused(model: pm.Model) -> None:
    with pytest.raises(kiln.UsageError, match="only on JAX"):
        pm.sample(model=model, backend="kiln", nuts_sampler="numpyro")


def test_one_import_is_enough_and_nothing_else_compiles_or_starts() -> None:
    script = """
import sys
import kiln.pytensor
assert "pymc" not in sys.modules
import pymc as pm, nutpie, numba.core.event

starts = ("os.fork", "os.exec", "os.posix_spawn", "os.system", "subprocess.Popen")
started = []
sys.addaudithook(lambda event, arguments: event in starts and started.append(arguments))
with numba.core.event.install_recorder("numba:compile") as compiled, pm.Model():
    pm.Normal("y", 0, pm.HalfNormal("x"), observed=[1, 2])
    kiln.pymc.sample(idata_kwargs={"log_likelihood": True})
    pm.sample(backend="kiln", nuts_sampler="nutpie", progressbar=False)
    pm.sample(100, tune=100, backend="kiln", cores=1, progressbar=False)
assert not started and not compiled.buffer, (started, compiled.buffer)
"""
    assert "Grad" in subprocess.check_output([sys.executable, "-c", script], text=True)  # The progress bar.


def test_the_instances_are_freed(model: pm.Model) -> None:
    def loaded_libraries() -> set[str]:
        return {line for line in Path("/proc/self/maps").read_text().splitlines() if "/kiln-" in line}

    before = loaded_libraries()
    kiln.pymc.sample(model=model, **QUICK)
    assert loaded_libraries() <= before


def test_a_written_model_has_pymcs_density(model: pm.Model, tmp_path: Path) -> None:
    kiln.pymc.write(model, tmp_path / "m.kiln")
    written = kiln.compile(tmp_path / "m.kiln", weights=tmp_path / "m.npz")
    point = written.initial_point() + np.linspace(-1, 1, 6)
    logp, gradient = written.logp(point)
    interpreted = model.compile_logp(mode="FAST_COMPILE")
    assert logp == pytest.approx(
        interpreted(dict(zip(model.initial_point(), (point[:3], point[3], point[4:]))))
    )
    assert gradient == pytest.approx(approx_fprime(point, lambda x: written.logp(x).value), abs=1e-4)
    values = written.values(point)
    assert values._fields == ("mean", "rate", "shares", "gap")
    assert (values.rate, values.shares.sum()) == pytest.approx((np.exp(point[3]), 1))


def test_the_sample_finds_the_same_peak_from_c(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    sample = Path(__file__).parents[2] / "samples/pymc_to_c"
    monkeypatch.chdir(tmp_path)
    script = runpy.run_path(str(sample / "decay.py"))
    command = Path(os.environ["KILN_BUILD_FOLDER"], "bin/kiln")
    subprocess.check_call([command, "build", "decay.kiln", "--weights", "decay.npz"])
    link = ["-I.", "-L.", "-ldecay", "-Wl,-rpath,$ORIGIN"]
    subprocess.check_call([os.environ.get("CC", "cc"), sample / "main.c", *link, "-o", "decay"])
    peak = dict(map(str.split, subprocess.check_output("./decay", text=True).splitlines()))
    for name, truth in script["TRUTH"].items():
        draws = script["trace"].posterior[name].values
        assert abs(draws.mean() - truth) < 4 * draws.std()
        assert abs(draws.mean() - float(peak[name])) < 0.5 * draws.std()
