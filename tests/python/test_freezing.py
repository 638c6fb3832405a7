"""Params that are not trained, and saves of params alone."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors_files import keys

import kiln

TEXT = """
body = [Dense(3, 3) for i in range(2)]
norm = BatchNorm(3)
head = Dense(3, 1)
state calls: i64
fn cost() {
  return sum(head(body[1](body[0](f32(eye(3))))) ** 2)
}
export fn minimized() -> (loss) {
  update calls += 1
  loss = cost()
  minimize loss with adam()
  return loss
}
export fn listed() {
  ps = params(body, head)
  update ps by clip_by_norm(grad(cost(), ps), 0.001) with sgd(lr=1000)
}
export fn by_hand() {
  gradient = grad(cost(), head.W)
  update body[0].W += 1
  update head.W -= gradient
}
"""


def changes(model: kiln.Model, entry: str) -> dict[str, np.ndarray]:
    before = dict(model.state)
    model.entries[entry]()
    return {name: model.state[name] - old for name, old in before.items() if np.any(model.state[name] != old)}


@pytest.mark.parametrize("freeze", [["body"], ["body.*.W", "b*.b"], "body.*"])
def test_a_frozen_param_has_no_gradient_state_or_update(freeze: list[str]) -> None:
    model = kiln.compile(TEXT, freeze=freeze)
    assert [name for name in model.state if name.startswith("body")] == [
        "body.0.W",
        "body.0.b",
        "body.1.W",
        "body.1.b",
    ]
    assert [model.summary()[f"{kind}_parameters"] for kind in ("trainable", "frozen")] == [10, 24]
    for entry in ("minimized", "listed", "by_hand"):
        assert {name.split(".")[0] for name in changes(model, entry)} - {"calls"} == {"head"}
    # The norm that clips is of the others' gradients alone.
    steps = changes(model, "listed").values()
    assert sum(np.sum(step**2) for step in steps) == pytest.approx(1, rel=1e-3)


def test_everything_may_be_frozen_but_a_pattern_must_match() -> None:
    assert set(changes(kiln.compile(TEXT, freeze=["*"]), "minimized")) == {"calls"}
    with pytest.raises(kiln.UsageError, match=r"haed\.W: that matches no param; the nearest are `head\.W`"):
        kiln.compile(TEXT, freeze=["body", "haed.W"])


@pytest.fixture
def command(tmp_path: Path, build_folder: Path):
    def run(*words: str) -> str:
        return subprocess.run(
            [build_folder / "bin/kiln", *words], cwd=tmp_path, capture_output=True, text=True, check=False
        ).stderr

    (tmp_path / "m.kiln").write_text(TEXT)
    return run


def test_a_run_resumes_only_with_the_params_frozen_that_were(command) -> None:
    train = ["train", "m.kiln", "minimized", "--save-weights=w.safetensors", "--resume"]
    command(*train, "--freeze=body")
    assert "with --freeze for `body.0.W`" in command(*train, "--steps=2")
    assert "error" not in command(*train, "--freeze=body.*", "--steps=2")


def test_a_save_of_params_loads_but_does_not_resume(tmp_path: Path, command) -> None:
    train = ["train", "m.kiln", "minimized", "--freeze=body", "--save-weights=w.safetensors"]
    command(*train, "--params-only")
    model = kiln.compile(TEXT, weights=tmp_path / "w.safetensors")
    model.save(tmp_path / "again.safetensors", params_only=True)
    wanted = {name for name in model.state if ".adam." not in name and ".sgd." not in name} - {
        "calls",
        "norm.num_batches_tracked",
    }
    assert "norm.running_var" in wanted
    assert keys(tmp_path / "w.safetensors") == keys(tmp_path / "again.safetensors") == wanted
    assert "it holds only params" in command(*train, "--resume")
    assert "--params-only leaves out" in command(*train, "--resume", "--params-only")
