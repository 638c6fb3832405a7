"""Clicks through the page in a headless Chromium. With KILN_SCREENSHOTS=FOLDER it saves what it sees."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest
from browser import Browser
from conftest import DEEP, Shell

VIEWS = ["Code", "Graph", "Kernels", "Memory", "Loops", "Layers", "Passes"]


@pytest.fixture(scope="module")
def browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    program = shutil.which("chromium")
    if not program:
        pytest.skip("there is no chromium")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


def lit_places(browser: Browser, pane: str) -> set[str]:
    return set(
        browser.evaluate(f"[...document.querySelectorAll('#{pane} .row.lit')].map(row => row.dataset.place)")
    )


def show(browser: Browser, view: str) -> None:
    browser.click("#tabs button", view)


def test_clicking_through_a_timed_model(shell: Shell, browser: Browser) -> None:
    np.save(shell.folder / "xs.npy", np.random.default_rng(0).normal(size=(501, 8, 16)))
    call = "rnn.kiln xs=xs.npy --memory-budget 400KiB --threads 1"
    shell.run(f"kiln inspect {call} -o rnn.html")
    plan = shell.json(f"kiln memory {call}")
    browser.open(shell.folder / "rnn.html")

    browser.click("#source .row", "miss = readout")
    assert [lit_places(browser, pane) for pane in ("source", "ir", "code")] == [{"rnn.kiln:21"}] * 3
    browser.click("#code button", "assembly")
    assert lit_places(browser, "code") == {"rnn.kiln:21"}
    browser.click("#ir button", "as written")
    browser.click("#ir .row", "tanh")
    assert [text.split("(")[0].split()[-1] for text in browser.texts("#source .row.lit code")] == ["tanh"]

    show(browser, "Graph")
    browser.click(".node", "tanh")
    (name,) = browser.texts("#details h2")
    assert browser.texts(".edge.lit") and "rnn.kiln:9" in lit_places(browser, "source")
    browser.click("#details button")
    assert any(line.startswith("KN_KERNEL") and name in line for line in browser.texts("#code .row code"))

    show(browser, "Kernels")
    browser.click("#view button", "time")
    browser.click("#view tbody tr")
    assert "Time" in browser.texts("#details dt") and browser.texts("#source em")

    show(browser, "Memory")
    browser.click("#view tbody tr")
    assert f"({plan['buffers'][0]['bytes']:,} bytes)" in "".join(browser.texts("#details dd"))
    assert len(browser.texts(".buffer.lit text")) == 1

    show(browser, "Loops")
    assert f"As planned, in {plan['workspace_bytes'] / 1024:.3g} KiB" in browser.texts(".verdict")[0]
    browser.click(".plan:last-of-type")
    assert "Every step is stored" in browser.texts(".verdict")[0]
    browser.click(".plan")
    assert "binomial" in browser.texts(".verdict")[0]

    show(browser, "Layers")
    browser.click("#view tbody tr", "readout")
    assert "1,040" in browser.texts("tr.lit")[0] and "rnn.kiln:21" in lit_places(browser, "source")
    show(browser, "Passes")
    assert "autodiff" in browser.texts("#view td")
    assert browser.faults() == []

    backgrounds = set()
    for scheme in ("light", "dark"):
        browser.open(shell.folder / "rnn.html", scheme)
        backgrounds.add(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
        if folder := os.environ.get("KILN_SCREENSHOTS"):
            browser.click("#ir button", "differentiated")
            browser.click("#source .row", "miss = readout")
            for view in VIEWS:
                show(browser, view)
                browser.screenshot(Path(folder) / f"{view.lower()}_{scheme}.png")
    assert len(backgrounds) == 2


def test_text_stays_text_in_every_file_and_entry(shell: Shell, browser: Browser) -> None:
    markup = "</script><b id=planted>&amp; <!-- {{main.js}}"
    shell.write("<i id=planted>.kiln", f"fn twice(x) {{ return sin(x) * 2 }} # {markup}\n")
    shell.write(
        "m.kiln",
        f"""import "<i id=planted>.kiln"
        export fn first(x: f32) -> (y) {{ assert x > 0, "{markup}"; return x }}
        export fn second(dim N) -> (y) {{ return twice(arange(N)) }}""",
    )
    shell.run("kiln inspect m.kiln --emit html > m.html")
    browser.open(shell.folder / "m.html")
    assert markup in browser.texts("#source .row")[1] and any(
        markup in line for line in browser.texts("#ir .row")
    )
    browser.click("#ir .row", "sin")
    assert lit_places(browser, "source") == lit_places(browser, "code") == {"<i id=planted>.kiln:1"}
    for entry in range(2):
        browser.evaluate(f"entry.selectedIndex = {entry}; entry.dispatchEvent(new Event('change'))")
        for view in VIEWS:
            show(browser, view)
            assert browser.texts("#planted") == []
    assert "N (assumed)" in browser.texts("#facts dt") and browser.faults() == []


def test_only_the_rows_in_sight_exist(shell: Shell, browser: Browser) -> None:
    shell.write("m.kiln", "#\n" * 20000 + "export fn f(x: f32) -> (y) { return exp(x) }")
    shell.run("kiln inspect m.kiln -o m.html")
    browser.open(shell.folder / "m.html")
    browser.click("#code .row", "exp(")
    assert lit_places(browser, "source") == {"m.kiln:20001"} and len(browser.texts("#source .row")) < 100


def test_many_layers_start_closed(shell: Shell, browser: Browser) -> None:
    shell.write("deep.kiln", DEEP)
    shell.run("kiln inspect deep.kiln predict -o deep.html")
    browser.open(shell.folder / "deep.html")
    show(browser, "Layers")
    assert len(browser.texts("#view tbody tr")) == 22
    browser.click("#view button.toggle")
    browser.click("#view tbody tr", "blocks.0.up")
    assert len(browser.texts("#view tbody tr")) == 25 and lit_places(browser, "source") == {"deep.kiln:7"}
    assert browser.faults() == []
