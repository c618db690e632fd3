import json
from collections import Counter
from fractions import Fraction

import generated_logs as logs
import numpy as np
import pytest
from generated_logs import write

from ranktally import Ranks, baselines, datasets, rank_file
from ranktally.errors import InputError


def exact_scores(model, training, prefix, items):
    """Values that order as the model's formula does."""
    clicks = Counter(item for session in training for item in session)
    if model == "pop":
        return {j: clicks[j] for j in items}
    if model == "s-pop":
        return {j: (prefix.count(j), clicks[j]) for j in items}
    i, co = prefix[-1], Counter()
    for session in training:
        co.update(dict.fromkeys(set(session) - {i}, session.count(i)))
    return {j: Fraction(co[j] ** 2, (clicks[i] + 20) * (clicks[j] + 20)) for j in items}


def assert_exact(model, split, ignore_unseen=False):
    training = [session.tolist() for session in split.train_sessions]
    items = set(split.items["number"]) - set(split.unseen_items if ignore_unseen else ())
    best, worst = [], []
    for case in split.test:
        scores = exact_scores(model, training, case.prefix.tolist(), items)
        own = scores.get(case.target)
        best.append(np.inf if own is None else 1 + sum(s > own for s in scores.values()))
        worst.append(np.inf if own is None else sum(s >= own for s in scores.values()))
    ranks = baselines.rank(model, split, ignore_unseen=ignore_unseen)
    assert ranks.positions(ties="optimistic").tolist() == best
    assert ranks.positions(ties="pessimistic").tolist() == worst
    assert [tuple(key) for key in ranks.keys] == [case[:2] for case in split.test]
    return best, worst


@pytest.mark.parametrize("ignore_unseen", [False, True])
@pytest.mark.parametrize("name", ["yoochoose-1/64", "diginetica", "lastfm-repeatnet"])
@pytest.mark.parametrize("model", baselines.MODELS)
def test_ranks_equal_exact_arithmetic(tmp_path, monkeypatch, model, name, ignore_unseen):
    monkeypatch.setattr(baselines, "_BATCH_BYTES", 500)
    monkeypatch.setattr(baselines, "_CHUNK_ENTRIES", 200)
    text = getattr(logs, name.partition("-")[0])(2)
    assert_exact(model, datasets.prepare(name, write(tmp_path, text)), ignore_unseen)


def split_of(folder, training, test):
    days = [(1, session) for session in training] + [(9, session) for session in test]
    rows = (f"s{n},2024-01-0{day},{i}\n" for n, (day, items) in enumerate(days) for i in items)
    raw = write(folder, "session,time,item\n" + "".join(rows))
    return datasets.prepare("custom", raw, min_item_clicks=1)


def test_equal_similarities_tie_although_floats_round_them_apart(tmp_path):
    assert 1 / np.sqrt((9 + 20) * (1 + 20)) != 3 / np.sqrt((9 + 20) * (169 + 20))
    training = [["i", "a"], ["i", "i", "i", "b"], ["b"] * 168, ["i"] * 5 + ["c"]]
    assert assert_exact("item-knn", split_of(tmp_path, training, [["i", "a"]])) == ([2], [3])


def test_scores_widen_past_16_bits(tmp_path):
    training = [[item] * item for item in range(2, 258)]
    split = split_of(tmp_path, training, [[2] * 256 + [3, 2]]).last_clicks()
    assert assert_exact("s-pop", split) == ([1], [1])


def test_refusals(tmp_path):
    split = split_of(tmp_path, [[1, 2]], [[1] * 20_000])
    with pytest.raises(InputError, match="has 20,000 clicks"):
        baselines.s_pop(split)
    with pytest.raises(InputError, match="choose from pop, s-pop, item-knn"):
        baselines.rank("knn", split)
    assert len(baselines.pop(split)) == len(baselines.item_knn(split)) == 19_999


DIGINETICA = {
    "pop": [0.9300, 0.2102, 0.8922, 0.2083, 0.5357, 0.1832],
    "s-pop": [21.0844, 13.6844, 21.0640, 13.6833, 20.5580, 13.6424],
    "item-knn": [36.4923, 11.6091, 35.7538, 11.5722, 25.0529, 10.7722],
}


def test_the_diginetica_table_from_one_command(real_data, cli):
    metrics = [f"{name}@{k}" for k in (20, 19, 9) for name in ("hit", "mrr")]
    options = [word for metric in metrics for word in ("-m", metric)]
    printed = json.loads(cli("baselines", real_data / "diginetica", *options, "--json").stdout)
    assert list(printed) == list(DIGINETICA)
    for model, row in DIGINETICA.items():
        assert printed[model]["cases"] == 60_858
        percent = [100 * printed[model]["metrics"][metric] for metric in metrics]
        assert percent == pytest.approx(row, abs=0.002)


def test_yoochoose_with_last_clicks_and_the_training_vocabulary(real_data, cli):
    options = ["--last-click", "--ignore-unseen", "--json"]
    printed = json.loads(cli("baselines", real_data / "yoochoose1_64", *options).stdout)
    assert [result["cases"] for result in printed.values()] == [15_324] * 3


def test_prepare_then_baselines_then_score(tmp_path, cli):
    out, saved = tmp_path / "out", tmp_path / "runs"
    cli("prepare", "yoochoose", write(tmp_path, logs.yoochoose(0)), out)
    split = datasets.load(out)
    printed = cli("baselines", out, "--model", "s-pop", "--ties", "first", "--save", saved).stdout
    result = Ranks.load(saved / "s-pop.ranks.npz").metrics(ties="first")
    assert result == baselines.s_pop(split).metrics(ties="first")
    assert printed == f"s-pop\n{result}\n"

    rows = [
        json.dumps({"session": c.session, "position": c.position, "items": c.prefix.tolist()})
        for c in split.test
    ]
    predictions = write(tmp_path, "\n".join(rows[::-1]), "prefixes.jsonl")
    hits = rank_file(predictions, out / "test.parquet").per_case("hit")
    assert hits.tolist() == split.test.repeat.tolist()
