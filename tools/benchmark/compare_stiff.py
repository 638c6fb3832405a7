#!/usr/bin/env python3
"""Times the gradient of a fit of Robertson's stiff system in Kiln and in diffrax, at equal accuracy."""

import functools
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from contenders import Kiln, confine_to_cpus
from measurement import time_in_turns
from options import count, make_parser
from report import cpu_name, milliseconds, table_row
from scipy.integrate import solve_ivp

MODEL = Path(__file__).parent / "models/robertson_grad.kiln"
TIMES = np.concatenate([[0], np.logspace(-4, 5, 40)])
TRUE_RATES = np.array([0.04, 3e7, 1e4])
GUESS = np.log(TRUE_RATES * [1.5, 0.7, 1.3])
WEIGHTS = np.array([1, 1e4, 1])
TOLERANCES = [10 ** (-half / 2) for half in range(4, 23)]


def slope(rates: Any, y: Any) -> list[Any]:
    a, b, c = rates[0] * y[0], rates[1] * y[1] * y[1], rates[2] * y[1] * y[2]
    return [c - a, a - b - c, b]


def with_sensitivities(log_rates: Any) -> tuple[Any, Any]:
    """The solution and its derivatives, by SciPy, from equations that a complex step derives."""

    def extended(_: float, state: Any) -> Any:
        y, *columns = state.reshape(4, 3)
        nudges = zip(np.eye(3), columns, strict=True)
        moved = [np.imag(slope(np.exp(log_rates + 1e-30j * e), y + 1e-30j * dy)) / 1e-30 for e, dy in nudges]
        return np.concatenate([slope(np.exp(log_rates), y), *moved])

    found = solve_ivp(extended, TIMES[[0, -1]], np.eye(12)[0], "Radau", TIMES, rtol=1e-11, atol=1e-15)
    states = found.y.T.reshape(-1, 4, 3)
    return states[:, 0], states[:, 1:]


class InKiln:
    def __init__(self, command: str, folder: Path, measured: Any, threads: int) -> None:
        self._folder, self._measured = folder, measured
        self.kiln = Kiln(command, MODEL, folder, threads)

    def gradient(self, rtol: float) -> Any:
        np.savez(self._folder / "inputs.npz", log_rates=GUESS, ts=TIMES, measured=self._measured, rtol=rtol)
        return self.kiln.results()["gradient"]

    def median_seconds(self, duration: float) -> float:
        return self.kiln.median_seconds(duration)


@dataclass
class InDiffrax:
    """It is timed at the last tolerance that it was given."""

    compiled: Callable[[Any, float], Any]
    rtol: float = 0

    def gradient(self, rtol: float) -> Any:
        self.rtol = rtol
        return np.asarray(self.compiled(GUESS, rtol))

    def median_seconds(self, duration: float) -> float:
        times: list[float] = []
        while sum(times) < duration:
            start = time.perf_counter()
            self.gradient(self.rtol)
            times.append(time.perf_counter() - start)
        return statistics.median(times)


def diffrax_contenders(measured: Any) -> dict[str, InDiffrax]:
    os.environ["JAX_ENABLE_X64"] = "1"
    # JAX counts the CPUs when it is imported, so that waits until they are confined.
    import diffrax
    import jax

    def loss(solver: Any, adjoint: Any, log_rates: Any, rtol: float) -> Any:
        term = diffrax.ODETerm(lambda _, y, rates: jax.numpy.stack(slope(rates, y)))
        solution = diffrax.diffeqsolve(
            *(term, solver, 0, TIMES[-1], None, np.eye(3)[0], jax.numpy.exp(log_rates)),
            saveat=diffrax.SaveAt(ts=TIMES),
            stepsize_controller=diffrax.PIDController(rtol=rtol, atol=1e-5 * rtol, step_ts=TIMES),
            adjoint=adjoint,
        )
        return (((solution.ys - measured) * WEIGHTS) ** 2).sum()

    modes = {
        "reverse": (jax.grad, diffrax.RecursiveCheckpointAdjoint(checkpoints=512)),
        "forward": (jax.jacfwd, diffrax.ForwardMode()),
    }
    return {
        f"diffrax Kvaerno5, {mode}": InDiffrax(
            jax.jit(derive(functools.partial(loss, diffrax.Kvaerno5(), adjoint)))
        )
        for mode, (derive, adjoint) in modes.items()
    }


def main() -> None:
    parser = make_parser(__doc__, scalable=False)
    parser.add_argument("--rounds", type=count, default=5, metavar="N", help="(default: %(default)s)")
    parser.add_argument("--error", type=float, default=1e-6, help="of the gradient (default: %(default)s)")
    options = parser.parse_args()
    confine_to_cpus(options.threads)

    measured, _ = with_sensitivities(np.log(TRUE_RATES))
    ys, sensitivities = with_sensitivities(GUESS)
    exact = np.einsum("tj,tij->i", 2 * (ys - measured) * WEIGHTS**2, sensitivities)

    with tempfile.TemporaryDirectory(prefix="kiln-benchmark-") as folder:
        ours = InKiln(options.kiln, Path(folder), measured, options.threads)
        contenders: dict[str, InKiln | InDiffrax] = {"Kiln": ours, **diffrax_contenders(measured)}
        settings = {}
        for name, contender in contenders.items():
            # Each gets the loosest tolerance that is accurate enough.
            for rtol in TOLERANCES:
                error = np.linalg.norm(contender.gradient(rtol) - exact) / np.linalg.norm(exact)
                if error <= options.error:
                    break
            else:
                raise SystemExit(f"{name} does not reach an error of {options.error}")
            settings[name] = f"{rtol:.0e}", f"{error:.1e}"
        seconds = {name: min(rounds) for name, rounds in time_in_turns(contenders, options.rounds).items()}

    print(f"{cpu_name()}; threads: {options.threads}; Kiln's build: {ours.kiln.build_seconds:.1f} s\n")
    print(table_row("contender", "rtol", "error", "time (ms)", "over Kiln's"))
    print("|---|---:|---:|---:|---:|")
    for name, taken in seconds.items():
        print(table_row(name, *settings[name], milliseconds(taken), f"{taken / seconds['Kiln']:.0f}"))


if __name__ == "__main__":
    main()
