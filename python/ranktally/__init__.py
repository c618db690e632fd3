"""Exact, fast evaluation of next-item recommenders."""

from ranktally import _core, recipes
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

__version__ = _core.VERSION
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
