"""Colour, completion and the grammar."""

import json
import os
import pty
import re
import shlex
import subprocess

import pytest
from conftest import ROOT, Shell

EDITORS = ROOT / "tools/editors"


def on_terminal(shell: Shell, command: str, **settings: str) -> str:
    ours, theirs = pty.openpty()
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", **settings}
    subprocess.run(
        command.split(), cwd=shell.folder, stdout=theirs, stderr=theirs, env=environment, check=False
    )
    text = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    return text.replace("\r\n", "\n")


@pytest.mark.parametrize(
    "command", ["kiln check bad.kiln", "kiln summary rnn.kiln", "kiln inspect good.kiln"]
)
def test_colour_is_for_terminals_and_changes_no_text(shell: Shell, command: str) -> None:
    shell.write("good.kiln", "export fn f(x: f32) -> (y) { return x + 1 }")
    shell.write("bad.kiln", "export fn f(x: f32) -> (y) { return z }")
    plain = shell.out(f"{command} 2>&1 || true")
    coloured = on_terminal(shell, command)
    assert "\x1b[" in coloured and re.sub("\x1b\\[[0-9;]*m", "", coloured) == plain
    assert on_terminal(shell, command, NO_COLOR="1") == on_terminal(shell, command, TERM="dumb") == plain
    assert "\x1b" not in shell.out(f"CLICOLOR_FORCE=1 {command} --json || true")


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("ins", ["inspect"]),
        ("run --check-", ["--check-nan", "--check-grad"]),
        ("build ''", ["rnn.kiln", "folder"]),
        ("build rnn.kiln -I ''", ["folder"]),
        ("inspect rnn.kiln --emit h", ["html"]),
        ("inspect rnn.kiln --emit = ll", ["llvm"]),
        ("inspect rnn.kiln --after auto", ["autodiff"]),
        ("run rnn.kiln ''", ["train", "xs="]),
        ("run rnn.kiln --stats x", ["xs="]),
        ("run rnn.kiln xs = da", ["data set.npy"]),
        ("run rnn.kiln -o da", ["data set.npy"]),
    ],
)
def test_completion(shell: Shell, words: str, offered: list[str]) -> None:
    script = f"""set +e; mkdir folder; touch 'data set.npy'; source {shlex.quote(str(EDITORS / "completion.bash"))}
        COMP_WORDS=(kiln {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _kiln; printf '%s\\n' "${{COMPREPLY[@]}}" """
    assert {word for word in shell.out(script).splitlines() if word[0] != "."} == set(offered)


def scope_of(line: str, word: str) -> str | None:
    """That of the first rule which matches just this word, as an editor would choose it."""
    grammar = json.loads((EDITORS / "kiln.tmLanguage.json").read_text())
    start = line.rindex(word)
    for include in grammar["patterns"]:
        group = grammar["repository"][include["include"][1:]]
        for rule in [group] if "name" in group else group["patterns"]:
            match = re.compile(rule.get("match", "(?!)")).match(line, start)
            if match and match.group() == word:
                return str(rule["name"])
    return None


def test_the_grammar_knows_every_keyword_of_the_lexer() -> None:
    lexer = (ROOT / "compiler/frontend/syntax/lexer.cpp").read_text()
    keywords = re.findall(r'"(\w+)"', lexer[lexer.index("kKeywords") :].split("}")[0])
    assert len(keywords) > 20 and [word for word in keywords if not scope_of(word, word)] == []


def test_the_grammar_tells_names_from_numbers_and_soft_keywords() -> None:
    assert {scope_of(f"x = {number}", number) for number in ("1_000", ".5", "0x1f", "1e-3")} == {
        "constant.numeric.kiln"
    }
    assert scope_of("minimize loss with adam()", "with") == "keyword.other.kiln"
    assert scope_of("y = by * x", "by") is None and scope_of("y = x2", "2") is None
