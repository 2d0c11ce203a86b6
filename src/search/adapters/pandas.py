"""The frames and series of pandas."""

from __future__ import annotations

from ..words import WORDS
from .adapter import Adapter, wrapping

ADAPTER = Adapter(
    recipes={
        "pandas.DataFrame": wrapping("pandas", "DataFrame", *({word: [1, 2]} for word in WORDS)),
        "pandas.Series": wrapping("pandas", "Series", [1, 2], [0.5], ["alpha"]),
    },
    telltales={"pandas.DataFrame": "columns iloc loc groupby iterrows dropna fillna empty"},
)
