"""Measures one workload: checks that the contenders agree, and then times them in turns."""

import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from contenders import BenchmarkError, Kiln, Peer
from workloads import Arrays, Workload, load_arrays, peer_of

ROUND_SECONDS = 0.3
SETTLE_SECONDS = 0.2  # The last contender's threads spin for a while before they sleep.

# Limits on the norm of a difference, relative to the norm of the peer's result.
TOLERANCES = {"float32": 2e-4, "float64": 1e-8}
STEP_TOLERANCE = 1e-2  # A step of training is so small that rounding the weight takes most of its digits.


class Contender(Protocol):
    def median_seconds(self, duration: float) -> float: ...


@dataclass(frozen=True)
class Settings:
    kiln: str
    peers: list[str]
    threads: int
    rounds: int
    scale: float


@dataclass(frozen=True)
class Measurement:
    build_seconds: float
    errors: dict[str, float]  # For each variant of a peer, Kiln's largest relative difference from it.
    rounds: dict[str, list[float]]  # For Kiln and each variant, the median seconds of a call in each round.

    def seconds(self, contender: str) -> float | None:
        """The fastest round of Kiln, or of any variant of a peer. Other work can only slow a round."""
        times = (min(rounds) for name, rounds in self.rounds.items() if peer_of(name) == contender)
        return min(times, default=None)

    def ratio(self) -> float | None:
        """The fastest peer's time over Kiln's."""
        ours = min(self.rounds["kiln"])
        return min((min(self.rounds[variant]) / ours for variant in self.errors), default=None)


def check_agreement(results: Arrays, peer: str, expected: Arrays, initial_weights: Arrays) -> float:
    """Gives the largest relative error. Trained weights are judged by how they changed."""
    errors = []
    for name, theirs in expected.items():
        ours = results.get(name)
        if ours is None or ours.shape != theirs.shape or ours.dtype != theirs.dtype:
            raise BenchmarkError(f"Kiln has no `{name}` of {theirs.dtype}{list(theirs.shape)}, as {peer} has")
        magnitude = np.linalg.norm(theirs.astype(float) - initial_weights.get(name, 0))
        error = float(np.linalg.norm(theirs.astype(float) - ours) / magnitude)
        tolerance = STEP_TOLERANCE if name in initial_weights else TOLERANCES[theirs.dtype.name]
        if not error <= tolerance:  # NaN fails too.
            raise BenchmarkError(f"Kiln and {peer} differ in `{name}` by {error:.1e}, above {tolerance:.0e}")
        errors.append(error)
    return max(errors)


def time_in_turns(contenders: Mapping[str, Contender], count: int) -> dict[str, list[float]]:
    rounds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(count):
        for name, contender in contenders.items():
            time.sleep(SETTLE_SECONDS)
            rounds[name].append(contender.median_seconds(ROUND_SECONDS))
    return rounds


def measure(workload: Workload, settings: Settings) -> Measurement:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="kiln-benchmark-")))
        workload.save_data(folder, settings.scale)
        kiln = Kiln(settings.kiln, workload.model, folder, settings.threads)  # Timed, so before the peers.
        peers: dict[str, Peer] = {
            variant: cleanup.enter_context(closing(Peer(name, workload, variant, folder)))
            for name in settings.peers
            for variant in workload.variants(name)
        }
        results, weights = kiln.results(workload.optimizer is not None), load_arrays(folder / "weights.npz")
        errors = {
            name: check_agreement(results, name, peer.results(), weights) for name, peer in peers.items()
        }
        return Measurement(
            kiln.build_seconds, errors, time_in_turns({"kiln": kiln, **peers}, settings.rounds)
        )
