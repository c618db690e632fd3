import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

DUMPS = Path(__file__).parent / "data" / "dumps"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_score_matrix(cli):
    np.save("s.npy", [[0.5, 0.5, 0.1], [0.1, 0.2, 0.3]])
    np.save("t.npy", [2, 3])
    Path("t.txt").write_text("2\n3\n")
    for targets in ("t.npy", "t.txt"):
        done = cli(
            "score",
            "s.npy",
            "--targets",
            targets,
            "--first-id",
            1,
            "-m",
            "HIT@1",
            "-m",
            "mrr",
            "--ties",
            "first",
            "--json",
        )
        assert done.stderr == ""
        assert json.loads(done.stdout) == {
            "metrics": {"hit@1": 0.5, "mrr": 0.75},
            "cases": 2,
            "notes": {"tied": 1, "skipped": 0, "missing": 0, "unmatched": 0},
            "settings": {"ties": "first", "depth": None},
        }


def test_item_ids_exclusions_and_ignored_ids(cli):
    np.save("s.npy", [[4.0, 3, 2, 1]] * 2)
    for name, text in {"ids": "a\nb\nc\nd\n", "t": "d\nc\n", "seen": "b c\n[]\n"}.items():
        Path(name).write_text(text)
    done = cli(
        "score",
        "s.npy",
        "-t",
        "t",
        "--item-ids",
        "ids",
        "--exclude",
        "seen",
        "--ignore",
        "a,z",
        "-m",
        "mrr",
    )
    assert done.stdout.startswith("mrr  0.750000\n2 cases")


def test_standard_input(cli):
    wide, long = ((DUMPS / "same" / name).read_text() for name in ("wide.csv", "long_rank.csv"))
    assert "hit@3  0.750000" in cli("score", "-", "-m", "hit@3", input=wide).stdout
    assert (
        "read twice" in cli("score", "-", "-t", DUMPS / "targets.csv", input=long, status=2).stderr
    )


@pytest.mark.parametrize(
    ("dump", "targets", "advice"),
    [
        ("preds,target\n1 2,3\n", None, "--depth 20"),
        ("preds,target\n01 2,1\n", None, "--ids number"),
        ("preds,target\n1,-1\n1,1\n", None, "--on-unknown skip"),
        ("1 2,2\n", None, "--no-header"),
        ("user,preds\n1,5\n", "user,target\n1,5\n2,5\n", "--on-missing skip"),
        ("user,item,rank\n1,5,3\n", "user,target\n1,5\n", "--close-gaps"),
        ("user,item,position\n1,5,1\n", "user,target\n1,5\n", "--column rank=position"),
        ("user,preds\n1,5\n", "visit,target\n1,5\n", "--column key="),
    ],
)
def test_an_error_suggests_flags_that_work(cli, dump, targets, advice):
    Path("dump").write_text(dump)
    Path("targets").write_text(targets or "")
    command = ["score", "dump", *(["-t", "targets"] if targets else [])]
    done = cli(*command, status=2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert advice in done.stderr
    assert "hit@20" in cli(*command, *shlex.split(advice)).stdout


def test_a_missing_file(cli):
    assert (
        cli("score", "nothing.csv", status=2).stderr
        == "ranktally: nothing.csv: No such file or directory\n"
    )


def test_per_case_output(cli):
    keys = ["=1+1", "0123", "12345678901234567890", "a,b", "MAR1", "s1"]
    pd.DataFrame({"user": keys, "preds": "1 2", "target": [1, 2, 3, None, 1, 1]}).to_csv("dump.csv")
    for name in ("out.csv", "out.parquet"):
        cli("score", "dump.csv", "-m", "mrr@2", "--per-case", name)
    expected = pd.DataFrame(
        {"user": keys, "rank": [1, 2, np.inf, None, 1, 1], "mrr@2": [1, 0.5, 0, None, 1, 1]}
    )
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)
    guarded = ["'=1+1", "'0123", "'12345678901234567890", "a,b", "'MAR1", "s1"]
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected.assign(user=guarded))
    assert "overwritten" in cli("score", "dump.csv", "--per-case", "dump.csv", status=2).stderr


def test_demo(cli):
    ours, numpy = (line.split()[:3] for line in cli("demo").stdout.splitlines()[-2:])
    assert (ours[0], numpy[0], ours[1:]) == ("ranktally", "NumPy", numpy[1:])
    assert 0.4 < float(ours[1]) < 0.6


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar():
    ours, theirs = os.openpty()
    command = [
        sys.executable,
        "-m",
        "ranktally",
        "score",
        DUMPS / "same" / "wide.csv",
        "-m",
        "hit@3",
        "--json",
    ]
    printed = subprocess.check_output(command, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    assert b"Ranking" in os.read(ours, 10_000)
    assert json.loads(printed)["cases"] == 4


def test_importing_loads_numpy_alone():
    code = "import sys, numpy; old = set(sys.modules); import ranktally; print(*{m.split('.')[0] for m in set(sys.modules) - old} - sys.stdlib_module_names)"
    assert set(subprocess.check_output([sys.executable, "-c", code], text=True).split()) <= {
        "ranktally",
        "numpy",
    }


def test_saved_ranks_can_be_scored_again(cli):
    first = cli("score", DUMPS / "same" / "wide.csv", "-m", "mrr@3", "--save", "run.npz").stdout
    assert cli("score", "run.npz", "-m", "mrr@3").stdout == first
