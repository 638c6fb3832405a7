"""ONNX Runtime, as the peer for models in .onnx files."""

import os
from pathlib import Path

import numpy as np
import onnxruntime
from contenders import BenchmarkError
from peer_process import median_seconds
from workloads import Arrays

TOLERANCE = 1e-4  # For each element: absolute, or relative where it is above 1.


class OnnxRuntime:
    """A session with every optimisation on, or none. It keeps its memory from call to call, as Kiln does."""

    def __init__(self, model: Path, inputs: Arrays, threads: int, optimizes: bool = True) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        if not optimizes:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(os.fspath(model), options, ["CPUExecutionProvider"])
        self._inputs = inputs

    def results(self) -> Arrays:
        """A classifier's list of maps becomes a matrix, as it does in Kiln."""
        names = [output.name for output in self._session.get_outputs()]
        return {
            name: np.array([list(row.values()) for row in value]) if isinstance(value, list) else value
            for name, value in zip(names, self._session.run(None, self._inputs), strict=True)
        }

    def median_seconds(self, duration: float) -> float:
        return median_seconds(lambda: self._session.run(None, self._inputs), duration)

    def largest_difference(self, results: Arrays, tolerance: float = TOLERANCE) -> float:
        """Raises if Kiln's results are not this model's."""
        differences = []
        for name, theirs in self.results().items():
            if name not in results or results[name].shape != theirs.shape:
                raise BenchmarkError(f"Kiln has no `{name}` of the shape {list(theirs.shape)}")
            expected = theirs.astype(float)
            difference = float(np.max(np.abs(results[name] - expected) / np.maximum(np.abs(expected), 1)))
            if not difference <= tolerance:  # NaN fails too.
                raise BenchmarkError(f"Kiln and ONNX Runtime differ in `{name}` by {difference:.1e}")
            differences.append(difference)
        return max(differences)
