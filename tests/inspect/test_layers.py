"""`kiln summary`, `kiln memory` and the profile of a network with many layers."""

import re

import pytest
from conftest import DEEP, Shell


@pytest.fixture(autouse=True)
def deep(shell: Shell) -> None:
    shell.write("deep.kiln", DEEP)


def rows_of(text: str, heading: str = "Layer (kind)") -> list[list[str]]:
    """The cells of the table with that heading. Empty ones are left out, and the first keeps its indent."""
    lines = text[text.index(heading) :].split("\n\n")[0].splitlines()[2:]
    return [re.split(r"(?<=\S)  +", line) for line in lines if not line.startswith(("Repeated", "and "))]


def test_repeated_layers_share_a_row_and_the_column_adds_up(shell: Shell) -> None:
    text = shell.out("kiln summary deep.kiln")
    assert [row[:4] for row in rows_of(text)] == [
        ["first (Dense)", "[B, 8]", "24", "96 B"],
        ["blocks.{0..19} (Block)", "20", "[B, 8]", "(11,360)"],
        ["  blocks.{0..19}.norm (LayerNorm)", "20", "[B, 8]", "320"],
        ["  blocks.{0..19}.up (Dense)", "20", "[B, 32]", "5,760"],
        ["  blocks.{0..19}.down (Dense)", "20", "[B, 8]", "5,280"],
        ["gain (param)", "[]", "1", "4 B"],
    ]
    assert "--depth" in text and "11,385" in text


def test_more_or_less_can_be_seen(shell: Shell) -> None:
    def names(options: str) -> list[str]:
        return [row[0].split()[0] for row in rows_of(shell.out(f"kiln summary deep.kiln {options}"))]

    assert names("--depth 1") == ["first", "blocks.{0..19}", "gain"]
    assert names("--layer blocks.1") == ["blocks.1", "blocks.1.norm", "blocks.1.up", "blocks.1.down"]
    assert names("--layer blocks --depth 1 --all") == [f"blocks.{i}" for i in range(20)]
    assert names("--all") == [layer["name"] for layer in shell.json("kiln summary deep.kiln")["layers"]]
    assert "there are `blocks.1.norm`" in shell.error("kiln summary deep.kiln --layer blocks.1.fc", 2)


@pytest.mark.parametrize("count", [40, 41])
def test_only_a_long_table_is_folded(shell: Shell, count: int) -> None:
    shell.write("m.kiln", f"fc = [Dense(2, 2) for i in range({count})]\nexport fn f() -> (y) {{ return 1 }}")
    assert len(rows_of(shell.out("kiln summary m.kiln"))) == (40 if count == 40 else 1)


def test_layers_that_all_differ_leave_the_heaviest(shell: Shell) -> None:
    shell.write("m.kiln", "fc = [Dense(i, 1) for i in range(1, 101)]\nexport fn f() -> (y) { return 1 }")
    rows = rows_of(shell.out("kiln summary m.kiln"))
    assert [row[0] for row in rows] == [f"fc.{i} (Dense)" for i in range(61, 100)] + ["(others)"]
    assert rows[-1][1:3] == ["61", f"{sum(range(2, 63)):,}"]


@pytest.mark.parametrize("budget", ["1GiB", "400KiB"])
def test_the_layers_account_for_the_memory(shell: Shell, budget: str) -> None:
    command = f"kiln memory deep.kiln train B=256 --threads 1 --memory-budget {budget}"
    report = shell.json(command)
    layers = {layer["name"]: layer for layer in report["layers"]}
    assert sum(layer["state_bytes"] for layer in layers.values()) == report["state_bytes"]
    assert (
        layers["blocks.3.up"]["state_bytes"] == 2 * 4 * 288 and layers["blocks.3.up"]["parent"] == "blocks.3"
    )
    peak = sum(layer["peak_bytes"] for layer in layers.values())
    assert 0.7 * report["workspace_bytes"] <= peak <= report["workspace_bytes"]
    assert {"blocks.0.up", "blocks.19.up"} <= {buffer["layer"] for buffer in report["buffers"]}
    # One tile may compute the activations of many blocks, but each keeps its own.
    held = [
        sum(
            layer["peak_bytes"]
            for layer in report["layers"]
            if f"blocks.{i}" in (layer["name"], layer["parent"])
        )
        for i in range(20)
    ]
    assert max(held) < peak / 2

    text = shell.out(command)
    assert rows_of(text)[1][:3] == ["blocks.{0..19} (Block)", "20", "88.8 KiB"]
    assert any("blocks.{" in cell for row in rows_of(text, "Largest buffers") for cell in row)


def test_the_layers_account_for_the_time(shell: Shell) -> None:
    shell.run("kiln build deep.kiln")
    command = "kiln bench libdeep.so predict x=[[1,2]] --profile --seconds 0"
    report = shell.json(command)
    for key in ("seconds", "flops"):
        total = sum(kernel[key] for kernel in report["kernels"])
        assert sum(layer[key] for layer in report["layers"]) == pytest.approx(total)
    flops = {layer["name"]: layer["flops"] for layer in report["layers"]}
    assert flops["blocks.7.up"] == flops["blocks.8.up"] >= 2 * 8 * 32

    text = shell.out(command)
    assert ["blocks.{0..19} (Block)", "20"] in [row[:2] for row in rows_of(text)]
    assert len(rows_of(text, "Kernel ")) <= 25 < len(report["kernels"])
    assert len(rows_of(shell.out(f"{command} --all"), "Kernel ")) == len(report["kernels"])
    assert all(
        "blocks.7" in " ".join(row) for row in rows_of(shell.out(f"{command} --layer blocks.7"), "Kernel ")
    )
