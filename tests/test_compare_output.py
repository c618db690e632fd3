"""Tables and plots, and that names stay text in them."""

import csv
import io
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

import ranktally as rt
from ranktally.comparison import compare

AWKWARD = [
    "_a & 50% #1",
    r"$\bad{x}^2$ ~~y~~",
    "<script>x</script> &amp;",
    "a|b\\|c **d** `e` [f](g)",
    "=SUM(1;2)",
    "-1+2",
    "@a;+b",
]


def hitting(hits):
    return rt.Ranks.from_counts([0] * hits + [50] * (100 - hits))


RUNS = {"low": hitting(5), "mid": hitting(40), "near": hitting(41), "top": hitting(80)}


def awkward(names=AWKWARD):
    runs = {name: hitting(10 * place) for place, name in enumerate(names)}
    labels = [names[case % 2] for case in range(100)]
    groups = {names[2]: range(100)}
    return compare(runs, "hit@3", baseline=names[1], groups=groups, by={names[0]: labels})


def cells(html):
    page = ElementTree.fromstring(f"<body>{html.replace('&numsp;', '')}</body>")
    return [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")], page


def test_marks_against_a_baseline():
    table = compare(RUNS, "hit@1", baseline="mid").to_latex(percent=True, digits=1)
    assert table.splitlines()[3:-1] == [
        r"\begin{tabular}{ll}",
        r"\toprule",
        r"model & hit@1 \\",
        r"\midrule",
        r"low & \phantom{0}5.0\textsuperscript{\dag{}} \\",
        r"mid & 40.0 \\",
        r"near & 41.0 \\",
        r"top & \textbf{80.0}\textsuperscript{{*}} \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert "in percent" in table


def test_marks_for_all_pairs_go_to_the_winner():
    runs = {name: RUNS[name] for name in ("mid", "top", "low", "near")}
    rows = compare(runs, "hit@1").to_markdown().splitlines()[2:6]
    assert [row.split("|")[3].strip() for row in rows] == [
        "0.4000<sup>3</sup>",
        "**0.8000**<sup>1,3,4</sup>",
        "0.0500",
        "0.4100<sup>3</sup>",
    ]


def test_text_gives_the_means_and_the_tests():
    found = compare({"mid": RUNS["mid"], "near": RUNS["near"]}, "hit@1")
    lines = [" ".join(line.split()) for line in str(found).splitlines()]
    assert "near 0.4100 [0.3119, 0.5081]" in lines
    assert "hit@1 near mid +0.0100 [-0.0098, +0.0298] 0.3197 0.3197 1 99 0" in lines
    assert found._repr_html_().count("<table>") == 2
    with pytest.raises(rt.InputError, match="digits"):
        found.to_text(digits=-1)


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "html", "csv"])
def test_every_format_says_how_it_clustered_and_holds_no_control_characters(format):
    runs = {"a\x1b[2J\n": RUNS["low"], "b\u202e\0": RUNS["top"]}
    written = getattr(compare(runs, groups={"visit": range(100)}), f"to_{format}")()
    assert "visit" in written
    assert "x1b" in written
    assert written.replace("\n", "").isprintable()
    plain = getattr(compare(runs), f"to_{format}")()
    assert ('"none"' if format == "csv" else "not clustered") in plain


def test_wide_characters_line_up():
    lines = str(compare({"推薦": RUNS["low"], "abcd": RUNS["top"]})).splitlines()
    assert lines[1].index("0.05") + 2 == lines[2].index("0.80")


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_names_stay_text_in_a_browser(format):
    written = getattr(awkward(), f"to_{format}")(details=True)
    if format == "markdown":
        written = MarkdownIt().enable(["table", "strikethrough"]).render(written)
    rows, page = cells(written)
    assert [row[2] for row in rows[1:8]] == AWKWARD
    assert rows[8][0] == f"{AWKWARD[0]} = {AWKWARD[1]}"
    assert f"clustered by {AWKWARD[2]}" in "".join(page.itertext())
    assert not {"script", "a", "code", "em", "s"} & {element.tag for element in page.iter()}


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("_a & 50% #1", r"\_a \& 50\% \#1"),
        (r"$\input{x}$", r"\$\textbackslash{}input\{x\}\$"),
        ("[a]*--b", r"{[}a{]}{*}-\kern0pt-b"),
        ("\N{GREEK SMALL LETTER OMEGA}<1~", r"$\omega$\textless{}1\textasciitilde{}"),
    ],
)
def test_names_stay_text_in_latex(name, written):
    table = compare({name: RUNS["low"], "b": RUNS["top"]}, baseline=name).to_latex()
    assert f"\n{written} & " in table
    assert f"than {written}." in table


def test_no_csv_cell_is_a_formula_and_numbers_are_exact():
    found = awkward()
    rows = list(csv.DictReader(io.StringIO(found.to_csv())))
    assert [row["model"] for row in rows[4:7]] == ["'=SUM(1;2)", "'-1+2", "'@a;+b"]
    assert [float(row["diff"]) for row in rows[1:7]] == [r["diff"] for r in found.records()[1:7]]
    assert [int(row["ties"]) for row in rows[1:3]] == [90, 90]


def test_the_cutoff_plot_draws_the_metric_and_its_interval():
    random = np.random.default_rng(0)
    runs = {name: rt.Ranks.from_counts(random.integers(0, 30, 200)) for name in "ab"}
    found = compare(runs, "mrr@10", groups=np.arange(200) // 4)
    ax = found.plot_cutoffs()
    expected = [runs["b"].metrics(f"mrr@{k}")[f"mrr@{k}"] for k in range(1, 11)]
    assert ax.lines[1].get_ydata() == pytest.approx(expected)
    band = ax.collections[1].get_paths()[0].vertices
    [record] = found.records()
    assert set(band[band[:, 0] == 10, 1]) == {record["low"], record["high"]}
    own = Figure().subplots()
    assert found.plot_cutoffs("ndcg", ks=[20, 5], ax=own) is own
    assert list(own.lines[0].get_xdata()) == [5, 20]


def test_the_cutoff_plot_keeps_to_the_known_depth_and_to_few_points():
    lists = rt.rank_lists([[1, 2, 3]] * 2, [2, 9])
    assert list(compare({"a": lists, "b": lists}, "mrr").plot_cutoffs().lines[0].get_xdata()) == [
        1,
        2,
        3,
    ]
    assert len(compare(RUNS, "hit@1000000").plot_cutoffs().lines[0].get_xdata()) == 50


def test_the_difference_plot_draws_the_records():
    found = compare({"a": RUNS["low"], "b": RUNS["top"]}, by=[0] * 99 + [1])
    record = found.records()[1]
    interval, point, *_ = found.plot_differences("MRR@20").lines
    assert list(interval.get_xdata()) == [record["diff_low"], record["diff_high"]]
    assert list(point.get_xdata()) == [record["diff"]]
    with pytest.raises(rt.InputError, match="was not compared"):
        found.plot_differences("ndcg")


def test_names_stay_text_in_a_plot(tmp_path):
    left, right = awkward(AWKWARD[:3]).plot(tmp_path / "plot.PNG").axes
    assert [text.get_text() for text in left.get_legend().get_texts()] == AWKWARD[:3]
    assert AWKWARD[1] in right.get_yticklabels()[0].get_text()
    assert (tmp_path / "plot.PNG").read_bytes().startswith(b"\x89PNG")


def test_plots_that_are_refused(tmp_path):
    with pytest.raises(rt.InputError, match=r"end it in \.png"):
        compare(RUNS).plot(tmp_path / "plot")
    with pytest.raises(rt.InputError, match="too many for one plot"):
        compare(RUNS, by=range(100)).plot()


def test_plotting_without_matplotlib_names_the_extra():
    code = (
        "import sys, ranktally as rt, ranktally.comparison as c\n"
        "sys.modules['matplotlib'] = None\n"
        "c.compare(dict.fromkeys('ab', rt.Ranks.from_counts([0, 1]))).plot()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "from the extra 'plot'" in done.stderr
