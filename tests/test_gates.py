"""Exit status 1 means that a gate failed, and nothing else."""

import json
import math
import subprocess
import sys
from pathlib import Path

import pytest

import ranktally as rt
from ranktally.cli.gates import Gate, check_margins, check_minimums

HITS = {"old": 80, "worse": 50, "close": 79, "better": 95}


@pytest.fixture(autouse=True)
def _runs(tmp_path, monkeypatch):
    """Of 100 cases, each run has the first few right. Each ten cases are one country."""
    monkeypatch.chdir(tmp_path)
    for name, hits in HITS.items():
        rows = [
            f"{case},{'1 2' if case < hits else '2 1'},1,c{case // 10}\n" for case in range(100)
        ]
        Path(f"{name}.csv").write_text("user,predictions,target,country\n" + "".join(rows))


@pytest.mark.parametrize(
    ("gates", "status"),
    [
        ("--min hit@1=0.79", 0),
        ("--min hit@1=0.8", 0),
        ("--min HIT@01=0.8000001", 1),
        ("--min hit@1=0.9 --min hit@1=0.1", 1),
        ("--min hit@1=0.5 --min mrr@2=0.9", 0),
        ("--min hit@1=0.5 --min mrr@2=0.91", 1),
    ],
)
def test_a_minimum(cli, gates, status):
    done = cli("score", "old.csv", "-m", "hit@1", *gates.split(), "--save", "out", status=status)
    assert done.stdout.startswith("hit@1  0.800000\n")
    assert ("mrr@2  0.900000" in done.stdout) == ("mrr" in gates)
    assert done.stderr.count("gate ") == gates.count("--min")
    assert done.stderr.count("gate failed") == status
    assert cli("score", "out", "-m", "hit@1", *gates.split(), status=status).stdout == done.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "verdict"),
    [
        ("worse.csv --fail-if-worse hit@1", 1, "failed: worse is worse than old in hit@1 by 0.3 ("),
        ("worse.csv --fail-if-worse hit@1:0.29", 1, "failed"),
        ("worse.csv --fail-if-worse hit@1:0.3", 0, "within the margin"),
        ("worse.csv --fail-if-worse hit@1:0.3 --fail-if-worse MRR@2:0.1", 1, "mrr@2 by 0.15"),
        ("close.csv --fail-if-worse hit@1", 0, "not significantly"),
        ("close.csv --fail-if-worse hit@1 --alpha 0.5", 1, "failed"),
        ("close.csv --fail-if-worse hit@1 --alpha 0.5 -m mrr@2", 0, "not significantly"),
        ("better.csv --fail-if-worse hit@1", 0, "better is no worse than old"),
        ("better.csv worse.csv close.csv --fail-if-worse hit@1", 1, "failed: worse"),
        ("worse.csv --fail-if-worse hit@1:0.5 --by country", 0, "within the margin"),
        ("worse.csv --fail-if-worse hit@1 --by country", 1, "failed"),
    ],
)
def test_a_margin(cli, arguments, status, verdict):
    flags = ["--baseline", "old", "-m", "hit@1", "--json"]
    done = cli("compare", "old.csv", *arguments.split(), *flags, status=status)
    assert verdict in done.stderr
    printed = json.loads(done.stdout)
    assert (printed["cases"], printed["version"]) == (100, rt.__version__)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *[
            (f"score old.csv --min {own}", "a fraction")
            for own in ("mrr", "mrr=nan", "mrr=45", "mrr=-1", "mrr=0,5")
        ],
        ("score old.csv --min =0.5", "one metric"),
        ("score old.csv --min hit@1,mrr=0.5", "one metric"),
        ("score old.csv --min hits@1=0.5", "not a metric"),
        ("score absent.csv --min mrr=0", "No such file"),
        ("score empty.csv -m mrr --min mrr=0", "empty.csv"),
        ("score blank.csv -m mrr --min mrr=0", "target"),
        ("compare old.csv worse.csv --fail-if-worse mrr", "needs --baseline"),
        *[
            (f"compare old.csv worse.csv --baseline old --fail-if-worse mrr:{own}", "a fraction")
            for own in ("", "nan", "1", "-0.1", "1%")
        ],
        ("compare a=one.csv b=one.csv -m mrr --baseline a --fail-if-worse mrr", "too few cases"),
        ("compare old.csv worse.csv --json --format csv", "not both"),
    ],
)
def test_a_gate_that_cannot_be_judged_is_bad_input(cli, arguments, message):
    for name, rows in {"empty": "", "blank": "1,1 2,\n", "one": "1,1 2,2\n"}.items():
        Path(f"{name}.csv").write_text("user,predictions,target\n" + rows)
    done = cli(*arguments.split(), status=2)
    assert message in done.stderr
    assert not done.stdout


def test_nan_does_not_pass():
    with pytest.raises(rt.InputError, match="cannot be judged"):
        check_minimums({"": {"mrr": math.nan}}, [Gate("mrr", 0)])
    test = {"model": "b", "against": "a", "metric": "mrr", "diff": -0.5, "p_adjusted": 0.0}
    with pytest.raises(rt.InputError, match="cannot be judged"):
        check_margins([test | {"p": math.nan}], [Gate("mrr", 0)])


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("sys.modules['click'] = None", 3),
        ("fail(RuntimeError)", 3),
        ("fail(EOFError)", 3),
        ("fail(type('PanicException', (BaseException,), {}))", 3),
        ("fail(MemoryError)", 2),
        ("fail(KeyboardInterrupt)", 130),
    ],
)
def test_a_crash_is_no_failed_gate(fault, status):
    program = f"""
import sys
from unittest import mock
def fail(error):
    mock.patch("ranktally._core.evaluate", side_effect=error).start()
{fault}
from ranktally.cli import main
main()
"""
    command = [sys.executable, "-c", program, "score", "old.csv", "--min", "mrr=0"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (status, status == 3)
