"""Kiln and its peers, each in processes of its own. They read a workload's data from one folder."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from workloads import Arrays, Variant, Workload, load_arrays


class BenchmarkError(Exception):
    """A contender failed, or disagrees with another."""


def confine_to_cpus(threads: int) -> None:
    """Gives every process that is started from now on the same CPUs, and one thread for each."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    for variable in "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS":
        os.environ[variable] = str(threads)


def load_weights(path: Path) -> Arrays:
    """The f32 tensors of a safetensors file."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = file.read()
    return {
        name: np.frombuffer(data[slice(*entry["data_offsets"])], "<f4").reshape(entry["shape"])
        for name, entry in header.items()
        if entry.get("dtype") == "F32"
    }


class Kiln:
    """A model, built for this CPU with its dims left open."""

    def __init__(self, command: str, model: Path, folder: Path, threads: int) -> None:
        self._command, self._folder = command, folder
        library = folder / f"lib{model.stem}.so"
        start = time.perf_counter()
        self._ask("build", model, "-o", library)
        self.build_seconds = time.perf_counter() - start
        self._call = [library, "--inputs", folder / "inputs.npz", "--threads", threads]
        self._weights = ["--weights", folder / "weights.npz"] if (folder / "weights.npz").exists() else []

    def results(self, trains: bool = False) -> Arrays:
        """What the first call gives, with the weights after it if it trains them."""
        results, trained = self._folder / "kiln.npz", self._folder / "trained.safetensors"
        self._ask("run", *self._call, *self._weights, "-o", results, "--save-weights", trained)
        return load_arrays(results) | (load_weights(trained) if trains else {})

    def median_seconds(self, duration: float, *options: object) -> float:
        timing = self._ask("bench", *self._call, *self._weights, "--seconds", duration, *options)
        return float(timing["median_seconds"])

    def memory(self, *options: object) -> dict[str, Any]:
        return self._ask("memory", *self._call, *options)

    def _ask(self, *arguments: object) -> dict[str, Any]:
        words = [self._command, *map(str, arguments), "--json"]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise BenchmarkError(f"kiln {arguments[0]} ended with status {done.returncode}\n{done.stderr}")
        return dict(json.loads(done.stdout))


class Peer:
    """A process that runs NAME_peer.py. It starts compiling at once; peer_process.py has the protocol."""

    def __init__(self, name: str, workload: Workload, variant: Variant, folder: Path) -> None:
        self._variant = variant
        self._results, self._log = folder / f"{variant}.npz", folder / f"{variant}.log"
        script = Path(__file__).with_name(f"{name}_peer.py")
        # A peer allocates in every call. If malloc gave that memory back, the time would go to page faults.
        keep_memory = f"glibc.malloc.mmap_threshold={32 << 20}:glibc.malloc.trim_threshold={1 << 30}"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, script, workload.name, variant, folder, self._results],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env={"GLIBC_TUNABLES": keep_memory, **os.environ},
            )

    def results(self) -> Arrays:
        """Waits for the first call. Ask once, before any timing."""
        self._answer()
        return load_arrays(self._results)

    def median_seconds(self, duration: float) -> float:
        print(duration, file=self._process.stdin, flush=True)
        return float(self._answer())

    def kill(self) -> None:
        """Any thread may call this. One that waits for an answer then gets an error."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.communicate()

    def _answer(self) -> str:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return line
        status = self._process.wait()
        raise BenchmarkError(f"{self._variant} ended with status {status}\n{self._log.read_text()}")
