"""Kiln's failures. Each is also the built-in exception that Python code would catch."""

import re


class Error(Exception):
    """Any failure that Kiln reports. It leaves params, state and the random stream as they were."""


class InputError(Error, ValueError):
    """The model or the data is wrong, or an `assert` in the call failed."""


class OutOfRangeError(InputError, IndexError):
    """An index, a slice or a window in the call did not fit its axis."""


class UsageError(Error, TypeError, ValueError):
    """An argument, a name or an option is unknown, missing, repeated or of the wrong kind."""


class OutOfMemoryError(Error, MemoryError):
    """The call does not fit in the budget, or in the machine."""


class DeviceError(Error, RuntimeError):
    """The hardware is missing, lacks a feature, or failed."""


_BY_FAULT = {1: InputError, 2: UsageError, 3: OutOfMemoryError, 4: DeviceError}

# The C ABI has one status for all failed checks, so only the message tells these from an `assert`. A diagnostic
# of the compiler ends with its caret instead.
_FAILED_INDEXING = re.compile(r"(is out of range for|does not fit) an axis of size \d+\Z")


def error_for(fault: int, message: bytes) -> Error:
    """The exception for a `kiln::Fault`."""
    text = message.decode(errors="backslashreplace")
    kind = OutOfRangeError if _FAILED_INDEXING.search(text) else _BY_FAULT[fault]
    return kind(text)
