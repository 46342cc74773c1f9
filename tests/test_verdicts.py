"""Each sentence that a chapter computes, fed a win, a tie and a loss."""

import ast
import re

import numpy as np
import pandas as pd
import pytest

from vocat.evaluation import intervals
from vocat.evaluation.intervals import Interval
from vocat.lessons import verdicts
from vocat.reports import book

WIN, TIE, LOSS = (
    Interval(0.05, 0.02, 0.08),
    Interval(0.01, -0.001, 0.02),
    Interval(-0.05, -0.08, -0.02),
)
CASES = {
    "balance_in_words": [
        ([pd.Series({"a": 9, "b": 3})], "commonest class, a, has 9"),
        ([pd.Series({"a": 4, "b": 4})], "balanced"),
        ([pd.Series({"a": 3, "b": 9})], "rarest, a, has 3"),
    ],
    "kernels_in_words": [
        ([0.33, 0.30], "3.0 points ahead"),
        ([0.302, 0.30], "within half a point"),
        ([0.27, 0.30], "3.0 points behind"),
    ],
    "burn_in_in_words": [
        ([0.99, 0.21, 0.2], "has burnt in.* points, holds"),
        ([0.5, 0.2, 0.2], "has not burnt in.* points, holds"),
        ([0.5, 0.1, 0.2], "has not burnt in.* does not hold"),
    ],
    "best_n_in_words": [
        ([[LOSS, TIE, WIN]], "hypothesis holds"),
        ([[TIE, WIN, WIN]], "too close"),
        ([[WIN, WIN, WIN]], "does not hold"),
    ],
    "gains_in_words": [
        ([{"a": WIN, "b": WIN}], "Every step"),
        ([{"a": WIN, "b": TIE}], "gains: a. These are not: b"),
        ([{"a": LOSS, "b": TIE}], "No step"),
    ],
}


@pytest.fixture(scope="module")
def functions():
    """The functions that word a verdict, taken from the chapters' scripts."""
    names, found = vars(intervals) | vars(verdicts), {}
    for script in book.CHAPTERS.values():
        for node in ast.parse(script.read_bytes()).body:
            if isinstance(node, ast.FunctionDef) and node.name.endswith(("_in_words", "judge")):
                exec(ast.unparse(node), names, found)
    return found


def test_no_verdict_lacks_cases(functions):
    assert set(functions) == {*CASES, "judge"}


@pytest.mark.parametrize(
    "name, arguments, words", [(name, *case) for name in CASES for case in CASES[name]]
)
def test_a_chapters_verdict(functions, name, arguments, words):
    assert re.search(words, functions[name](*arguments))


@pytest.mark.parametrize(
    "lead, verdict, words",
    [
        (WIN, "holds", "A beats B, by 5.0 (2.0 to 8.0)"),
        (TIE, "too close to call", "too close to call"),
        (LOSS, "does not hold", "A loses to B, by 5.0 (2.0 to 8.0)"),
    ],
)
def test_claims_and_leads(functions, lead, verdict, words):
    assert words in verdicts.lead_in_words("A", "B", lead)
    assert verdicts.claims_table({"claim": lead}).verdict["claim"] == verdict
    draws = np.r_[lead.value, np.linspace(lead.low - 0.002, lead.high + 0.002, 1000)]
    assert functions["judge"]("6.2", "claim", "measure", draws)["verdict"] == verdict


def test_a_ranking_brackets_ties():
    assert verdicts.ranking({"a": 0.1, "b": 0.3, "c": 0.298}) == "[b, c], a"
