"""The score of Kaggle's OTTO competition, from its own two files."""

import os

from ranktally import _core
from ranktally._cases import Cases
from ranktally._driver import Ranked, rank_partition
from ranktally._inputs import file_input
from ranktally._options import Options
from ranktally._result import new_tally
from ranktally._source import Source
from ranktally._types import TableInput

_SHARES = {"clicks": 0.1, "carts": 0.3, "orders": 0.6}
_METRIC = "recall_pooled@20"


def otto(submission: str | os.PathLike[str], labels: str | os.PathLike[str]) -> dict[str, float]:
    """`recall_pooled@20` of "clicks", "carts" and "orders", and their weighted "total".

    A missing prediction is a miss. A click on item 0 counts, though OTTO's own script drops it.

    Args:
        submission: a CSV file `session_type,labels`, with rows such as `42_clicks,0 1 2`.
        labels: JSON lines such as `{"session": 42, "labels": {"clicks": 1, "carts": [2, 3]}}`.
    """
    options = Options(on_missing="miss", depth=20).checked()
    lists = file_input(Source(submission, columns={"key": "session_type", "predictions": "labels"}))
    sources = {
        kind: Source(labels, columns={"key": "session", "target": f"labels.{kind}", "gain": None})
        for kind in _SHARES
    }
    sessions = Ranked.of(_core.read_labels(file_input(sources["clicks"]), options)).ranks.keys or []
    ranked = {}
    for kind, source in sources.items():
        rows = Cases.of(None, source, sessions, options).targets
        targets = TableInput("dict", ([], [[f"{session}_{kind}" for session in sessions]], rows))
        ranked[kind] = rank_partition(lists, targets, options, new_tally(_METRIC, "expected"))
    # Together, since a submission may lack a whole kind.
    _core.check_together([own.checks for own in ranked.values()], options)
    figures = {kind: own.results()[()][_METRIC] for kind, own in ranked.items()}
    return figures | {"total": sum(share * figures[kind] for kind, share in _SHARES.items())}
