"""The ways in which a case's library is tried. Each case names its own."""

import math

import abi
import numpy as np
from built_model import Call, ModelError
from comparison import Mismatch
from cuda_driver import gpu, gpu_count
from device_call import AwkwardCall, DeviceCall
from outcome import ON_DEVICE, WITH_COPIES
from peer_process import median_seconds
from subject import Subject


def answers(subject: Subject) -> None:
    with subject.open() as model:
        subject.verify("from the host", model)


def repeated(subject: Subject) -> None:
    """Two instances give the same bits."""
    with subject.open() as one, subject.open() as other:
        runs = zip(subject.case.run(one), subject.case.run(other), strict=True)
        for step, ((first, _), (second, _)) in enumerate(runs):
            for name in first.keys() & second.keys():
                if first[name].tobytes() != second[name].tobytes():
                    subject.outcome.problems.append(f"{subject.case.title(step)}: `{name}` does not repeat")


def on_device(subject: Subject) -> None:
    with subject.open() as model:
        subject.verify("on the device", model, DeviceCall)


def behind_a_stream(subject: Subject) -> None:
    with subject.open() as model:
        subject.verify("misaligned, behind a busy stream", model, AwkwardCall)


def seconds_of(call: Call, duration: float) -> float:
    call.run()  # It may take a workspace.
    return median_seconds(call.run, duration)


def timed(subject: Subject) -> None:
    """Times the last call."""
    if subject.duration > 0 and not subject.outcome.problems:
        with subject.open() as model:
            model.write_state(subject.case.weights())
            for name, kind in (ON_DEVICE, DeviceCall), (WITH_COPIES, Call):
                call = subject.case.prepare(model, len(subject.case.steps) - 1, kind)
                subject.outcome.times[name] = seconds_of(call, subject.duration)


def expect_out_of_memory(call: Call, circumstance: str) -> None:
    try:
        call.run()
    except ModelError as error:
        if error.status != abi.OUT_OF_MEMORY:
            raise
    else:
        raise Mismatch(f"the call succeeded {circumstance}")


def budgets(subject: Subject) -> None:
    """Of a case whose calls are alike: a middling budget, the least one, and one byte too few."""
    with subject.open() as model:
        least, ample = subject.case.prepare(model, 0).least_and_ample_budget()
    for budget in math.isqrt(least * ample), least:
        with subject.open(budget) as model:
            subject.verify(f"within {budget:,} bytes", model)
            if (used := model.last_workspace_bytes()) > budget:
                raise Mismatch(f"the call took {used:,} bytes, within a budget of {budget:,}")
    with subject.open(least - 1) as model:
        expect_out_of_memory(subject.case.prepare(model, 0), "below its least budget")
    subject.outcome.notes.append(f"down to {least:,} bytes, from {ample:,}")


def out_of_memory(subject: Subject) -> None:
    """Of out_of_memory.kiln. Kiln refuses under the default budget, and the driver under a huge one."""
    free_bytes = []
    for budget in 0, 1 << 60, 1 << 60:
        with subject.open(budget) as model:
            too_large = Call(model, "hold", {"N": gpu(0).free_and_total_bytes()[1]})
            for step, (results, failure) in enumerate(subject.case.run(model)):
                subject.compare("among calls that fail", step, results, failure)
                held = model.last_workspace_bytes()
                expect_out_of_memory(too_large, "with more memory than the GPU has")
            subject.case.prepare(model, len(subject.case.steps) - 1).run()  # To have a workspace to free.
        free_bytes.append(gpu(0).free_and_total_bytes()[0])
    # Other processes may take memory too, but hardly at both times.
    if (lost := min(-np.diff(free_bytes))) >= held:
        raise Mismatch(f"each instance leaves {lost:,} bytes behind")


def side_by_side(subject: Subject) -> None:
    """Of two_networks.kiln, with a batch for which a CPU would take too long."""
    if subject.duration == 0:
        return
    inputs = subject.case.inputs(1)
    batch = {name: np.concatenate([images] * 32) for name, images in inputs.items()}
    with subject.open() as model:
        one, both = (DeviceCall(model, entry, batch) for entry in ("one", "both"))
        ratio = seconds_of(both, subject.duration) / seconds_of(one, subject.duration)
        results = both.results()
    subject.compare(
        "in a larger batch", 1, {name: results[name][-len(inputs["x"]) :] for name in ("y", "y2")}
    )
    place = "two GPUs" if gpu_count() > 1 else "one GPU"
    subject.outcome.notes.append(f"on {place}, two networks take {ratio:.2f} times as long as one")
