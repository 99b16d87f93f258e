"""Measuring a deployment on the user's own data, in a store that is thrown away afterwards."""

from vidmod.evaluation.copies import Evaluation, evaluate_copies
from vidmod.evaluation.search import SearchEvaluation, evaluate_search

__all__ = ["Evaluation", "SearchEvaluation", "evaluate_copies", "evaluate_search"]
