"""Runs the examples of the README and of each page, in order, in an empty folder.

A `python` block is run, and a `text` block right after it must be what it prints. In a `console`
block, each `$` line is run and must print the lines under it. `sh` blocks set up the project or
need data that it does not ship.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return re.findall(
        r"^```(python|console)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", page.read_text(), re.S | re.M
    )


def as_parameter(page):
    is_heavy = any(
        re.search(r"(import|from) (torch|faiss|pyspark)", code) for _, code, _ in blocks(page)
    )
    return pytest.param(page, id=page.name, marks=[pytest.mark.heavy] * is_heavy)


def lines(text):
    return [line.rstrip() for line in text.strip().splitlines()]


@pytest.mark.parametrize("page", [as_parameter(page) for page in PAGES if blocks(page)])
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    names = {"__name__": "__main__"}
    for language, code, shown in blocks(page):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
            printed = capsys.readouterr().out
            assert not shown or lines(printed) == lines(shown)
            continue
        commands = code.replace("\\\n", "")
        for command, output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", commands, re.M):
            printed = subprocess.check_output(command, shell=True, text=True)
            assert not output or lines(printed) == lines(output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists(), link
