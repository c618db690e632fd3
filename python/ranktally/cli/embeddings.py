"""The flags of `ranktally score` that give embeddings in place of a dump."""

from typing import Annotated, Any, cast

import typer

from ranktally._items import open_items
from ranktally._source import Source
from ranktally._types import Similarity
from ranktally.cli.reading import Reading
from ranktally.errors import InputError, RanktallyError


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


Queries = Annotated[str | None, _file("Query embeddings, in place of predictions.")]
ItemVectors = Annotated[str | None, _file("Item embeddings: an array, or a column of lists.")]
Bias = Annotated[str | None, _file("An array with one number for each item.")]
SimilarityName = Annotated[
    str | None, typer.Option(metavar="NAME", help="dot, cosine or l2.", show_default="dot")
]


def open_item_file(
    path: str, bias: str | None, similarity: str | None, reading: Reading
) -> tuple[Any, Reading]:
    """The items as the core takes them, and the flags that are left for the other inputs."""
    columns = dict(reading.options.columns or {})
    own = {"item": columns.pop("item")} if "item" in columns else None
    options = reading.options._replace(columns=columns)
    try:
        items, options = open_items(
            Source(path, columns=own), bias, cast(Similarity, similarity), options
        )
    except RanktallyError as error:
        error.hints = tuple(hint._replace(input=None) for hint in error.hints)
        raise
    return items.core, reading._replace(options=options)


def check_flags(predictions: list[str], queries: str | None, items: str | None, *more: Any) -> None:
    if bool(predictions) == bool(queries):
        raise InputError("give either predictions, or --queries and --items")
    if bool(queries) != bool(items) or (any(more) and not items):
        raise InputError("embeddings need both --queries and --items")
