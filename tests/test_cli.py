import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ranktally as rt
from ranktally.cli.app import app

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
            "version": rt.__version__,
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
def test_a_long_job_on_a_terminal_gets_a_progress_bar():
    ours, theirs = os.openpty()
    shown = []

    def read_terminal():
        """A terminal that nobody reads would block the command."""
        with suppress(OSError):
            while block := os.read(ours, 10_000):
                shown.append(block)

    with subprocess.Popen(
        [sys.executable, "-m", "ranktally", "score", "-", "-m", "hit@2", "--json"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    ) as command:
        os.close(theirs)
        reader = threading.Thread(target=read_terminal)
        reader.start()
        command.stdin.write(b"predictions,target\n")
        cases, deadline = 0, time.monotonic() + 60
        while not shown and time.monotonic() < deadline:
            command.stdin.write(b"1 2,2\n" * 20_000)
            cases += 20_000
            time.sleep(0.01)
        printed, _ = command.communicate()
    reader.join()
    assert b"Ranking" in b"".join(shown)
    assert json.loads(printed)["cases"] == cases


@pytest.mark.parametrize("name", ["score", "compare", "prepare", "baselines", "demo"])
def test_help_has_an_example_that_parses(cli, name):
    assert f"  {name} " in cli("--help").stdout
    examples = cli(name, "-h").stdout.partition("Example:\n")[2].splitlines()
    assert examples
    for example in examples:
        assert app.get_command(None, name).make_context(name, example.split()[2:]).args == []


def test_mistakes_in_the_flags(cli):
    for words in ([], ["scor"], ["score", "--nothing"], ["score", "a", "--threads", "0"]):
        assert "Usage: ranktally" in cli(*words, status=2).stderr
    assert "with --exclude" in cli("score", "a", "--exclude-no-header", status=2).stderr


def test_version(cli):
    assert cli("--version").stdout.startswith(f"ranktally {rt.__version__} (")


def test_shell_completion(cli):
    words = {"COMP_WORDS": "ranktally score --min x --on-m", "COMP_CWORD": "4"}
    done = cli(env=os.environ | words | {"_RANKTALLY_COMPLETE": "bash_complete"})
    assert done.stdout.split() == ["plain,--on-missing"]


def test_a_console_that_cannot_print_a_name(cli):
    wide = DUMPS / "same" / "wide.csv"
    narrow = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert r"caf\xe9" in cli("compare", f"caf\xe9={wide}", wide, "-m", "mrr@3", env=narrow).stdout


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
