"""What the GPU check runs, in order: its own cases, the test programs, the samples and the benchmark."""

import re
from ast import literal_eval
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import gpu_cases
import numpy as np
from case import Case, Request, scaled
from options import REPOSITORY
from packed_case import PERIOD
from workloads import WORKLOAD_NAMES, load_workload

# All of them would make the check too large to copy and too long to run. Others are packed by name.
USUAL_WORKLOADS = {
    "attention",
    "conv_train",
    "elementwise",
    "garch_grad",
    "gp_grad",
    "heston_greeks",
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
    "pagerank_grad",
    "psi2_grad",
    "softmax_norm",
    "stft_loss_grad",
}

# For each way of saving memory, a workload and a size at which its least budget is soon done.
BUDGETED_SIZES = {"attention": 256, "conv_train": 8, "hmm_grad": 300, "lstm_grad": 30, "psi2_grad": 200}

# Their long calls wait for the GPU millions of times, which takes minutes.
LONG_CHAINS = {"sampling"}

# Each takes minutes to build for a GPU, so they are packed only by name.
SLOW_BUILDS = {"differential_equation_kinks", "differential_equation_searches"}

# A packed input repeats after PERIOD elements, which would spoil covariances, sorted times and a graph.
LARGEST_SIZES = {"batched_cholesky": PERIOD // (6 * 6), "cox_grad": PERIOD, "gcn_train": PERIOD // 8}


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
            build_options=[
                f"--dim={word}" for line in re.findall("# dim: (.*)", text) for word in line.split()
            ],
            has_failures=True,
            is_usual=source.stem not in SLOW_BUILDS,
            zeros=[
                (index, name)
                for index, (_, _, results) in enumerate(lines)
                for name in re.findall(r"(\w+)=[][,0]+(?!\S)", results)
            ],
        )


def samples(scale: float) -> Iterator[Case]:
    """Each trains twice, so that the second loss checks the first update."""
    rng = np.random.default_rng(0)

    def sized(size: int, least: int = 2) -> int:
        return scaled(size, scale, least)

    def sample(source: str, first: Request, step: Request) -> Case:
        path = REPOSITORY / "samples" / source
        return Case(Path(source).parent.name, path, [first, step, step], ["answers", "timed"])

    months = np.arange(sized(120, least=36))
    series = {"series": 50 + 0.1 * months + 5 * np.sin(months * np.pi / 6) + rng.normal(size=months.size)}
    yield sample("quickstart/forecast.kiln", ("predict", series), ("fit", series))
    yield sample(
        "kalman/kalman.kiln",
        ("simulate", {"push_noise": 0.2, "sensor_noise": 3.0, "T": sized(2000)}),
        ("fit", {"seen": rng.normal(size=(sized(2000), 2)).cumsum(0)}),
    )
    yield sample(
        "ode_inverse/predators.kiln",
        ("simulate", {"start": [2, 1], "rates": [1.5, 1, 0.8, 0.6], "T": sized(80)}),
        ("fit", {"counts": rng.uniform(0.5, 3, (sized(80), 2))}),
    )
    x = rng.uniform(-3, 3, sized(500))
    points = {"x": x, "y": np.sin(2 * x) + rng.normal(0, 0.1, x.size)}
    yield sample("sparse_gp/gp.kiln", ("predict", {**points, "at": [-1, 0, 1]}), ("fit", points))
    text = rng.integers(32, 127, (sized(16), sized(64, least=3)))
    yield sample("char_lstm/writer.kiln", ("write", {"T": sized(20)}), ("train", {"text": text}))
    batch = {
        "images": rng.integers(256, size=(sized(64), 28, 28)),
        "labels": rng.integers(10, size=sized(64)),
    }
    yield sample("fashion_mnist/classifier.kiln", ("evaluate", batch), ("train", batch))


def workload_case(name: str, scale: float, size: int | None = None) -> Case:
    workload = load_workload(name)
    rng = np.random.default_rng(0)
    (entry,) = re.findall(r"^export fn (\w+)", workload.model.read_text(), re.MULTILINE)
    size = scaled(size or workload.size, scale)
    call = entry, workload.make_inputs(rng, min(size, LARGEST_SIZES.get(name, size)))
    return Case(
        name,
        workload.model,
        [call] * (2 if workload.optimizer else 1),
        ["answers", "on_device", "timed"],
        weights=workload.make_weights(rng),
        is_usual=name in USUAL_WORKLOADS,
    )


def budgeted_workloads(scale: float) -> Iterator[Case]:
    for name, size in BUDGETED_SIZES.items():
        yield replace(workload_case(name, scale, size), name=f"budget_{name}", trials=["budgets"])


def workloads(scale: float) -> Iterator[Case]:
    return (workload_case(name, scale) for name in WORKLOAD_NAMES)


def all_cases(scale: float) -> dict[str, Case]:
    """What the stand-in can say least about comes first, in case time runs out."""
    kinds = (
        gpu_cases.whole_gpu,
        gpu_cases.vendor_libraries,
        gpu_cases.device_data,
        gpu_cases.formats,
        gpu_cases.memory_limits,
        budgeted_workloads,
        workloads,
        test_programs,
        samples,
        gpu_cases.large_sizes,
    )
    return {case.name: case for kind in kinds for case in kind(scale)}
