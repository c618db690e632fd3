"""Item embeddings, as they are given or prepared once."""

from typing import Any, NamedTuple

from ranktally import _core
from ranktally._convert import as_array, positive
from ranktally._index import index_of
from ranktally._matrices import is_stored, open_matrix
from ranktally._options import Options
from ranktally._types import Similarity
from ranktally._vectors import open_vectors
from ranktally.errors import InputError


class ItemIndex:
    """Item embeddings that are prepared once, to pass as `items` for any number of batches.

    It holds its own copy, so make a new one after the model has changed.

    Args:
        items: items x dimensions; an array, a tensor, a column of lists, or a file of either.
        bias: one number for each item.
        similarity: "dot", "cosine" or "l2".
        threads: by default `OMP_NUM_THREADS`, else every core.
    """

    def __init__(
        self,
        items: Any,
        *,
        bias: Any = None,
        similarity: Similarity = "dot",
        threads: int | None = None,
    ) -> None:
        plain = _open_plain(items, bias, similarity)
        prepared = _core.ItemIndex(plain.core, positive(threads, "threads"))
        self._items = plain._replace(core=prepared)

    @property
    def shape(self) -> tuple[int, int]:
        """Items x dimensions."""
        return self._items.shape

    @property
    def similarity(self) -> Similarity:
        return self._items.similarity

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<ItemIndex of {len(self):,} x {self.shape[1]}, similarity={self.similarity!r}>"


class Items(NamedTuple):
    core: Any
    """As the core takes them."""
    shape: tuple[int, int]
    similarity: Similarity
    labels: Any
    """The index of a DataFrame or Series."""
    ids: Any
    """Those that a file has beside the vectors."""


def open_items(
    items: Any, bias: Any, similarity: Similarity | None, options: Options
) -> tuple[Items, Options]:
    """The items, and the options with any ids that their file has."""
    if not isinstance(items, ItemIndex):
        opened = _open_plain(items, bias, "dot" if similarity is None else similarity)
    elif bias is not None or similarity not in (None, items.similarity):
        raise InputError("an ItemIndex has its own bias and similarity; give them to ItemIndex")
    else:
        opened = items._items
    if options.item_ids is None and opened.labels is not None:
        _check_labels(opened.labels, options.first_id)
    if opened.ids is None:
        return opened, options
    if options.item_ids is not None or options.first_id:
        raise InputError("the file of items has their ids; give no other ids or first id")
    return opened, options._replace(item_ids=opened.ids)


def _open_plain(items: Any, bias: Any, similarity: Similarity) -> Items:
    vectors, ids, has_bias = open_vectors(items, "items")
    if has_bias and bias is None:
        raise InputError("the bias in the file of items would be ignored; give it as the bias")
    if bias is not None:
        bias = open_matrix(bias, "bias") if is_stored(bias) else as_array(bias, "bias")
    rows, dimensions = vectors.shape
    return Items(
        (vectors, bias, str(similarity)),
        (rows, dimensions),
        similarity,
        index_of(items),
        ids[0] if ids else None,
    )


def _check_labels(labels: Any, first_id: int) -> None:
    if list(labels) != list(range(first_id, first_id + len(labels))):
        raise InputError(
            "the rows of items are labelled; pass item_ids=items.index, or items.to_numpy() if "
            "the labels are no ids"
        )
