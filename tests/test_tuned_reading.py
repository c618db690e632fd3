"""The quick paths of the readers give what the plain ones do."""

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ranktally as rt

INF = float("inf")


def places(lists, targets):
    real = ([id for id in row if id] for row in lists)
    return [row.index(t) + 1 if t in row else INF for row, t in zip(real, targets, strict=True)]


@pytest.mark.parametrize("spell", ["item-{}", "{:06}", "{}", "{:032x}"])
@pytest.mark.parametrize("gaps", [[], [None], [""]])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"data_page_size": 500, "write_batch_size": 70},
        {"data_page_size": 500, "dictionary_pagesize_limit": 300, "write_batch_size": 70},
        {"data_page_size": 500, "use_dictionary": False, "data_page_version": "2.0"},
    ],
)
def test_parquet_lists_of_text(tmp_path, spell, gaps, options):
    random = np.random.default_rng(0)
    names = [spell.format(number) for number in range(1, 60)]
    pool = np.array(names[:50] + gaps, object)
    lists = [random.choice(pool, size).tolist() for size in random.integers(0, 90, 1500)]
    targets = random.choice(names, len(lists)).tolist()
    table = pa.table({"session": range(len(lists)), "predictions": lists, "target": targets})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=700, **options)
    expected = places(lists, targets)
    assert rt.rank_file(tmp_path / "a.parquet").positions().tolist() == expected
    pq.write_table(table.drop(["target"]), tmp_path / "b.parquet", **options)
    some = {row: targets[row] for row in range(len(lists))[::-7]}
    assert rt.rank_file(tmp_path / "b.parquet", some).positions().tolist() == expected[::-7]


@pytest.mark.parametrize("spell", ["{}", "{:08}", "user-{}", "{:040x}"])
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_events_become_cases_in_the_order_of_their_first_row(tmp_path, spell, suffix):
    random = np.random.default_rng(1)
    users = [spell.format(7919 * user) for user in random.integers(1, 20_000, 60_000)]
    events = pl.DataFrame({"user": users, "item": random.integers(1, 9, len(users))})
    path = tmp_path / f"events.{suffix}"
    if suffix == "csv":
        events.write_csv(path)
    else:
        events.write_parquet(path, row_group_size=5_000)
    best = events.group_by("user", maintain_order=True).agg(pl.col("item").min())
    lists = dict.fromkeys(sorted(set(users)), tuple(range(1, 9)))
    for threads in (1, 4):
        ranks = rt.rank_table(lists, path, threads=threads)
        assert list(map(str, ranks.keys)) == best["user"].to_list()
        assert ranks.positions().tolist() == best["item"].to_list()


def test_a_list_is_parsed_only_if_its_key_has_a_target(tmp_path):
    rows = [f"{user},1 2 3" for user in range(40_000)]
    rows[30_000] = '30000,"[1, 2, ..., 9]"'
    (path := tmp_path / "run.csv").write_text("user,predictions\n" + "\n".join(rows))
    result = rt.evaluate_file(path, {5: 2, 30_001: 1}, "mrr")
    assert result == {"mrr": 0.75}
    assert result.notes["unmatched"] == 39_998
    with pytest.raises(rt.InputError, match=r"line 30002.*left out when it was printed"):
        rt.evaluate_file(path, {5: 2, 30_000: 1}, "mrr")


@pytest.mark.parametrize("place", [0, 39_999])
def test_a_list_with_no_target_still_shows_the_separator(tmp_path, place):
    rows = [f"{user},Toy Story" for user in range(40_000)]
    rows[place] = f"{place},Heat|Toy Story"
    (path := tmp_path / "run.csv").write_text("user,predictions\n" + "\n".join(rows))
    assert rt.evaluate_file(path, {7: "Toy Story"}, "mrr") == {"mrr": 1}


@pytest.mark.parametrize(
    ("listed", "target"),
    [("007 008", "0007"), ("007 008", "7"), ("007 +07", "+08 +8"), ("7", "07")],
)
def test_two_spellings_of_a_number_are_noticed_at_any_width(tmp_path, listed, target):
    (tmp_path / "run.csv").write_text(f"user,predictions\n1,{listed} 008\n")
    (tmp_path / "test.csv").write_text(f"user,target\n1,{target}\n")
    with pytest.raises(rt.InputError, match="one number spelled in two ways"):
        rt.rank_file(tmp_path / "run.csv", tmp_path / "test.csv")


def test_a_dict_may_turn_unusual_at_any_entry():
    for odd in ({"é": 2.5}, {"x": 3 - np.float32(0.5)}, {"x": 2}, {np.str_("x"): 2.5}):
        run = {"u": {"a": 1.0, **odd, "b": 3.0, "c": 0.5}, "v": {"a": 1.0, "c": 2.0}}
        assert rt.rank_table(run, {"u": {"a": 1.0}, "v": {"a": 1}}).positions().tolist() == [3, 2]


def test_scoring_files_on_the_command_line_needs_no_numpy(tmp_path, cli):
    (tmp_path / "numpy.py").write_text("raise SystemExit(9)")
    (tmp_path / "run.csv").write_text("user,predictions\n1,7 13\n")
    (tmp_path / "test.csv").write_text("user,item\n1,13\n")
    done = cli("score", "run.csv", "--targets", "test.csv", "-m", "mrr", cwd=tmp_path)
    assert "0.500000" in done.stdout


@pytest.mark.parametrize("targets", [1, 17, 64, 65])
def test_long_rankings_with_ties_and_many_targets(targets):
    random = np.random.default_rng(targets)
    scores = random.integers(0, 150, (4, 333)).astype(float)
    chosen = np.array([random.permutation(333)[:targets] for _ in scores])
    run = {case: dict(enumerate(row.tolist())) for case, row in enumerate(scores)}
    ranks = rt.rank_table(run, dict(enumerate(chosen.tolist())))
    for ties in ("expected", "first"):
        expected = rt.rank_scores(scores, chosen).metrics(["ndcg", "map"], ties=ties)
        assert ranks.metrics(["ndcg", "map"], ties=ties) == expected
