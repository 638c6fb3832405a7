#!/usr/bin/env python3
"""Times the log density of PyMC models, with its gradient, under PyTensor's modes for Kiln, Numba and JAX."""

import os
import statistics
import tempfile
import time
from argparse import ArgumentParser
from typing import Any

import numpy as np
from contenders import confine_to_cpus
from measurement import time_in_turns
from options import count
from peer_process import median_seconds
from report import cpu_name, table_row

MODES = ["KILN", "NUMBA", "JAX"]
CALLS_AT_ONCE = 10  # The shortest take little longer than reading the clock.


class InMode:
    """The function that PyMC's own NUTS calls."""

    def __init__(self, model: Any, mode: str, start: dict[str, Any], point: Any) -> None:
        from pymc.model.transform.optimization import freeze_dims_and_data

        if mode == "JAX":  # It needs static shapes.
            model = freeze_dims_and_data(model)
        by_name = {x.name: x for x in model.value_vars}
        began = time.perf_counter()
        self._function = model.logp_dlogp_function(
            [by_name[name] for name in start], initial_point=start, ravel_inputs=True, mode=mode
        )._pytensor_function
        self._function.trust_input, self._point = True, point
        self.results = np.hstack(self._function(point))
        self.compile_seconds = time.perf_counter() - began

    def median_seconds(self, duration: float) -> float:
        def calls() -> None:
            for _ in range(CALLS_AT_ONCE):
                np.asarray(self._function(self._point)[1])

        return median_seconds(calls, duration) / CALLS_AT_ONCE


def compare(name: str, model: Any, rounds: int) -> tuple[float, float]:
    """Prints a row, and gives the ratios for calls and for compiling."""
    start = model.initial_point(0)
    centre = np.hstack([x.ravel() for x in start.values()])
    point = centre + np.random.default_rng(1).uniform(-0.3, 0.3, centre.size)
    contenders = {mode: InMode(model, mode, start, point) for mode in MODES}
    ours = contenders["KILN"]
    for mode, peer in contenders.items():
        if not np.linalg.norm(ours.results - peer.results) <= 1e-8 * np.linalg.norm(peer.results):
            raise SystemExit(f"{name}: Kiln and {mode} disagree")
    seconds = {mode: min(times) for mode, times in time_in_turns(contenders, rounds).items()}
    ratio = min(seconds["NUMBA"], seconds["JAX"]) / seconds["KILN"]
    cells = [f"{seconds[mode] * 1e6:,.1f} ({contenders[mode].compile_seconds:.1f})" for mode in MODES]
    print(table_row(name, *cells, f"{ratio:.1f}"), flush=True)
    return ratio, contenders["NUMBA"].compile_seconds / ours.compile_seconds


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", help="default: all")
    parser.add_argument("--rounds", type=count, default=5, metavar="N", help="(default: %(default)s)")
    options = parser.parse_args()
    confine_to_cpus(1)

    with tempfile.TemporaryDirectory(prefix="kiln-benchmark-") as cache:
        # The libraries read these, and count the CPUs, when they are imported.
        os.environ.update(
            KILN_CACHE_DIR=cache, NUMBA_CACHE_DIR=cache, PYTENSOR_FLAGS=f"base_compiledir={cache}"
        )
        import jax
        from pymc_models import MODELS

        import kiln.pytensor  # noqa: F401

        jax.config.update("jax_cpu_enable_async_dispatch", False)
        if unknown := set(options.names) - MODELS.keys():
            parser.error(f"unknown model {min(unknown)}: choose from {', '.join(MODELS)}")
        print(f"{cpu_name()}; one CPU; µs for a call, and in brackets seconds to compile\n")
        print(table_row("model", "Kiln", "Numba", "JAX", "ratio"))
        print("|---|---:|---:|---:|---:|")
        ratios = [
            compare(name, MODELS[name](np.random.default_rng(0)), options.rounds)
            for name in options.names or MODELS
        ]
    calls, compiling = map(statistics.geometric_mean, zip(*ratios))
    print(f"\nGeometric means: {calls:.1f} for calls, and {compiling:.0f} for compiling beside Numba.")


if __name__ == "__main__":
    main()
