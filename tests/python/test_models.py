"""Opening models, and their state and reports."""

import json
import pickle
import runpy
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import kiln

TEXT = """
dim B
const H = 3
const kind = f32
const negated = false
device left
fc = Dense(2, H)
state steps: i64
export fn train(x: f32[B, 2]) -> (loss) {
  loss = sum(fc(x) ** 2)
  minimize loss with sgd(lr=0.01)
  update steps += 1
  return loss
}
export fn settings() -> (y) { return full([H], where(negated, -1, 1), kind) }
"""

X = np.ones((4, 2), np.float32)


@pytest.fixture
def source(tmp_path: Path) -> Path:
    path = tmp_path / "a model.kiln"
    path.write_text(TEXT)
    return path


def command(build_folder: Path, *words: object) -> Any:
    return json.loads(subprocess.check_output([build_folder / "bin/kiln", *map(str, words), "--json"]))


def test_options_reach_the_compiler(source: Path) -> None:
    model = kiln.compile(
        f'import "{source.name}"\n',
        include_directories=[source.parent],
        defines={"H": 2, "kind": np.float64, "negated": True},
        dims={"B": 5},
        devices={"left": "cpu"},
    )
    np.testing.assert_array_equal(model.settings(), np.array([-1.0, -1.0]), strict=True)
    with pytest.raises(ValueError, match="B is 5"):
        model.train(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"defines": {"G": 1}}, "no const"),
        ({"dims": {"Q": 1}}, "Q: no exported function"),
        ({"cpu": "z80"}, "unknown CPU"),
        ({"threads": 0}, "threads takes"),
        ({"seed": -1}, "seed takes"),
        ({"memory_budget": -1}, "memory_budget takes"),
        ({"devices": "right=cpu"}, "devices are `left`"),
    ],
)
def test_a_wrong_option_is_named(options: dict[str, Any], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        kiln.compile(TEXT, **options)


def test_wrong_files_are_named(source: Path) -> None:
    with pytest.raises(FileNotFoundError):
        kiln.compile("absent.kiln")
    with pytest.raises(FileNotFoundError):
        kiln.load("libabsent.so")
    with pytest.raises(ValueError, match="not a shared library"):
        kiln.load(source)
    source.write_text("export fn f() -> (y) {\n  return zeros([2])[2]\n}")
    with pytest.raises(ValueError, match=r"a model\.kiln:2:\d+: error: "):
        kiln.compile(source)


def test_state_is_read_assigned_saved_and_loaded(tmp_path: Path) -> None:
    model = kiln.compile(TEXT, seed=1)
    assert set(model.state) == {"fc.W", "fc.b", "steps"}
    assert (model.state["fc.W"] != kiln.compile(TEXT, seed=2).state["fc.W"]).all()
    model.state["fc.W"] *= 0
    model.state.update({"fc.b": [1, 2, 3], "steps": 6})
    assert model.train(X) == 4 * 14
    with pytest.raises(KeyError):
        model.state["absent"] = 1
    with pytest.raises(ValueError, match=r"the model's is \[3\]"):
        model.state["fc.b"] = [1, 2]
    with pytest.raises(OSError, match="cannot write"):
        model.save(tmp_path / "absent/w.safetensors")

    model.save(tmp_path / "w.safetensors")
    model.release_workspace()
    resumed = kiln.compile(TEXT, weights=tmp_path / "w.safetensors")
    assert resumed.state["steps"] == 7
    assert resumed.train(X) == model.train(X)

    np.savez(tmp_path / "part.npz", steps=1)
    with pytest.raises(ValueError, match="lacks the params"):
        model.load_weights(tmp_path / "part.npz")
    assert model.load_weights(tmp_path / "part.npz", partial=True) == ["steps"]
    assert model.state["steps"] == 1


def test_a_given_seed_wins_over_the_stream_in_weights(tmp_path: Path) -> None:
    text = "export fn f() -> (y) { return random_normal([]) }"
    model = kiln.compile(text, seed=5)
    model.f()
    model.save(tmp_path / "w.safetensors")
    assert kiln.compile(text, weights=tmp_path / "w.safetensors").f() == model.f()
    for seed in (0, 5, 2**64 - 1):
        loaded = kiln.compile(text, weights=tmp_path / "w.safetensors", seed=seed)
        assert loaded.f() == kiln.compile(text, seed=seed).f()


def test_reports_are_those_of_the_command(source: Path, build_folder: Path) -> None:
    library = source.with_name("libm.so")
    command(build_folder, "build", source, "-o", library)
    model = kiln.load(library, memory_budget=2**20, threads=2)
    memory = ["memory", library, "train", "--threads=2", "--memory-budget"]
    assert model.summary(B=7) == command(build_folder, "summary", library, "--dim", "B=7")
    assert model.memory("train", B=99) == command(build_folder, *memory, "1m", "B=99")
    assert model.memory("train", max="B", memory_budget="2m") == command(
        build_folder, *memory, "2m", "--max=B"
    )
    assert model.summary()["parameters"] == 9


def test_a_rebuilt_library_is_loaded_anew(source: Path, build_folder: Path) -> None:
    library = source.with_name("libm.so")
    models = []
    for size in (1, 2):
        command(build_folder, "build", source, "-o", library, f"-DH={size}")
        models.append(kiln.load(library))
    assert [len(model.settings()) for model in models] == [1, 2]


def test_an_entry_may_have_the_name_of_a_method() -> None:
    model = kiln.compile("export fn summary() -> (y) { return 1 }\nexport fn pass() -> (y) { return 2 }")
    assert (model.summary(), model.pass_(), model.entries["pass"]()) == (1, 2, 2)
    assert kiln.Model.summary(model)["parameters"] == 0


def onnx_scale(k: float) -> bytes:
    """A file that computes `out:0` = k * `input.1`, and `7` = -`input.1`."""

    def message(*fields: tuple[int, bytes | int]) -> bytes:  # Protobuf, for short fields only.
        return b"".join(
            bytes([number << 3, value])
            if isinstance(value, int)
            else bytes([number << 3 | 2, len(value)]) + value
            for number, value in fields
        )

    def scalar(name: bytes) -> bytes:
        return message((1, name), (2, message((1, message((1, 1), (2, b""))))))

    graph = message(
        (1, message((1, b"input.1"), (1, b"k"), (2, b"out:0"), (4, b"Mul"))),
        (1, message((1, b"input.1"), (2, b"7"), (4, b"Neg"))),
        (5, message((2, 1), (8, b"k"), (9, np.float32(k).tobytes()))),
        (11, scalar(b"input.1")),
        (12, scalar(b"out:0")),
        (12, scalar(b"7")),
    )
    return message((1, 8), (7, graph), (8, message((2, 17))))


def test_onnx_names_are_spelled_for_python_and_new_weights_are_seen(tmp_path: Path) -> None:
    path = tmp_path / "scale.onnx"
    for k in (2, 3):
        path.write_bytes(onnx_scale(k))
        forward = kiln.compile(path).forward
        assert forward(5) == forward(input_1=5) == forward(**{"input.1": 5}) == (5 * k, -5)
    assert forward(5)._fields == ("out_0", "_1")


def test_any_file_name_is_watched_by_the_cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    for k in (2, 3):
        Path("<odd>.kiln").write_text(f"export fn f() -> (y) {{ return {k} }}")
        assert kiln.compile("<odd>.kiln").f() == k


def test_the_scipy_sample_finds_the_truth(samples: Path) -> None:
    script = runpy.run_path(str(samples / "scipy_fit/fit.py"))
    assert script["fit"].success
    assert (script["errors"] < 0.01).all()
    assert (abs(script["fit"].x - list(script["TRUTH"].values())) < 4 * script["errors"]).all()


def test_the_training_sample_skips_some_and_learns(samples: Path) -> None:
    losses = runpy.run_path(str(samples / "skip_oversize/train.py"))["losses"]
    assert 200 < len(losses) < 300
    assert np.mean(losses[-10:]) < 0.1


def test_a_write_to_what_was_read_from_the_state_takes_effect_or_raises() -> None:
    model = kiln.compile(TEXT)
    model.state["fc.b"] = [1, 2, 3]
    before = model.state["fc.b"]
    with pytest.raises(ValueError, match="read-only"):
        model.state["fc.b"][0] = 5
    with pytest.raises(ValueError, match="read-only"):
        model.state["fc.W"][0] *= 5
    with pytest.raises(ValueError, match="read-only"):
        model.state["fc.b"].fill(5)
    with pytest.raises(ValueError, match="read-only"):
        np.add(before, 1, out=model.state["fc.b"])

    model.state["fc.b"] *= 2
    changed = model.state["fc.b"].copy()
    changed[0] = 5
    changed += 1
    model.state["fc.b"] = changed
    assert model.state["fc.b"].tolist() == [6, 5, 7]
    assert before.tolist() == [1, 2, 3]
    assert type(before + 1) is type(pickle.loads(pickle.dumps(before))) is np.ndarray
    assert type(before.sum()) is np.float32


def test_the_largest_size_replays_once_unless_more_is_allowed() -> None:
    model = kiln.compile("""export fn f(a: f64, dim T, dim B) -> (g) {
      y = arange(B) / B
      for t in range(T) { y = sin(a * y) + roll(y, 1, 0) }
      return grad(sum(y), a)
    }""")
    once = model.memory("f", T=1000, max="B", memory_budget="16MiB")
    thrice = model.memory("f", T=1000, max="B", memory_budget="16MiB", replays=3)
    assert 1000 < once["loops"][0]["forward_steps"] <= 2000 < thrice["loops"][0]["forward_steps"] <= 4000
    assert once["max"] < thrice["max"]
