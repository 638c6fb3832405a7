"""Times JAX and PyTorch on a packed case that is one of the benchmark's workloads."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import distributions
from pathlib import Path
from threading import Timer

import numpy as np
from comparison import Mismatch
from contenders import BenchmarkError, Peer
from outcome import Outcome
from packed_case import PackedCase
from workloads import PEERS, Variant, load_workload, peer_of

COMPILING_SHARE = 0.7  # Of the time for a workload.
LEAST_SECONDS = 0.2  # In which a peer that is ready can say so.


def installed_peers() -> dict[str, str]:
    """Their versions."""
    found = {name: next(iter(distributions(name=name)), None) for name in PEERS}
    return {name: package.version for name, package in found.items() if package}


@contextmanager
def attempt(peer: Peer, variant: Variant, end: float, outcome: Outcome) -> Iterator[None]:
    """A peer that fails, takes too long or does not give the CPU's answers is no fault of Kiln's."""
    timer = Timer(max(LEAST_SECONDS, end - time.monotonic()), peer.kill)
    timer.start()
    try:
        yield
    except (BenchmarkError, BrokenPipeError, Mismatch) as problem:
        reason = "its time ran out" if time.monotonic() >= end else str(problem).splitlines()[-1]
        outcome.notes.append(f"no time for {variant}: {reason}")
        peer.kill()
    finally:
        timer.cancel()


def time_peers(case: PackedCase, outcome: Outcome, duration: float, timeout: float) -> None:
    """Notes the time of each peer's fastest variant. They compile side by side, and are timed in turn."""
    start = time.monotonic()
    if timeout <= duration:
        outcome.notes.append("no time was left for the peers")
        return
    workload = load_workload(case.name)
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        np.savez(folder / "inputs.npz", **case.inputs(0))
        np.savez(folder / "weights.npz", **case.weights())
        peers = {
            variant: cleanup.enter_context(closing(Peer(f"{name}_gpu", workload, variant, folder)))
            for name in installed_peers()
            for variant in workload.variants(name)
        }
        right = []
        for variant, peer in peers.items():
            with attempt(peer, variant, start + COMPILING_SHARE * timeout, outcome):
                results = peer.results()
                case.compare(0, {name: results[name] for name in workload.result_names})
                right.append(variant)
        for variant in right:
            with attempt(peers[variant], variant, start + timeout, outcome):
                seconds = peers[variant].median_seconds(duration)
                outcome.times[peer_of(variant)] = min(seconds, outcome.times.get(peer_of(variant), seconds))
