"""Measuring a deployment or a policy on the user's own data."""

from vidmod.evaluation.copies import Evaluation, evaluate_copies
from vidmod.evaluation.policies import PolicyEvaluation, evaluate_policy
from vidmod.evaluation.search import SearchEvaluation, evaluate_search

__all__ = [
    "Evaluation",
    "PolicyEvaluation",
    "SearchEvaluation",
    "evaluate_copies",
    "evaluate_policy",
    "evaluate_search",
]
