"""Exact, fast evaluation of next-item recommenders."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Comparison",
    "Evaluator",
    "InputError",
    "InputTypeError",
    "ItemIndex",
    "Ranks",
    "RanktallyError",
    "Result",
    "Source",
    "TopK",
    "compare",
    "evaluate_file",
    "rank_embeddings",
    "rank_file",
    "rank_lists",
    "rank_scores",
    "rank_table",
    "recipes",
    "top_embeddings",
    "top_scores",
]

# Each name loads on first use, so that a command pays only for what it runs.
_MODULE_OF = {
    "Comparison": "comparison",
    "Evaluator": "_evaluator",
    "InputError": "errors",
    "InputTypeError": "errors",
    "ItemIndex": "_items",
    "Ranks": "_ranks",
    "RanktallyError": "errors",
    "Result": "_result",
    "Source": "_source",
    "TopK": "_top",
    "compare": "comparison",
    "evaluate_file": "_files",
    "rank_embeddings": "_embeddings",
    "rank_file": "_files",
    "rank_lists": "_lists",
    "rank_scores": "_scores",
    "rank_table": "_files",
    "top_embeddings": "_embeddings",
    "top_scores": "_scores",
}
_SUBMODULES = ("baselines", "comparison", "datasets", "errors", "recipes", "spark", "torch")

if TYPE_CHECKING:
    from ranktally import baselines as baselines
    from ranktally import comparison as comparison
    from ranktally import datasets as datasets
    from ranktally import errors as errors
    from ranktally import recipes
    from ranktally import spark as spark
    from ranktally import torch as torch
    from ranktally._embeddings import rank_embeddings, top_embeddings
    from ranktally._evaluator import Evaluator
    from ranktally._files import evaluate_file, rank_file, rank_table
    from ranktally._items import ItemIndex
    from ranktally._lists import rank_lists
    from ranktally._ranks import Ranks
    from ranktally._result import Result
    from ranktally._scores import rank_scores, top_scores
    from ranktally._source import Source
    from ranktally._top import TopK
    from ranktally.comparison import Comparison, compare
    from ranktally.errors import InputError, InputTypeError, RanktallyError

    __version__: str
else:
    # Type checkers must not see this, or they would accept any misspelled name.
    def __getattr__(name: str) -> object:
        if name in _MODULE_OF:
            value = getattr(import_module(f"ranktally.{_MODULE_OF[name]}"), name)
        elif name in _SUBMODULES:
            value = import_module(f"ranktally.{name}")
        elif name == "__version__":
            value = import_module("ranktally._core").VERSION
        else:
            raise AttributeError(f"module 'ranktally' has no attribute {name!r}")
        globals()[name] = value
        return value


def __dir__() -> list[str]:
    # Without the parts that need an extra, since `help` loads every name that is listed.
    return sorted({*globals(), *__all__, "__version__"})
