"""Runs the `kiln` command that is on the path, in an empty folder."""

import json
import subprocess
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).parents[2]

DEEP = """
dim B
layer Block() {
  norm = LayerNorm(8)
  up = Dense(8, 32)
  down = Dense(32, 8)
  fn forward(x) { return x + down(tanh(up(norm(x)))) }
}
first = Dense(2, 8)
blocks = [Block() for i in range(20)]
param gain: f32 = 1

export fn predict(x: f32[B, 2]) -> (y) {
  y = first(x)
  for block in blocks { y = block(y) }
  return gain * y
}

export fn train(x: f32[B, 2]) -> (loss) {
  loss = mean(square(predict(x) - mean(x, 0)[0]))
  minimize loss with momentum()
  return loss
}
"""


class Shell:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text)

    def run(self, command: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            ["bash", "-ec", command], cwd=self.folder, capture_output=True, text=True, check=False
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def out(self, command: str) -> str:
        return self.run(command).stdout

    def error(self, command: str, status: int = 1) -> str:
        return self.run(command, status).stderr

    def json(self, command: str, status: int = 0) -> Any:
        return json.loads(self.run(command + " --json", status).stdout)


@pytest.fixture
def shell(tmp_path: Path) -> Shell:
    (tmp_path / "rnn.kiln").write_text((ROOT / "tests/inspect/rnn.kiln").read_text())
    return Shell(tmp_path)
