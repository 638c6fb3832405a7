"""Cases for what only a GPU has, at sizes that the stand-in cannot run."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx_models
from case import MODELS, Case, Request, Sizes, calls_at, scaled
from numpy.random import Generator
from options import REPOSITORY
from workloads.common.data import noise

REPEATED = "answers", "repeated"
MILLION = 1 << 20
ROUNDED = 5e-3  # Where a last bit can decide which half or code a value is rounded to.


def pattern(rng: Generator, *shape: int) -> Any:
    """Noise that repeats soon enough to be compressed."""
    return np.resize(noise(rng, 2039), shape)


def device_data(scale: float) -> Iterator[Case]:
    """Each call has other values, so that none can pass on those of the last."""
    rng = np.random.default_rng(0)

    def mix(rows: int) -> Request:
        x, w = pattern(rng, rows, 512), pattern(rng, 512, 256)
        half, picks = pattern(rng, rows, 512).astype(np.float16), rng.integers(512, size=rows, dtype=np.int32)
        return "mix", {"x": x, "w": w, "half": half, "picks": picks, "gain": 2.0}

    calls = [mix(scaled(rows, scale**2)) for rows in (32_768, 32_768, 333)]
    yield Case(
        "device_arguments", MODELS / "streams.kiln", calls, ["answers", "on_device", "behind_a_stream"]
    )
    yield Case("dlpack", MODELS / "streams.kiln", calls[:2], ["from_torch", "from_jax"])

    def batch(rows: int, spread: int) -> Request:
        return "train", {"x": pattern(rng, rows, 64), "target": spread * pattern(rng, rows, 8)}

    source = MODELS / "two_devices.kiln"
    yield Case("two_devices", source, [batch(scaled(512, scale), 1)] * 3, ["answers", "behind_a_stream"])
    rows = scaled(16_384, scale**2)
    batches = [batch(rows if step < 6 else rows // 2, step) for step in range(1, 7)]
    yield Case("training_uploads", source, batches, ["kiln_train"], tolerance=2e-3)

    sizes = f"-DC={scaled(256, scale)}", f"-DSIDE={scaled(96, scale, least=8)}"
    images = {name: pattern(rng, 2, 3, *[scaled(96, scale, least=8)] * 2) for name in ("x", "x2")}
    source = REPOSITORY / "tests/cuda/two_networks.kiln"
    calls = [("one", images), ("both", images)]
    yield Case("two_networks", source, calls, ["answers", "side_by_side"], build_options=sizes)


def whole_gpu(scale: float) -> Iterator[Case]:
    """Work that is spread over many blocks. Some sizes leave the last block short."""

    def case(name: str, dims: str, **sizes: Sizes) -> Case:
        calls = calls_at(scale, dims, **sizes)
        return Case(name, MODELS / f"{name}.kiln", calls, REPEATED, has_failures="outside" in sizes)

    batches: Sizes = [(1000, 4096), (100, 65_537), (300, 33)]
    yield case("scalar_recurrences", "TB", columns=batches, outer_loop=batches, pendulums=batches)
    batches = [(500, 16), (50, 1001)]
    yield case("wide_recurrences", "TB", narrow=batches, wide=batches, gated=batches)
    targets: Sizes = [(MILLION, 31), (1_000_003, 5000), (MILLION, MILLION), (2000, 100)]
    yield case(
        "scatters",
        "NM",
        sums=targets,
        outside=targets[::2],
        skewed=targets,
        rows=[(100_003, 10), (100_003, 30_000)],
        pooling=[(32, 56)],
    )
    rows: Sizes = [(1, MILLION), (8, MILLION), (3, 1_000_003), (100, 10_007)]
    yield case("long_rows", "NM", sorts=[rows[0], *rows[2:]], scans=rows, reductions=[*rows, (1 << 18, 3)])


def vendor_libraries(scale: float) -> Iterator[Case]:
    """From just above the sizes at which cuSOLVER, trsm and cuFFT take over."""
    systems: Sizes = [(1, 129, 1), (4, 256, 300), (1, 1024, 7)]
    matrices: Sizes = [(1, 129, 129), (2, 500, 130), (2, 130, 500)]
    lines: Sizes = [(1, MILLION), (3, 100_003), (500, 3000), (4096, 60)]
    models = {
        "factorizations": calls_at(scale, "BNM", definite=systems, general=systems, faulty=[(3, 200)]),
        "spectra": calls_at(
            scale, "BNM", orthogonal=matrices, symmetric=[(1, 129), (2, 400)], singular=matrices
        ),
        "transforms": calls_at(scale, "NM", complex=lines, real=lines),
    }
    for name, calls in models.items():
        for dtype in "f32", "f64":
            source = MODELS / f"{name}.kiln"
            yield Case(f"{name}_{dtype}", source, calls, REPEATED, build_options=[f"-DF={dtype}"])


def memory_limits(scale: float) -> Iterator[Case]:
    """Under the least budget a loop replays its steps many times, so these are short."""
    calls = calls_at(scale**2, "N", hold=[(1000,), (4 * MILLION,)])
    yield Case("out_of_memory", MODELS / "out_of_memory.kiln", calls, ["out_of_memory"])
    for model, calls in {
        "scalar_recurrences": calls_at(scale, "TB", columns=[(100, 300)], outer_loop=[(50, 300)]),
        "wide_recurrences": calls_at(scale, "TB", gated=[(40, 32)]),
    }.items():
        for call in calls:
            yield Case(f"budget_{call[0]}", MODELS / f"{model}.kiln", [call], ["budgets"])


def formats(scale: float) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    calls = calls_at(scale, "N", product=[(1024,)])
    yield Case("tf32", MODELS / "products.kiln", calls, gpu_options=["--tf32"], tolerance=2e-3)
    calls = calls_at(scale, "B", products=[(1,), (300,)], few_rows=[()])
    width = [f"-DN={scaled(1024, scale)}"]
    yield Case("narrow_weights", MODELS / "narrow_weights.kiln", calls, REPEATED, build_options=width)

    calls = [("forward", {"x": pattern(rng, scaled(count, scale), 3, 32, 32)}) for count in (1, 64)]
    yield Case("onnx_network", onnx_models.convolutional(np.float32), calls)
    yield Case("onnx_halves", onnx_models.convolutional(np.float16), calls, tolerance=ROUNDED)
    yield Case("onnx_quantized", onnx_models.quantized(), calls, tolerance=ROUNDED)
    yield Case(
        "external_weights",
        onnx_models.convolutional(np.float32),
        calls,
        REPEATED,
        gpu_options=["--external-weights"],
    )


def large_sizes(scale: float) -> Iterator[Case]:
    """Very many elements, rows or small matrices. The largest call takes 5 GB."""
    calls = calls_at(
        scale,
        "NM",
        long_sum=[(5_000_000_000,)],
        long_table=[(70_000, 70_001)],
        rows=[(3_000_000, 5), (100_000, 100)],
        products=[(300_000, 5), (70_000, 20)],
        factors=[(200_000, 4), (70_000, 12)],
        spectra=[(100_000, 3), (70_000, 10)],
        filter=[(32, 112), (70_000, 4)],
    )
    yield Case("large_sizes", MODELS / "large_sizes.kiln", calls, is_usual=scale >= 1)
