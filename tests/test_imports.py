"""Names load on first use, and a command loads only what it runs."""

import ast
import os
import pydoc
import subprocess
import sys
from pathlib import Path

import pytest

import ranktally as rt

WIDE = Path(__file__).parent / "data" / "dumps" / "same" / "wide.csv"


def loaded_by(code, **options):
    program = f"import sys\nbefore = set(sys.modules)\n{code}\nprint(*sys.modules.keys() - before)"
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, **options)
    return set(printed.splitlines()[-1].split())


def libraries(modules):
    return {name.partition(".")[0] for name in modules} - sys.stdlib_module_names


def test_the_public_names_load_numpy_alone():
    assert libraries(loaded_by("import ranktally")) == {"ranktally"}
    assert libraries(loaded_by("from ranktally import *") - loaded_by("import numpy")) == {
        "ranktally"
    }


def test_type_checkers_see_the_names_that_load():
    nodes = ast.walk(ast.parse(Path(rt.__file__).read_text("utf-8")))
    typed = {
        alias.name: node.module
        for node in nodes
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ranktally")
        for alias in node.names
    }
    expected = {name: f"ranktally.{module}" for name, module in rt._MODULE_OF.items()}
    assert typed == expected | dict.fromkeys(rt._SUBMODULES, "ranktally")
    assert set(rt.__all__) == {*expected, "recipes"}


def test_an_optional_part_loads_on_first_use():
    assert "polars" in loaded_by("import ranktally as rt; rt.datasets.prepare")
    assert "rank_scores(" in pydoc.plain(pydoc.render_doc(rt))
    assert not hasattr(rt, "rank_score")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_small_job_on_a_terminal_loads_only_what_it_needs():
    code = f"from ranktally.cli.app import app; app.main({['score', str(WIDE), '-m', 'mrr@3']}, standalone_mode=False)"
    _, terminal = os.openpty()
    loaded = loaded_by(code, stderr=terminal) - loaded_by("import numpy")
    assert libraries(loaded) == {"ranktally", "click"}
    assert not loaded & {"ranktally.comparison", "ranktally.recipes", "ranktally._embeddings"}
