#!/usr/bin/env python3
"""Times two ONNX models in Kiln and in ONNX Runtime, and prints a Markdown table."""

import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np
from contenders import Kiln, confine_to_cpus
from measurement import time_in_turns
from onnx_runtime import OnnxRuntime
from options import REPOSITORY, count, make_parser
from report import cpu_name, milliseconds, table_row
from workloads import Arrays

MODELS = REPOSITORY / "build/onnx-models"


def minilm() -> Path:
    path = MODELS / "onnx/model.onnx"
    if not path.exists():
        from huggingface_hub import hf_hub_download

        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", local_dir=MODELS)
    return path


def resnet() -> Path:
    """Its weights are random, and its biases too, since the exporter drops those that are zero."""
    path = MODELS / "resnet18.onnx"
    if not path.exists():
        import torch
        import torchvision

        torch.manual_seed(0)
        MODELS.mkdir(parents=True, exist_ok=True)
        model, example = torchvision.models.resnet18().eval(), torch.zeros(2, 3, 224, 224)
        for name, param in model.named_parameters():
            if name.endswith("bias"):
                torch.nn.init.normal_(param, std=0.1)
        torch.onnx.export(model, (example,), path, dynamic_shapes=({0: "batch"},), verbose=False)
    return path


def cases() -> Iterator[tuple[str, Path, Arrays]]:
    rng = np.random.default_rng(0)
    for batch, length in (1, 16), (1, 128), (8, 128):
        tokens = rng.integers(1000, 30000, (batch, length))
        mask = np.arange(length) < rng.integers(length // 2, length, (batch, 1), endpoint=True)
        inputs = {"input_ids": tokens, "attention_mask": mask.astype(np.int64), "token_type_ids": 0 * tokens}
        yield f"MiniLM, {batch} x {length} tokens", minilm(), inputs
    for batch in 1, 8:
        yield f"ResNet-18, {batch} x 224 x 224", resnet(), {"x": rng.random((batch, 3, 224, 224), np.float32)}


def measure(command: str, model: Path, inputs: Arrays, threads: int, rounds: int) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="kiln-benchmark-") as folder:
        np.savez(Path(folder, "inputs.npz"), **inputs)
        kiln, peer = Kiln(command, model, Path(folder), threads), OnnxRuntime(model, inputs, threads)
        difference = peer.largest_difference(kiln.results())
        ours, theirs = map(min, time_in_turns({"kiln": kiln, "peer": peer}, rounds).values())
    figures = [f"{theirs / ours:.2f}", f"{difference:.0e}", f"{kiln.build_seconds:.1f}"]
    return [milliseconds(ours), milliseconds(theirs), *figures]


def main() -> None:
    parser = make_parser(__doc__, scalable=False)
    parser.add_argument("--rounds", type=count, default=5, metavar="N", help="turns for each contender")
    parser.add_argument("--only", default="", metavar="TEXT", help="the cases whose names hold this")
    options = parser.parse_args()
    confine_to_cpus(options.threads)

    print(f"{cpu_name()}; threads: {options.threads}; ONNX Runtime {version('onnxruntime')}\n")
    titles = ["Kiln (ms)", "ONNX Runtime (ms)", "ratio", "largest difference", "Kiln's build (s)"]
    print(table_row("model", *titles), "|---|" + "---:|" * len(titles), sep="\n")
    for name, model, inputs in cases():
        if options.only in name:
            cells = measure(options.kiln, model, inputs, options.threads, options.rounds)
            print(table_row(name, *cells), flush=True)


if __name__ == "__main__":
    main()
