"""Runs a function in a process of its own, since a fault on a GPU ends a process's use of CUDA."""

from collections.abc import Callable
from multiprocessing import get_context
from typing import Any, TypeVar

Result = TypeVar("Result")


class NoAnswer(Exception):
    """The process crashed, or took too long."""


def in_own_process(timeout: float | None, function: Callable[..., Result], *arguments: Any) -> Result:
    context = get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=lambda: sender.send(function(*arguments)))
    process.start()
    sender.close()
    try:
        if not receiver.poll(timeout):
            raise NoAnswer(f"it had not finished after {timeout:g} s")
        result: Result = receiver.recv()
        return result
    except EOFError:
        raise NoAnswer("its process crashed") from None
    finally:
        process.kill()
        process.join()
