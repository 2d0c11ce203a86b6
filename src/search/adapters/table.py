"""Every adapter. Their order is part of what a seed repeats."""

from __future__ import annotations

from . import django, numpy, pandas, responses

ADAPTERS = (
    django.ADAPTER,
    numpy.ADAPTER,
    pandas.ADAPTER,
    responses.ADAPTER,
)
