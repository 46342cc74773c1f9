"""Tables for spreadsheets, in which users' text stays text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from vocat.data.dataset import Split


def as_text(value: Any) -> Any:
    """Guard a cell that a spreadsheet would run as a formula."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{value}" if risky else value


def csv_text(table: pd.DataFrame) -> str:
    table = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(as_text)
    text = str(table.rename(columns=as_text).to_csv(index=False, lineterminator="\n"))
    return text if text.isascii() else f"\ufeff{text}"  # Excel needs that mark to read UTF-8.


def feature_table(counts: NDArray[np.number], split: Split, classes: list[str]) -> pd.DataFrame:
    """Histograms as fractions of one, in the form that vocat reads. An unknown label is blank."""
    totals = counts.sum(axis=1, keepdims=True)
    dims = [f"dim{word + 1}" for word in range(counts.shape[1])]
    parts = [
        pd.DataFrame({"imgId": split.ids}),
        pd.DataFrame((counts / np.where(totals, totals, 1)).astype(np.float32), columns=dims),
        pd.DataFrame(split.indicator, columns=[f"is_{name}" for name in classes]).astype("Int8"),
    ]
    return pd.concat(parts, axis=1)
