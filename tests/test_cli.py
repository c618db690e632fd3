import json
import os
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
        printed = json.loads(done.stdout)
        assert printed.pop("inputs")["targets"]["paired"] == "by row"
        assert printed == {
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
    done = cli("score", "-", "-t", DUMPS / "targets.csv", "-m", "hit@3", input=long)
    assert "hit@3  0.750000" in done.stdout
    assert "only one input" in cli("score", "-", "-t", "-", input=long, status=2).stderr


def test_an_error_is_one_line_with_flags_that_work(cli):
    Path("dump").write_text("preds,target\n1 2,3\n")
    done = cli("score", "dump", status=2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert "--depth 20" in done.stderr
    assert "hit@20" in cli("score", "dump", "--depth", 20).stdout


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
    for flag in (["--ignore", "7"], ["-t", DUMPS / "targets.csv"], ["--on-missing", "miss"]):
        assert "cannot change saved ranks" in cli("score", "run.npz", *flag, status=2).stderr


def test_an_output_is_refused_before_the_work(cli):
    Path("bad.csv").write_text("predictions,target\n5,-1\n")
    Path("link.csv").hardlink_to("bad.csv")
    Path("plot.svg").write_text("5\n")
    for command, reason in [
        ("score bad.csv --save absent/run.npz", "does not exist"),
        ("score bad.csv --save .", "not a regular file"),
        ("score bad.csv --per-case link.csv", "overwritten"),
        ("score bad.csv --per-case out.csv --save out.csv", "overwritten"),
        ("compare a=bad.csv b=bad.csv --plot absent/plot.png", "does not exist"),
        ("compare a=bad.csv b=bad.csv -t plot.svg --plot plot.svg", "overwritten"),
    ]:
        assert reason in cli(*command.split(), status=2).stderr
