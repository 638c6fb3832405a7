#!/usr/bin/env python3
"""Times the language model sample beside ONNX Runtime and llama.cpp, and checks its text against transformers."""

import json
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import language_model
import numpy as np
import onnxruntime
from contenders import BenchmarkError, confine_to_cpus
from options import REPOSITORY, count, executable, make_parser
from report import cpu_name, table_row

QUESTION = "Tell me a long story about a lighthouse keeper."

Rates = tuple[float, float]  # Tokens a second, in reading the prompt and in writing the answer.


def build_sample(kiln: str, folder: Path) -> None:
    """Runs the README's commands, between the download and the chat."""
    shutil.copytree(REPOSITORY / "samples/language_model", folder, dirs_exist_ok=True)
    (folder / "weights").symlink_to(language_model.published())
    commands = (folder / "README.md").read_text().split("```sh\n")[1].splitlines()
    for command in commands:
        if command.startswith(("kiln ", "cc ")):
            subprocess.run(re.sub("^kiln", f"'{kiln}'", command), shell=True, cwd=folder, check=True)


def run_sample(folder: Path, most_tokens: int, expected: str) -> Rates:
    command = ["./chat", "weights/tokenizer.json", QUESTION, str(most_tokens)]
    run = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    if run.stdout != expected + "\n":
        raise BenchmarkError(f"Kiln wrote\n{run.stdout}\nbut transformers wrote\n{expected}")
    read, reading, written, writing = map(float, re.findall(r"[\d.]+", run.stderr)[:4])
    return read / reading, written / writing


def open_onnx_runtime(threads: int, prompt: list[int], expected: list[int]) -> Callable[[], Rates]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(language_model.onnx_file(), options, ["CPUExecutionProvider"])
    inputs = session.get_inputs()

    def run() -> Rates:
        cache = [np.zeros((*past.shape[:2], 0, past.shape[3]), np.float32) for past in inputs[1:]]
        tokens, written, times = prompt, [], [time.perf_counter()]
        for _ in range(len(expected) + 1):
            feed = {
                each.name: value for each, value in zip(inputs, [np.array([tokens]), *cache], strict=True)
            }
            logits, *cache = session.run(None, feed)
            tokens = [int(logits.argmax())]
            written += tokens
            times.append(time.perf_counter())
        if written[:-1] != expected:
            raise BenchmarkError("ONNX Runtime and transformers wrote different tokens")
        time.sleep(0.2)  # Its threads spin for a while.
        return len(prompt) / (times[1] - times[0]), len(expected) / (times[-1] - times[1])

    return run


def run_llama_cpp(command: str, threads: int, read: int, written: int) -> Rates:
    def rate(*test: str | int) -> float:
        arguments = [command, "-m", language_model.gguf_file(), "-t", threads, "-r", 1, "-o", "json", *test]
        output = subprocess.check_output(list(map(str, arguments)), stderr=subprocess.DEVNULL)
        return float(json.loads(output)[0]["avg_ts"])

    return rate("-p", read, "-n", 0), rate("-p", 0, "-d", read, "-n", written)


def main() -> None:
    parser = make_parser(__doc__, scalable=False)
    parser.add_argument("--rounds", type=count, default=3, metavar="N", help="turns for each contender")
    parser.add_argument("--tokens", type=count, default=128, metavar="N", help="the length of the answer")
    parser.add_argument("--llama-bench", type=executable, metavar="PATH", help="llama.cpp's benchmark")
    options = parser.parse_args()
    confine_to_cpus(options.threads)

    prompt, tokens, text = language_model.answer(QUESTION, options.tokens)
    with tempfile.TemporaryDirectory(prefix="kiln-benchmark-") as folder:
        build_sample(options.kiln, Path(folder))
        contenders = {
            "Kiln, bf16": lambda: run_sample(Path(folder), options.tokens, text),
            f"ONNX Runtime {version('onnxruntime')}, f32": open_onnx_runtime(options.threads, prompt, tokens),
        }
        if llama := options.llama_bench:
            contenders["llama.cpp, bf16"] = lambda: run_llama_cpp(
                llama, options.threads, len(prompt), len(tokens)
            )
        rounds = [[run() for run in contenders.values()] for _ in range(options.rounds)]

    print(f"{cpu_name()}; threads: {options.threads}; tokens a second\n")
    print(table_row("", f"reading {len(prompt)}", f"writing {len(tokens)}"), "|---|---:|---:|", sep="\n")
    for name, (reading, writing) in zip(contenders, np.max(rounds, axis=0), strict=True):
        print(table_row(name, f"{reading:.0f}", f"{writing:.1f}"))


if __name__ == "__main__":
    main()
