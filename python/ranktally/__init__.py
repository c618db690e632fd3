"""Exact, fast evaluation of next-item recommenders."""

from ranktally import _core, recipes
from ranktally._evaluator import Evaluator
from ranktally._lists import rank_lists
from ranktally._ranks import Ranks
from ranktally._result import Result
from ranktally._scores import rank_scores
from ranktally.errors import InputError, InputTypeError, RanktallyError

__version__ = _core.VERSION
__all__ = [
    "Evaluator",
    "InputError",
    "InputTypeError",
    "Ranks",
    "RanktallyError",
    "Result",
    "rank_lists",
    "rank_scores",
    "recipes",
]
