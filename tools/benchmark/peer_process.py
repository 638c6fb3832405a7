"""The main function of a peer's process, whose arguments are WORKLOAD VARIANT DATA_FOLDER RESULTS_FILE.

It saves the results of one call and prints a line. Then, for each number of seconds on standard input, it
times calls for that long and prints the median.
"""

import itertools
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

import numpy as np
from workloads import Arrays, Tensor, Tensors, Variant, Workload, load_arrays, load_workload

# Gives the results once they are computed, and the weights if it trains them.
Call = Callable[[], tuple[Sequence[Tensor], Tensors]]


def median_seconds(call: Callable[[], object], duration: float) -> float:
    ticks = [time.perf_counter()]
    while ticks[-1] - ticks[0] <= duration:
        call()
        ticks.append(time.perf_counter())
    return statistics.median(end - start for start, end in itertools.pairwise(ticks))


def save_results(call: Call, workload: Workload, path: str, to_host: Callable[[Tensor], Tensor]) -> None:
    results, weights = call()
    np.savez(path, **dict(zip(workload.result_names, map(to_host, results), strict=True)), **weights)


def serve(
    prepare: Callable[[Workload, Variant, Arrays, Arrays], Call],
    to_host: Callable[[Tensor], Tensor] = np.asarray,
) -> None:
    # Whatever a library prints must stay out of the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    name, variant, folder, results_file = sys.argv[1:]
    workload = load_workload(name)
    inputs, weights = load_arrays(Path(folder, "inputs.npz")), load_arrays(Path(folder, "weights.npz"))
    call = prepare(workload, cast(Variant, variant), inputs, weights)
    save_results(call, workload, results_file, to_host)
    print("ready", file=answers)
    for line in sys.stdin:
        print(median_seconds(call, float(line)), file=answers)
