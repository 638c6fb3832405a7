"""The manual does what it says. CONTRIBUTING.md explains how a page marks its files and commands."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for pattern in ("*.md", "docs/*.md", "samples/**/*.md", "tests/**/*.md", "tools/**/*.md")
    for path in sorted(ROOT.glob(pattern))
}

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|//|/\*) (\w+\.\w+)(?: \*/)?\n")
COMMAND_AND_OUTPUT = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def check_command(command: str, shown: str, folder: Path, path: str) -> None:
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    transcript = f"$ {command}\n{done.stdout}"
    assert (done.returncode != 0) == (": error: " in shown), transcript
    assert doctest.OutputChecker().check_output(shown, done.stdout, doctest.ELLIPSIS), transcript


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```console\n" in text])
def test_commands_print_what_the_page_shows(page: str, build_folder: Path, tmp_path: Path) -> None:
    path = os.pathsep.join([str(build_folder / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    for language, text in BLOCK.findall(PAGES[page]):
        if language == "console":
            assert text.startswith("$ "), text
            for command, shown in COMMAND_AND_OUTPUT.findall(text):
                check_command(command, shown, tmp_path, path)
        elif name := FILE_NAME.match(text):
            (tmp_path / name[1]).write_text(text, encoding="utf-8")


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page: str) -> None:
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", PAGES[page]))
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"
