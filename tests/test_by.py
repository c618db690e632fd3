"""`by` against polars, in each layout and on each side."""

import datetime
import json

import numpy as np
import polars as pl
import pytest
import shop
from oracle import outcome
from shop import EVENTS, LISTS, METRICS, MODELS, ONE_MODEL, expected, of_people, with_people

import ranktally as rt
from ranktally._driver import rank_input
from ranktally._inputs import file_input
from ranktally._options import Options
from ranktally._result import new_tally

LAYOUTS = {
    "list": lambda lists: lists,
    "mixed list": lambda lists: lists.sort("user"),
    "wide": shop.as_wide,
    "long": shop.as_long,
    "long by user": lambda lists: shop.as_long(lists.sort("user")),
    "shuffled long": lambda lists: shop.as_long(lists).sample(fraction=1, shuffle=True, seed=0),
}
COUNTRIES = ["DE", "FR", "NO"]


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def figures(predictions, targets, by, **options):
    """Those of tallies, which must be those of kept ranks, and the same in any batches."""
    predictions.write_parquet("predictions.parquet", row_group_size=200)
    results = rt.evaluate_file("predictions.parquet", targets, METRICS, by=by, **options)
    ranks = rt.rank_table(predictions, targets, by=by, **options)
    assert list(ranks) == list(results)
    for label, own in ranks.items():
        assert outcome(own.metrics(METRICS)) == outcome(results[label])
    small = Options.of(options, by)._replace(batch=(64, 7), threads=3)
    tally = new_tally(METRICS, "expected")
    ranked = rank_input(file_input("predictions.parquet"), targets, small, tally)
    assert list(map(outcome, ranked.results().values())) == list(map(outcome, results.values()))
    return results


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("side", ["predictions", "targets", "both", "inline"])
def test_models_and_segments(layout, side):
    lists = LISTS if side == "targets" else with_people(LISTS, "country", "tier")
    events = with_people(EVENTS, "country", "tier") if side in ("targets", "both") else EVENTS
    if side == "inline":
        lists = lists.join(shop.per_user_lists(EVENTS, "target"), on="user", how="left")
    by = ["country", "model", "tier"]
    results = figures(LAYOUTS[layout](lists), None if side == "inline" else events, by)
    assert list(results) == [(c, m, t) for c in COUNTRIES for m in MODELS for t in (1, 2)]
    for (country, model, tier), result in results.items():
        own = of_people(EVENTS, country=country, tier=tier)
        assert result == pytest.approx(expected(LISTS.filter(model=model), own))
        assert result.cases == own["user"].n_unique()
        if side == "predictions":
            people = len(shop.PEOPLE.filter(country=country, tier=tier))
            assert result.notes["unmatched"] == people - result.cases


def test_folders_of_either_side():
    with_people(LISTS, "country").write_parquet("lists", partition_by=["model", "country"])
    with_people(EVENTS, "tier").write_parquet("events", partition_by="tier")
    lists = rt.Source("lists", where={"model": "mf"})
    for (country, tier), result in rt.evaluate_file(
        lists, "events", METRICS, by=["country", "tier"]
    ).items():
        own = of_people(EVENTS, country=country, tier=tier)
        assert result == pytest.approx(expected(ONE_MODEL, own))


def test_shards_of_scores_in_folders(tmp_path):
    for model, scores in [("a", np.eye(3)), ("b", np.eye(3)[::-1])]:
        (tmp_path / f"model={model}").mkdir()
        np.savez(f"model={model}/part.npz", scores=scores, user=[5, 6, 7], shop=["x", "x", "y"])
    results = rt.evaluate_file(tmp_path, {7: 2, 6: 1, 5: 0}, "hit@1", by=["model", "shop"])
    hits = {label: result["hit@1"] for label, result in results.items()}
    assert hits == {("a", "x"): 1, ("a", "y"): 1, ("b", "x"): 0.5, ("b", "y"): 0}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_model_must_rank_every_key(layout):
    lost = EVENTS["user"].unique().sort()[:9].to_list()
    is_lost = pl.col("user").is_in(lost) & (pl.col("model") == "mf") | (pl.col("user") == lost[0])
    lists = LISTS.filter(~is_lost)
    predictions = LAYOUTS[layout](with_people(lists, "country"))
    with pytest.raises(rt.InputError, match=rf"11 keys have .* such as {lost[0]} in the run 'knn'"):
        rt.rank_table(predictions, EVENTS, by="model")
    for model, result in figures(predictions, EVENTS, "model", on_missing="miss").items():
        assert result == pytest.approx(expected(lists.filter(model=model), EVENTS))
        assert result.notes["missing"] == (9 if model == "mf" else 1)
    # A key that no model lists has no country.
    results = figures(predictions, EVENTS, ["model", "country"], on_missing="miss")
    assert [results[model, None].cases for model in MODELS] == [1, 1, 1]
    german = of_people(EVENTS, country="DE").filter(pl.col("user") != lost[0])
    assert results["mf", "DE"] == pytest.approx(expected(lists.filter(model="mf"), german))
    assert ("mf", None) not in figures(predictions, EVENTS, ["model", "country"], on_missing="skip")


def test_folds_beside_models_are_asked_about():
    lists = with_people(LISTS, "tier").rename({"tier": "fold"})
    with pytest.raises(rt.InputError, match=r"""column 'fold': no key has .*{"run": "model"}"""):
        rt.rank_table(lists, EVENTS, by=["model", "fold"], on_missing="miss")
    results = figures(lists, EVENTS, ["model", "fold"], columns={"run": "model"})
    assert results["mf", 2] == pytest.approx(expected(ONE_MODEL, of_people(EVENTS, tier=2)))


def test_a_column_of_both_sides_is_joined_on():
    days = [datetime.date(2024, 5, 1), datetime.date(2024, 5, 2)]
    lists = pl.DataFrame({"user": 1, "day": days, "recs": [[5, 7], [7, 5]]})
    events = pl.DataFrame({"user": 1, "day": ["2024-05-02", "2024-05-01"], "item": 7})
    ranks = rt.rank_table(lists, events, by="day", exclude={1: [9]})
    assert {day: (own.keys, own.positions()) for day, own in ranks.items()} == {
        "2024-05-01": ([1], [2]),
        "2024-05-02": ([1], [1]),
    }


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("exclude", [None, {1: [8]}])
def test_each_model_has_its_own_depth(mixed, exclude):
    lists = pl.DataFrame(
        {"model": list("aabb"), "user": [1, 2, 1, 2], "recs": [[4, 5, 6]] * 2 + [[4, 5]] * 2}
    )
    lists = lists.sort("user") if mixed else lists
    ranks = rt.rank_table(lists, {1: 6, 2: 6}, by="model", exclude=exclude)
    assert {model: own.depth for model, own in ranks.items()} == {"a": 3, "b": 2}
    lists.write_parquet("lists.parquet")
    with pytest.raises(rt.InputError, match="for model=b, hit@3 is refused"):
        rt.evaluate_file("lists.parquet", {1: 6, 2: 6}, "hit@3", by="model")


@pytest.mark.parametrize(
    "values",
    [[True, False, None], [-1, 10, None], [0.5, 2.0, None], ["7", "07", None], ["NA", "b", None]],
)
def test_labels_keep_their_types(values):
    table = pl.DataFrame({"group": values, "recs": [[5, 7]] * 3, "target": 7})
    labels = list(figures(table, None, "group", depth=5))
    assert [(type(own), own) for own in labels] == [
        (type(own), own) for own in [*sorted(values[:2]), None]
    ]


def test_mistakes():
    with pytest.raises(rt.InputError, match="no column 'region'; the predictions have 'user'"):
        rt.rank_table(ONE_MODEL, EVENTS, by="region")
    with pytest.raises(rt.InputError, match=r"column 'item': the key has rows for \d+ and for"):
        rt.rank_table(ONE_MODEL, EVENTS, by="item")
    with pytest.raises(rt.InputError, match="two rankings"):
        rt.rank_table(pl.concat([LISTS, LISTS]), EVENTS, by="model")
    stray = LISTS[:1].with_columns(user=pl.lit(999, pl.Int64), model=pl.lit("new"))
    with pytest.raises(rt.InputError, match="no cases to score for model=new"):
        rt.rank_table(pl.concat([LISTS, stray]), EVENTS, by="model", on_missing="skip")
    with pytest.raises(rt.InputTypeError, match="name of a column"):
        rt.rank_table(ONE_MODEL, EVENTS, by=np.arange(3))


def test_the_command_gates_every_group(cli):
    with_people(ONE_MODEL, "country").write_parquet("lists", partition_by="country")
    EVENTS.write_csv("events.csv")
    recall = {
        own: expected(ONE_MODEL, of_people(EVENTS, country=own))["recall@5"] for own in COUNTRIES
    }
    worst, second, _ = sorted(recall, key=recall.get)
    command = ["score", "lists", "-t", "events.csv", "-m", "recall@5", "--by", "country"]
    done = cli(*command, "--min", f"recall@5={recall[second]}", "--json", status=1)
    groups = json.loads(done.stdout)["groups"]
    assert {own["label"]["country"]: own["metrics"]["recall@5"] for own in groups} == pytest.approx(
        recall
    )
    assert done.stderr.count("gate failed") == 1
    assert f"for country={worst}, below" in done.stderr
    done = cli(*command, "--min", f"recall@5={recall[worst]}")
    assert done.stdout.splitlines()[1].split()[:2] == ["DE", f"{recall['DE']:.6f}"]
    assert "one group" in cli(*command, "--save", "out", status=2).stderr


def test_compare_takes_its_runs_from_a_column(cli):
    with_people(LISTS, "country").rename({"model": "approach"}).write_parquet("lists.parquet")
    EVENTS.write_csv("events.csv")
    flags = ["--runs-from", "approach", "--baseline", "pop", "--by", "country", "--json"]
    done = cli("compare", "lists.parquet", "-t", "events.csv", "-m", "ndcg@5", *flags)
    means = json.loads(done.stdout)["means"]
    assert len(means) == 12
    for mean in means:
        events = of_people(EVENTS, country=mean["slice"]) if mean["by"] else EVENTS
        assert mean["mean"] == pytest.approx(
            expected(LISTS.filter(model=mean["model"]), events)["ndcg@5"]
        )
    found = rt.compare(rt.rank_table(LISTS, EVENTS, by="model"), "ndcg@5", baseline="pop")
    assert [own["mean"] for own in found.means()] == [own["mean"] for own in means[:3]]


def test_the_days_of_one_user_are_one_cluster(cli):
    days = pl.DataFrame({"day": [1, 2]})
    EVENTS.join(days, how="cross").write_csv("events.csv")
    for model in ("mf", "pop"):
        LISTS.filter(model=model).join(days, how="cross").write_parquet(f"{model}.parquet")
    done = cli(
        "compare",
        "mf.parquet",
        "pop.parquet",
        "-t",
        "events.csv",
        "-m",
        "hit@5",
        "--by",
        "day",
        "--json",
    )
    found, users = json.loads(done.stdout), EVENTS["user"].n_unique()
    assert (found["cases"], found["clusters"]) == (2 * users, users)


def test_the_eight_algorithms_of_lenskit(cli, real_data):
    recs, truth, java = (real_data / f"lenskit/{own}.csv" for own in ("recs", "truth", "metrics"))
    flags = ["--column", "gain=rating", "--by", "Algorithm", "-m", "mrr@20", "--json"]
    groups = json.loads(cli("score", recs, "-t", truth, *flags).stdout)["groups"]
    ours = {own["label"]["Algorithm"]: own["metrics"]["mrr@20"] for own in groups}
    hits = pl.read_csv(recs).join(pl.read_csv(truth), on=["user", "item"])
    best = hits.filter(pl.col("rank") <= 20).group_by("Algorithm", "user").agg(pl.col("rank").min())
    sums = dict(best.group_by("Algorithm").agg((1 / pl.col("rank")).sum()).rows())
    assert len(ours) == 8
    assert ours == pytest.approx({name: sums.get(name, 0) / 98 for name in ours})
    assert (round(ours["UU-B"], 4), round(ours["II-B"], 4)) == (0.3463, 0.2119)
    # Java LensKit's own reciprocal ranks, for 100 of the lists.
    runs = rt.rank_file(recs, truth, by="Algorithm", columns={"gain": "rating"})
    for name, user, _, theirs in pl.read_csv(java).rows():
        assert runs[name].per_case("mrr")[runs[name].keys.index(user)] == pytest.approx(theirs)
