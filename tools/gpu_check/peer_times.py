"""Times JAX and PyTorch on a packed case that is one of the benchmark's workloads."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from threading import Timer

import numpy as np
from contenders import BenchmarkError, Peer
from packed_case import Mismatch, PackedCase
from workloads import PEERS, WORKLOAD_NAMES, Variant, load_workload, peer_of


def installed_peers() -> list[str]:
    return [name for name in PEERS if find_spec(name)]


@contextmanager
def deadline(seconds: float, stop: Callable[[], None]) -> Iterator[None]:
    timer = Timer(seconds, stop)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def reporting_failure(case: PackedCase, variant: Variant) -> Iterator[None]:
    """A peer that fails, or does not give the CPU's answers, is no fault of Kiln's."""
    try:
        yield
    except (BenchmarkError, Mismatch) as problem:
        print(f"{case.name}: no time for {variant}: {str(problem).splitlines()[-1]}", file=sys.stderr)


def time_peers(case: PackedCase, duration: float, timeout: float) -> dict[str, float]:
    """The time of each peer's fastest variant. They compile side by side, and are then timed in turn."""
    if case.name not in WORKLOAD_NAMES:
        return {}
    workload = load_workload(case.name)
    suffix = "_gpu" if case.target == "cuda" else ""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        np.savez(folder / "inputs.npz", **case.inputs(0))
        np.savez(folder / "weights.npz", **case.weights())
        peers = {
            variant: cleanup.enter_context(closing(Peer(name + suffix, workload, variant, folder)))
            for name in installed_peers()
            for variant in workload.variants(name)
        }
        right = []
        for variant, peer in peers.items():
            with reporting_failure(case, variant), deadline(timeout, peer.kill):
                results = peer.results()
                case.compare(0, {name: results[name] for name in workload.result_names})
                right.append(variant)
        times: dict[str, float] = {}
        for variant in right:
            with reporting_failure(case, variant):
                seconds = peers[variant].median_seconds(duration)
                times[peer_of(variant)] = min(seconds, times.get(peer_of(variant), seconds))
        return times
