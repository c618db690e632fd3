"""The flags of `ranktally score` that give embeddings in place of a dump."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from ranktally._types import Similarity
from ranktally.cli.flags import INPUT, section
from ranktally.cli.reading import Reading
from ranktally.errors import InputError, RanktallyError

_flag = section("Embeddings")
QUERIES = _flag(
    "--queries", type=INPUT, metavar="FILE", help="Query embeddings, in place of predictions."
)
ITEMS = _flag(
    "--items", type=INPUT, metavar="FILE", help="Item embeddings: an array, or a column of lists."
)
BIAS = _flag("--bias", type=INPUT, metavar="FILE", help="An array with one number for each item.")
SIMILARITY = _flag("--similarity", metavar="NAME", help="dot, cosine or l2.", show_default="dot")


def open_item_file(
    path: str, bias: str | None, similarity: str | None, reading: Reading
) -> tuple[Any, Reading]:
    """The items as the core takes them, and the flags that are left for the other inputs."""
    # Imported late, since a dump needs none of it.
    from ranktally._items import open_items

    columns = dict(reading.options.columns or {})
    own = {"item": columns.pop("item")} if "item" in columns else None
    options = reading.options._replace(columns=columns)
    try:
        items, options = open_items(
            replace(reading.beside_dump(path), columns=own),
            bias and reading.beside_dump(bias),
            cast(Similarity, similarity),
            options,
        )
    except RanktallyError as error:
        error.hints = tuple(hint._replace(input=None) for hint in error.hints)
        raise
    return items.core, reading._replace(options=options)


def check_flags(
    predictions: Sequence[str], queries: str | None, items: str | None, *more: Any
) -> None:
    if bool(predictions) == bool(queries):
        raise InputError("give either predictions, or --queries and --items")
    if bool(queries) != bool(items) or (any(more) and not items):
        raise InputError("embeddings need both --queries and --items")
