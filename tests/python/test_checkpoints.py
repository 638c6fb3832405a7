"""Weights that other programs saved: their names, shards and dtypes."""

import json
import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors_files import save

import kiln

TEXT = """
layer Block() {
  up = Dense(3, 5)
  param T: f32[3]
}
param table: f32[7, 3]
blocks = [Block() for i in range(2)]
param head: f32[3, 7]
export fn f(token: i64) -> (y) { return sum(table[token] @ head) + sum(blocks[1].up(table[token])) }
"""
RULES = [
    "model.layers.*=blocks.*",
    "*.mlp.*_proj.weight=*.*.W.T",
    "*.mlp.*_proj.bias=*.*.b",
    "*.temperature=*.T",
    "model.embed.weight=table,head.T",
    "*.inv_freq=",
]


@pytest.fixture
def arrays() -> dict[str, np.ndarray]:
    shapes = {"model.embed.weight": (7, 3), "model.rotary.inv_freq": (2,)}
    for i in range(2):
        for name, shape in {
            "mlp.up_proj.weight": (5, 3),
            "mlp.up_proj.bias": (5,),
            "temperature": (3,),
        }.items():
            shapes[f"model.layers.{i}.{name}"] = shape
    rng = np.random.default_rng(0)
    return {key: rng.normal(size=shape).astype(np.float32) for key, shape in shapes.items()}


def expect_loaded(model: kiln.Model, arrays: dict[str, np.ndarray]) -> None:
    np.testing.assert_array_equal(model.state["table"], arrays["model.embed.weight"])
    np.testing.assert_array_equal(model.state["head"], arrays["model.embed.weight"].T)
    for i in range(2):
        np.testing.assert_array_equal(
            model.state[f"blocks.{i}.up.W"], arrays[f"model.layers.{i}.mlp.up_proj.weight"].T
        )
        np.testing.assert_array_equal(model.state[f"blocks.{i}.T"], arrays[f"model.layers.{i}.temperature"])


def save_shards(folder: Path, arrays: dict[str, np.ndarray]) -> Path:
    """As the hub's cache has them: links into a folder of blobs."""
    (folder / "snapshot").mkdir()
    places = {key: f"model-0000{i % 2 + 1}-of-00002.safetensors" for i, key in enumerate(arrays)}
    for i, name in enumerate(set(places.values())):
        blob = save(folder / f"blob{i}", {key: arrays[key] for key in arrays if places[key] == name})
        (folder / "snapshot" / name).symlink_to(blob)
    index = folder / "snapshot/model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {"total_size": 0}, "weight_map": places}))
    return index


def test_rules_rename_transpose_tie_and_leave_out(tmp_path: Path, arrays: dict[str, np.ndarray]) -> None:
    path = save(tmp_path / "w.safetensors", arrays | {"norm.num_batches_tracked": np.array(3)})
    mapping = {key: names.split(",") if names else None for key, names in (rule.split("=") for rule in RULES)}
    for rules in (RULES, mapping, "# One text\r\n" + "\r\n".join(RULES).replace("=", " = ")):
        expect_loaded(kiln.compile(TEXT, weights=path, rename=rules), arrays)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (
            [],
            r"nearest to `blocks.1.up.W` \[3, 5\]: `model.layers.1.mlp.up_proj.weight` \[5, 3\] \(fits if transposed\)",
        ),
        (RULES[:-1], r"nothing named `model.rotary.inv_freq`.*\n.*leaves a key out"),
        ([*RULES, "head="], r"nearest to `head` \[3, 7\]: `table` \[7, 3\].*\n.*tied"),
        (
            [*RULES, "head=head.T"],
            r"`model.embed.weight`: its shape is \[7, 3\].*--rename 'head=head.T' makes it fit",
        ),
        (["model.embed.wieght=table"], r"matches no key.*the nearest are `model.embed.weight`"),
        (
            ["*.bias=b"],
            r"give both `model.layers.0.mlp.up_proj.bias` and `model.layers.1.mlp.up_proj.bias` the name `b`",
        ),
        (["table"], "is not written KEY=NAME"),
        (["table=*"], r"has more `\*`"),
    ],
)
def test_a_mismatch_says_what_would_fit(
    tmp_path: Path, arrays: dict[str, np.ndarray], rules: list[str], message: str
) -> None:
    with pytest.raises(kiln.Error, match=message):
        kiln.compile(TEXT, weights=save(tmp_path / "w.safetensors", arrays), rename=rules)


def test_shards_load_by_their_index_or_folder(tmp_path: Path, arrays: dict[str, np.ndarray]) -> None:
    index = save_shards(tmp_path, arrays)
    (tmp_path / "single").mkdir()
    single = save(tmp_path / "single/any.safetensors", arrays)
    for path in (index, index.parent, single.parent):
        expect_loaded(kiln.compile(TEXT, weights=path, rename=RULES), arrays)
    save(tmp_path / "single/other.safetensors", arrays)
    for path, message in ((single.parent, "name the file to read"), (tmp_path, "holds no .safetensors file")):
        with pytest.raises(kiln.InputError, match=message):
            kiln.compile(TEXT, weights=path)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ('{"weight_map": {"a": "absent.safetensors"}}', "absent.safetensors: cannot open"),
        ('{"weight_map": {"a": "model-00001-of-00002.safetensors"}}', "it has no `a`"),
        ('{"weight_map": {"a": "../blob0"}}', "not a file in the index's folder"),
        ('{"weight_map": {"a": 3}}', "not a file in the index's folder"),
        ('{"weight_map": {"a', "not JSON"),
        ("[" * 1000, "nested too deeply"),
        ('{"hidden_size": 576}', "no `weight_map`"),
    ],
)
def test_a_bad_index_is_refused(
    tmp_path: Path, arrays: dict[str, np.ndarray], contents: str, message: str
) -> None:
    index = save_shards(tmp_path, arrays)
    index.write_text(contents)
    with pytest.raises(kiln.InputError, match=message):
        kiln.compile(TEXT, weights=index)


@pytest.mark.parametrize("shape", [(3, 4), (700, 500), (9000, 40), (2, 300_000), (70, 3, 5, 300), (0, 3)])
def test_arrays_are_converted_and_transposed_in_pieces(tmp_path: Path, shape: tuple[int, ...]) -> None:
    stored = np.random.default_rng(1).integers(-128, 128, shape[::-1]).astype(np.float32)
    bits = (stored.view(np.uint32) >> 16).astype(np.uint16)
    path = save(tmp_path / "w.safetensors", {"f32": stored, "bf16": bits})
    size = list(shape)
    text = f"param a: f32{size}\nparam b: f32{size}\nparam c: bf16{size}\nparam d: f16{size[::-1]}\nexport fn f() {{}}"
    model = kiln.compile(text, weights=path, rename=["f32=a.T,c.T", "bf16=b.T,d"])
    for name in "abc":
        np.testing.assert_array_equal(model.state[name], stored.T)
    np.testing.assert_array_equal(model.state["d"], stored)


def test_a_load_that_fails_at_its_last_element_changes_nothing(tmp_path: Path) -> None:
    model = kiln.compile("param a: f32[2000] = f32(arange(2000))\nparam b: f16[300000] = 1\nexport fn f() {}")
    b = np.zeros(300_000, np.float32)
    b[-1] = 1e9
    with pytest.raises(kiln.InputError, match=r"at \[299999\] is too large for f16"):
        model.load_weights(save(tmp_path / "w.safetensors", {"a": np.zeros(2000), "b": b}))
    assert (model.state["a"][-1], model.state["b"][0]) == (1999, 1)


def build_external(
    folder: Path, build_folder: Path, arrays: dict[str, np.ndarray], *options: str
) -> dict[str, str]:
    (folder / "m.kiln").write_text(TEXT)
    words = [
        "build",
        "m.kiln",
        "--json",
        "--external-weights",
        "--weights",
        save_shards(folder, arrays).parent,
        *options,
    ]
    return json.loads(
        subprocess.check_output(
            [build_folder / "bin/kiln", *words, *(f"--rename={rule}" for rule in RULES)], cwd=folder
        )
    )


def test_a_library_with_external_weights_is_loaded_and_pickled(
    tmp_path: Path, build_folder: Path, arrays: dict[str, np.ndarray]
) -> None:
    report = build_external(tmp_path, build_folder, arrays)
    assert (report["weights_file"], len(report["sources"])) == ("m.weights", 4)
    expect_loaded(kiln.load(tmp_path / "libm.so"), arrays)
    moved = (tmp_path / "m.weights").rename(tmp_path / "moved")
    with pytest.raises(kiln.InputError, match=r"m\.weights: No such file"):
        kiln.load(tmp_path / "libm.so")
    model = kiln.load(tmp_path / "libm.so", weights_file=moved)
    moved.unlink()
    (tmp_path / "libm.so").unlink()
    expect_loaded(pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model)))), arrays)


def test_a_gpu_is_given_external_weights(
    tmp_path: Path, build_folder: Path, arrays: dict[str, np.ndarray], on_gpus: dict[str, str]
) -> None:
    build_external(tmp_path, build_folder, arrays, "--target=cuda", "--cuda-arch=compute_80")
    command = [build_folder / "bin/kiln", "run", "libm.so", "token=6", "--save-weights", "out.safetensors"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | on_gpus, check=True)
    expect_loaded(kiln.compile(TEXT, weights=tmp_path / "out.safetensors"), arrays)
