"""Options and output that the commands share."""

import json
import sys
from typing import Annotated, Any

import typer

Metrics = Annotated[
    list[str] | None,
    typer.Option(
        "--metric",
        "-m",
        metavar="NAME@K",
        help="hit, mrr, recall, precision, map, ndcg, recall_capped or map_capped. Repeatable.",
        show_default="hit@20, mrr@20",
    ),
]
Ties = Annotated[
    str, typer.Option(metavar="RULE", help="expected, optimistic, pessimistic or first.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Threads = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="Threads to use.", show_default="OMP_NUM_THREADS, else all cores"
    ),
]


def print_note(text: str) -> None:
    """On standard error. The text may hold the user's own, which must not steer the terminal."""
    print("".join(own if own.isprintable() else repr(own)[1:-1] for own in text), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))
