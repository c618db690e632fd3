"""Paired tests, intervals, tables and plots for several models on the same cases."""

from ranktally.comparison._compare import compare
from ranktally.comparison._comparison import Comparison

__all__ = ["Comparison", "compare"]
