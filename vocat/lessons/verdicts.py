"""From numbers to words, so that a chapter's prose stays true on any data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from vocat.evaluation.intervals import FAILS, HOLDS, Interval

TIE = 0.005  # Mean APs closer than this count as equal.


def lead_in_words(first: str, second: str, lead: Interval) -> str:
    """A sentence on which of two things is ahead."""
    if lead.verdict == HOLDS:
        return f"{first} beats {second}, by {lead} points."
    if lead.verdict == FAILS:
        return (
            f"{first} loses to {second}, by {Interval(-lead.value, -lead.high, -lead.low)} points."
        )
    return f"{first} and {second} are too close to call: the difference is {lead} points."


def claims_table(claims: Mapping[str, Interval]) -> pd.DataFrame:
    """Claims, each measured by a difference that should be above zero."""
    rows = [(found, found.verdict) for found in claims.values()]
    return pd.DataFrame(rows, pd.Index(claims, name="claim"), ["difference", "verdict"])


def tiers(maps: Mapping[Any, float] | pd.Series) -> list[list[Any]]:
    """The names from best to worst, with those that tie in one list."""
    groups: list[list[Any]] = []
    for name, score in sorted(maps.items(), key=lambda item: -item[1]):
        if groups and maps[groups[-1][0]] - score < TIE:
            groups[-1].append(name)
        else:
            groups.append([name])
    return groups


def ranking(maps: Mapping[Any, float] | pd.Series) -> str:
    """Best first, with brackets round ties, as in the thesis's tables."""
    names = [list(map(str, tier)) for tier in tiers(maps)]
    return ", ".join(tier[0] if len(tier) == 1 else f"[{', '.join(tier)}]" for tier in names)
