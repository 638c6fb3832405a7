"""Compares the mode with PyTensor's own Python code."""

import warnings
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytensor
import pytensor.tensor as pt

import kiln.pytensor

PYTHON = pytensor.Mode("py", "fast_compile")
pytensor.config.cxx = ""  # The reference needs no C compiler either.


def variables_for(values):
    return [pt.tensor(dtype=np.asarray(x).dtype, shape=(None,) * np.ndim(x)) for x in values]


def compare(build, *values, performs=None, rtol=1e-9, mode="KILN"):
    """`build` makes a list of outputs. `performs` is in the warning of a node that is not compiled."""
    inputs = variables_for(values)
    outputs = build(*inputs)
    function = pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore")
    reference = pytensor.function(inputs, outputs, mode=PYTHON, on_unused_input="ignore")
    with np.errstate(all="ignore"):
        expected = reference(*values)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):  # The second call takes the short way.
            assert_same(function(*values), expected, rtol)
    said = [str(x.message) for x in caught if x.category is kiln.pytensor.FallbackWarning]
    assert [performs in text for text in said] == [True] if performs else said == [], said
    return function


def assert_same(found, expected, rtol=1e-9):
    for place, (x, y) in enumerate(zip(found, expected, strict=True)):
        assert (x.dtype, x.shape) == (y.dtype, y.shape), place
        if x.dtype.kind in "fc":
            tolerance = max(rtol, 1e-5) if x.dtype == np.float32 else rtol
            np.testing.assert_allclose(x, y, rtol=tolerance, atol=tolerance * 1e-3, err_msg=f"output {place}")
        else:
            np.testing.assert_array_equal(x, y, err_msg=f"output {place}")


@contextmanager
def sources():
    """Gives a list of the source of each piece that is compiled meanwhile."""
    texts, original = [], kiln._native.compile

    def record(**options):
        texts.append(options["text"])
        return original(**options)

    with mock.patch.object(kiln._native, "compile", record):
        yield texts
