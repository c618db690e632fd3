"""The metrics, as plainly as they can be written."""

from itertools import groupby, permutations, product
from math import log2

KINDS = ["hit", "mrr", "recall", "recall_capped", "precision", "map", "map_capped", "ndcg"]
RULES = ["expected", "optimistic", "pessimistic", "first"]


def of_list(name, ranked, gains):
    kind, _, cutoff = name.partition("@")
    k = int(cutoff) if cutoff else len(ranked) + len(gains)
    found = sorted((ranked.index(id) + 1, gain) for id, gain in gains.items() if id in ranked[:k])
    precisions = sum(count / rank for count, (rank, _) in enumerate(found, 1))
    ideal = sum(g / log2(r + 1) for r, g in enumerate(sorted(gains.values(), reverse=True)[:k], 1))
    return {
        "hit": float(bool(found)),
        "mrr": 1 / found[0][0] if found else 0.0,
        "recall": len(found) / len(gains),
        "recall_capped": len(found) / min(k, len(gains)),
        "precision": len(found) / k,
        "map": precisions / len(gains),
        "map_capped": precisions / min(k, len(gains)),
        "ndcg": sum(gain / log2(rank + 1) for rank, gain in found) / ideal,
    }[kind]


def of_scores(name, scores, gains):
    """The metric under each tie rule, from every order that `{id: score}` allows."""
    stable = sorted(scores, key=lambda id: -scores[id])
    ties = [permutations(tie) for _, tie in groupby(stable, key=scores.get)]
    values = [of_list(name, [id for tie in order for id in tie], gains) for order in product(*ties)]
    return dict(
        zip(RULES, [sum(values) / len(values), max(values), min(values), values[0]], strict=True)
    )


def counts(row, target, gone=()):
    """Above, tied before and tied after, in a NumPy row."""
    above, equal = row > row[target], row == row[target]
    above[list(gone)] = equal[list(gone)] = False
    return int(above.sum()), int(equal[:target].sum()), int(equal[target + 1 :].sum())


def assert_same(ranks, other, metrics=("hit@3", "mrr", "ndcg@5", "map")):
    """Bit for bit, case by case, under every rule."""
    for metric, rule in product(metrics, RULES):
        ours, theirs = (one.per_case(metric, ties=rule).tobytes() for one in (ranks, other))
        assert ours == theirs, (metric, rule)


def outcome(result):
    """All that a result says, but for how its inputs were read."""
    return {name: value for name, value in result.to_dict().items() if name != "inputs"}
