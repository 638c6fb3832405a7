"""Signals that arrive during a call. Each call that is to be interrupted would otherwise run for hours."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

import kiln

TEXT = """
state calls: i64
export fn spin(dim T) -> (y) {
  update calls += 1
  y = 1.0
  for t in range(T) { y = cos(y) }
  return y
}
export fn spin_for_hours() -> (y) {
  y = 1.0
  for t in range(10000000000000) { y = cos(y) }
  return y
}
"""
ENDLESS = 10**13


@contextmanager
def every_few_milliseconds(handler: Callable[[], object]) -> Iterator[None]:
    previous = signal.signal(signal.SIGVTALRM, lambda *_: handler())
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05, 0.05)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def press_ctrl_c() -> None:
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.raise_signal(signal.SIGINT)


@pytest.fixture
def model() -> kiln.Model:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
    return kiln.compile(TEXT)


def test_ctrl_c_ends_a_call_and_changes_nothing(model: kiln.Model) -> None:
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt), every_few_milliseconds(press_ctrl_c):
            model.spin(ENDLESS)
    assert model.state["calls"] == 0
    assert model.spin(0) == 1
    assert model.state["calls"] == 1


def test_ctrl_c_ends_a_bound_call(model: kiln.Model) -> None:
    with pytest.raises(KeyboardInterrupt), every_few_milliseconds(press_ctrl_c):
        model.spin_for_hours.bind([], pytest.fail)()


def test_a_call_goes_on_until_a_handler_raises(model: kiln.Model, tmp_path: Path) -> None:
    seen = []

    def handler() -> None:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        model.save(tmp_path / "w.safetensors")
        seen.append((model.state["calls"], sys.float_info.min / 2 > 0))
        if len(seen) == 3:
            raise TimeoutError
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)

    with pytest.raises(TimeoutError), every_few_milliseconds(handler):
        model.spin(ENDLESS)
    assert seen == [(0, True)] * 3


def test_a_handler_cannot_call_the_model_that_it_interrupts(model: kiln.Model) -> None:
    with (
        pytest.raises(kiln.UsageError, match="middle of a call"),
        every_few_milliseconds(lambda: model.spin(1)),
    ):
        model.spin(ENDLESS)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_is_told_that_it_inherited_a_busy_model(model: kiln.Model) -> None:
    children = []

    def fork_from_another_thread() -> None:
        children.append(os.fork())
        if children[0] == 0:
            try:
                signal.alarm(60)
                model.spin(1)
            except kiln.UsageError:
                os._exit(0)
            finally:
                os._exit(1)

    def handler() -> None:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        thread = threading.Thread(target=fork_from_another_thread)
        thread.start()
        thread.join()
        raise TimeoutError

    with pytest.raises(TimeoutError), every_few_milliseconds(handler):
        model.spin(ENDLESS)
    assert os.waitpid(children[0], 0)[1] == 0


def test_a_loop_of_launches_on_a_gpu_is_interrupted(on_gpus: dict[str, str]) -> None:
    text = """state calls: i64
      export fn spin(dim T, dim N) -> (y) {
        update calls += 1
        h = f32(arange(N))
        for t in range(T) { h = cos(h) + roll(h, 1, 0) / 2 }
        return sum(h)
      }"""
    # Unlike a driver, the stand-in queues launches without limit, so each one is waited for.
    script = f"""
import kiln, signal
model = kiln.compile({text!r}, target="cuda", cuda_architectures=["compute_80"], synchronize=True)
signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    model.spin({ENDLESS}, 200_000)
except KeyboardInterrupt:
    model.spin(1, 4)
print(model.state["calls"])
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | on_gpus, timeout=120)
        == b"1\n"
    )
