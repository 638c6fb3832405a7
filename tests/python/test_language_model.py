"""The sample that generates text."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kiln

SIZES = {"VOCABULARY": 50, "WIDTH": 32, "HIDDEN": 40, "LAYERS": 2, "HEADS": 4, "KEY_HEADS": 2, "CONTEXT": 24}

# What transformers 5.27 writes in float32.
QUESTION = "Tell me a long story about a lighthouse keeper."
ANSWER = (
    "The story of a lighthouse keeper is a tale of perseverance, love, and the unforgiving nature of nature. "
    "It's a story of a man named James who lived in a small village on the coast of Maine, and his lighthouse "
    "keeper\n"
)


def likeliest_tokens(weights, tokens):
    """The token that follows each one, without a cache."""
    count, head = len(tokens), SIZES["WIDTH"] // SIZES["HEADS"]
    turns = np.exp(1j * np.arange(count)[:, None] * 1e5 ** (-np.arange(0, head, 2) / head))

    def norm(x, name):
        return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-5) * weights[f"{name}.weight"]

    def heads(x):
        x = x.reshape(count, -1, head).swapaxes(0, 1)
        return np.repeat(x, SIZES["HEADS"] // len(x), 0)

    def rotate(x):
        turned = (x[..., : head // 2] + 1j * x[..., head // 2 :]) * turns
        return np.concatenate([turned.real, turned.imag], -1)

    embeddings = weights["model.embed_tokens.weight"].astype(float)
    x = embeddings[tokens]
    for layer in (f"model.layers.{i}" for i in range(SIZES["LAYERS"])):
        q, k, v, o = (weights[f"{layer}.self_attn.{name}_proj.weight"].T for name in "qkvo")
        y = norm(x, f"{layer}.input_layernorm")
        shares = np.tril(np.exp(rotate(heads(y @ q)) @ rotate(heads(y @ k)).mT / np.sqrt(head)))
        x = x + (shares / shares.sum(-1, keepdims=True) @ heads(y @ v)).swapaxes(0, 1).reshape(x.shape) @ o
        gate, up, down = (weights[f"{layer}.mlp.{name}_proj.weight"].T for name in ("gate", "up", "down"))
        y = norm(x, f"{layer}.post_attention_layernorm")
        x = x + (y @ gate / (1 + np.exp(-y @ gate)) * (y @ up)) @ down
    return np.argmax(norm(x, "model.norm") @ embeddings.T, -1)


def test_the_cache_gives_what_the_whole_text_does(samples):
    model = kiln.compile(samples / "language_model/smollm.kiln", defines=SIZES)
    rng = np.random.default_rng(0)
    for name in [name for name in model.state if name.endswith(".weight")]:
        model.state[name] = rng.normal("norm" in name, 0.3, model.state[name].shape)
    tokens = rng.integers(SIZES["VOCABULARY"], size=SIZES["CONTEXT"])
    expected = likeliest_tokens(dict(model.state), tokens)
    assert len(set(expected)) > 8

    past = 0
    for count in 7, 1, 1, 3, *[1] * 12:
        with pytest.raises(kiln.Error, match="longer than the cache"):
            model.extend(np.zeros(SIZES["CONTEXT"] - past + 1, int), past)
        assert model.extend(tokens[past : past + count], past) == expected[past + count - 1]
        past += count


def test_the_published_model_answers_as_in_transformers(samples, build_folder, tmp_path):
    shutil.copytree(samples / "language_model", tmp_path, dirs_exist_ok=True)
    download, *commands = re.search("```sh\n(.*?)\n```", (tmp_path / "README.md").read_text(), re.DOTALL)[
        1
    ].split("\n")
    path = os.pathsep.join([str(build_folder / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    shell = {"shell": True, "cwd": tmp_path, "env": os.environ | {"PATH": path}, "text": True}
    if subprocess.call(download, timeout=600, **shell) != 0:
        pytest.skip("the model cannot be downloaded")
    assert subprocess.check_output(" && ".join(commands), **shell) == "The capital of France is Paris.\n"

    command = ["./chat", "weights/tokenizer.json", QUESTION, "48"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as chat:
        assert chat.stdout.read() == ANSWER
        assert os.wait4(chat.pid, 0)[2].ru_maxrss < 400 * 1024
    shutil.rmtree(tmp_path)
