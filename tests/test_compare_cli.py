import json

import numpy as np
import pytest

import ranktally as rt
from ranktally.cli.run_names import name_runs
from ranktally.comparison import compare

KEYS = [(case // 3, case % 3) for case in range(90)]
LENGTHS = [(10, 2, 9)[case % 3] for case in range(90)]
USERS = [f"u{case // 9}" for case in range(90)]
KINDS = ["new"] * 60 + [None] * 30
LISTS = {
    name: np.random.default_rng(seed).permuted(np.tile(np.arange(40), (90, 1)), axis=1)[:, :20]
    for seed, name in enumerate("ab")
}
RUNS = {name: rt.rank_lists(lists, [7] * 90, keys=KEYS) for name, lists in LISTS.items()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Targets, and dumps and saved ranks that each have the cases in an order of their own."""
    folder, random = tmp_path_factory.mktemp("compare"), np.random.default_rng(0)
    columns = zip(KEYS, USERS, LENGTHS, KINDS, strict=True)
    rows = [f"{s},{p},7,{owner},{length},{kind or ''}\n" for (s, p), owner, length, kind in columns]
    (folder / "targets.csv").write_text(
        "session,position,target,owner,length,kind\n" + "".join(rows)
    )
    for name, lists in LISTS.items():
        order = random.permutation(90)
        rows = [f"{KEYS[c][0]},{KEYS[c][1]},{' '.join(map(str, lists[c]))}\n" for c in order]
        (folder / f"{name}.csv").write_text("session,position,predictions\n" + "".join(rows))
        RUNS[name][order].save(folder / f"{name}.ranks.npz")
    RUNS["b"][1:].save(folder / "short.npz")
    return folder


@pytest.mark.parametrize(
    "files",
    [("a.csv", "b.csv"), ("a.ranks.npz", "b.ranks.npz"), ("a.ranks.npz", "b.csv")],
    ids=["dumps", "saved", "mixed"],
)
def test_groups_and_slices_come_from_the_targets(cli, folder, files):
    flags = "--targets targets.csv --group owner --by length --by kind --format json"
    done = cli("compare", *files, *flags.split(), "--baseline", files[0], cwd=folder)
    printed = json.loads(done.stdout)
    slices = {"length": LENGTHS, "kind": KINDS}
    expected = compare(RUNS, baseline="a", groups={"owner": USERS}, by=slices).to_dict()
    assert printed["settings"] == expected["settings"]
    found, wanted = (
        sorted(result["records"], key=lambda record: str(record["slice"]))
        for result in (printed, expected)
    )
    assert found == [pytest.approx(record) for record in wanted]
    assert [r["slice"] for r in printed["means"] if r["by"] == "length"][::4] == [2, 9, 10]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", lambda: compare(RUNS).to_text()),
        ("--no-group --format csv", lambda: compare(RUNS, groups=None).to_csv().rstrip()),
        ("--format latex --percent", lambda: compare(RUNS).to_latex(percent=True)),
        ("--format html --digits 1 -m mrr", lambda: compare(RUNS, "mrr").to_html(digits=1)),
        (
            "--format markdown --details --test bootstrap --resamples 500 --seed 3 --alpha 0.1",
            lambda: compare(RUNS, test="bootstrap", resamples=500, seed=3, alpha=0.1).to_markdown(
                details=True
            ),
        ),
    ],
)
def test_formats_and_settings(cli, folder, flags, expected):
    done = cli("compare", "a.csv", "b.csv", "-t", "targets.csv", *flags.split(), cwd=folder)
    assert done.stdout == expected() + "\n"


def test_a_plot_is_written(cli, folder):
    done = cli("compare", "old=a.ranks.npz", "b.ranks.npz", "--plot", "plot.svg", cwd=folder)
    assert "old" in done.stdout
    assert "<svg" in (folder / "plot.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.csv", "at least two runs"),
        ("a.csv b.csv --baseline c", "not one of the runs: 'a', 'b'"),
        ("a.csv b.csv --test z", "the test 'z' is unknown"),
        ("a.csv b.csv --format z", "--format z is unknown"),
        ("a.csv b.csv --plot plot.txt", "end it in .png"),
        ("a.csv b.csv --group owner --no-group", "not both"),
        ("a.csv b.csv -t -", "must be a file"),
        ("a.ranks.npz b.csv -t targets.csv --first-id 1", "ranktally: run 'b': "),
        ("a.csv absent.csv", "absent.csv"),
        ("a.csv b.csv -t targets.csv --by colour", "colour"),
        ("a.csv b.csv -t targets.csv --group kind", "has no group"),
        ("a.ranks.npz short.npz", "--on-missing miss"),
        ("a.ranks.npz b.ranks.npz --by length", "--targets FILE"),
        ("a.ranks.npz b.ranks.npz --ignore 3", "--ignore cannot change saved ranks"),
        ("*.ranks.npz short.npz", "name each run's file"),
    ],
)
def test_refusals(cli, folder, arguments, message):
    done = cli("compare", *arguments.split(), cwd=folder, status=2, input="")
    assert message in done.stderr
    assert not done.stdout


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ("out/a.jsonl.gz lr0.1.ranks.npz -", ["a", "lr0.1", "stdin"]),
        ("x/top.csv y/top.csv z/other.csv", ["x/top", "y/top", "other"]),
        ("top.csv top.parquet", ["top.csv", "top.parquet"]),
        ("x/*.parquet y/", ["x", "y"]),
        ("a.csv a.csv", ["a.csv (1)", "a.csv (2)"]),
        ("a=b.csv x/a.csv", ["a", "x/a"]),
        ("lr=1.csv runs/lr=2.csv best=lr=1.csv", ["lr=1", "lr=2", "best"]),
    ],
)
def test_names_come_from_the_files(tmp_path, monkeypatch, arguments, names):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lr=1.csv").touch()
    assert list(name_runs(arguments.split())) == names


def test_a_name_given_twice_is_refused():
    with pytest.raises(rt.InputError, match="2 runs are named 'a'"):
        name_runs(["a=x.csv", "a=y.csv"])
