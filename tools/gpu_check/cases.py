"""What the GPU check runs: the test programs, the samples, very large calls, and the benchmark's workloads."""

import re
from ast import literal_eval
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from options import REPOSITORY
from packed_case import PERIOD
from workloads import WORKLOAD_NAMES, Arrays, load_workload
from workloads.common.data import noise

Call = tuple[str, Mapping[str, Any]]

# All of them would make the check too large to copy and too long to run. Others are packed by name.
USUAL_WORKLOADS = {
    "attention",
    "conv_train",
    "elementwise",
    "garch_grad",
    "hmm_grad",
    "kalman_batch_grad",
    "kalman_grad",
    "logreg_grad",
    "long_rnn",
    "lstm_grad",
    "matmul",
    "mlp_train",
    "ode_ensemble",
    "ode_grad",
    "psi2_grad",
    "softmax_norm",
}

# Their long calls wait for the GPU millions of times, which takes minutes.
LONG_CHAINS = {"sampling"}

# A packed input repeats after PERIOD elements, which would spoil covariances, sorted times and a graph.
LARGEST_SIZES = {"batched_cholesky": PERIOD // (6 * 6), "cox_grad": PERIOD, "gcn_train": PERIOD // 8}


@dataclass(frozen=True)
class Case:
    name: str
    source: Path
    calls: list[Call]  # Made in order on one instance. If the case is timed, it is by the last.
    is_timed: bool = True
    weights: Arrays = field(default_factory=dict)
    build_options: list[str] = field(default_factory=list)
    zeros: list[tuple[int, str]] = field(default_factory=list)  # The calls and results whose answer is 0.

    @property
    def is_usual(self) -> bool:
        return self.name in USUAL_WORKLOADS or self.name not in WORKLOAD_NAMES


def read_value(text: str) -> Any:
    """A value in a test program's comment."""
    if re.search("nan|inf", text):
        return np.array(literal_eval(re.sub(r"-?(nan|inf)", r"'\g<0>'", text)), float)
    return np.array(literal_eval(text.replace("true", "True").replace("false", "False")))


def read_values(words: str) -> dict[str, Any]:
    return {name: read_value(value) for name, value in re.findall(r"(\w+)=(\S+)", words)}


def test_programs(scale: float) -> Iterator[Case]:
    """Their long calls, which cannot be scaled, are left out below full size."""
    for source in sorted((REPOSITORY / "tests/programs").glob("*.kiln")):
        text = source.read_text()
        kinds = "(?: native)?" if scale >= 1 and source.stem not in LONG_CHAINS else ""
        lines = re.findall(rf"^# expect{kinds}: (\w+)(.*?)->(?: fails.*|(.*))", text, re.MULTILINE)
        yield Case(
            f"test_{source.stem}",
            source,
            [(entry, read_values(arguments)) for entry, arguments, _ in lines],
            is_timed=False,
            build_options=[
                f"--dim={word}" for line in re.findall("# dim: (.*)", text) for word in line.split()
            ],
            zeros=[
                (index, name)
                for index, (_, _, results) in enumerate(lines)
                for name in re.findall(r"(\w+)=[][,0]+(?!\S)", results)
            ],
        )


def samples(scale: float) -> Iterator[Case]:
    """Each trains twice, so that the second loss checks the first update."""
    rng = np.random.default_rng(0)

    def scaled(size: int, least: int = 2) -> int:
        return max(least, round(scale * size))

    def sample(source: str, first: Call, step: Call) -> Case:
        return Case(Path(source).parent.name, REPOSITORY / "samples" / source, [first, step, step])

    months = np.arange(scaled(120, least=36))
    series = {"series": 50 + 0.1 * months + 5 * np.sin(months * np.pi / 6) + rng.normal(size=months.size)}
    yield sample("quickstart/forecast.kiln", ("predict", series), ("fit", series))
    yield sample(
        "kalman/kalman.kiln",
        ("simulate", {"push_noise": 0.2, "sensor_noise": 3.0, "T": scaled(2000)}),
        ("fit", {"seen": rng.normal(size=(scaled(2000), 2)).cumsum(0)}),
    )
    yield sample(
        "ode_inverse/predators.kiln",
        ("simulate", {"start": [2, 1], "rates": [1.5, 1, 0.8, 0.6], "T": scaled(80)}),
        ("fit", {"counts": rng.uniform(0.5, 3, (scaled(80), 2))}),
    )
    x = rng.uniform(-3, 3, scaled(500))
    points = {"x": x, "y": np.sin(2 * x) + rng.normal(0, 0.1, x.size)}
    yield sample("sparse_gp/gp.kiln", ("predict", {**points, "at": [-1, 0, 1]}), ("fit", points))
    text = rng.integers(32, 127, (scaled(16), scaled(64, least=3)))
    yield sample("char_lstm/writer.kiln", ("write", {"T": scaled(20)}), ("train", {"text": text}))
    batch = {
        "images": rng.integers(256, size=(scaled(64), 28, 28)),
        "labels": rng.integers(10, size=scaled(64)),
    }
    yield sample("fashion_mnist/classifier.kiln", ("evaluate", batch), ("train", batch))

    rows = {"x": noise(rng, scaled(512), 64), "target": noise(rng, scaled(512), 8)}
    yield Case("two_devices", Path(__file__).with_name("two_devices.kiln"), [("train", rows)] * 3)


def large_sizes(scale: float) -> Iterator[Case]:
    """Many small rows or matrices, and a few large ones. The largest call takes 5 GB."""
    sizes = {
        "long_sum": [(5_000_000_000, 0)],
        "long_table": [(70_000, 70_001)],
        "rows": [(3_000_000, 5), (100_000, 100), (3, 1_000_003)],
        "scatter": [(1_000_000, 31), (1_000_000, 1_000_000)],
        "products": [(300_000, 5), (70_000, 20)],
        "factors": [(200_000, 4), (70_000, 12), (1, 1500)],
        "spectra": [(100_000, 3), (70_000, 10), (1, 256)],
        "transform": [(100_000, 60), (2, 1 << 20), (1, 100_003)],
        "filter": [(32, 112), (70_000, 4)],
    }
    calls: list[Call] = [(entry, {"N": n, "M": m}) for entry, pairs in sizes.items() for n, m in pairs]
    if scale >= 1:
        yield Case("large_sizes", Path(__file__).with_name("large_sizes.kiln"), calls, is_timed=False)


def workloads(scale: float) -> Iterator[Case]:
    for name in WORKLOAD_NAMES:
        workload = load_workload(name)
        rng = np.random.default_rng(0)
        (entry,) = re.findall(r"^export fn (\w+)", workload.model.read_text(), re.MULTILINE)
        size = max(2, round(scale * workload.size))
        call = entry, workload.make_inputs(rng, min(size, LARGEST_SIZES.get(name, size)))
        yield Case(
            name,
            workload.model,
            [call] * (2 if workload.optimizer else 1),
            weights=workload.make_weights(rng),
        )


def all_cases(scale: float) -> dict[str, Case]:
    return {
        case.name: case for kind in (test_programs, samples, large_sizes, workloads) for case in kind(scale)
    }
