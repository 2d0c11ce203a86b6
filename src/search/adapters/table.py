"""Every adapter. Their order is part of what a seed repeats."""

from __future__ import annotations

import sys

from . import (
    aiohttp,
    commands,
    django,
    django_models,
    fastapi,
    fixtures,
    flask,
    http_clients,
    language,
    numpy,
    pandas,
    protobuf,
    pydantic,
    sqlalchemy,
    web,
)
from .adapter import Adapter

ADAPTERS = (
    language.ADAPTER,
    fixtures.ADAPTER,
    flask.ADAPTER,
    fastapi.ADAPTER,
    django.ADAPTER,
    django_models.ADAPTER,
    commands.CLICK,
    commands.TYPER,
    sqlalchemy.ADAPTER,
    pydantic.ADAPTER,
    numpy.ADAPTER,
    pandas.ADAPTER,
    protobuf.ADAPTER,
    aiohttp.ADAPTER,
    *http_clients.ADAPTERS,
    http_clients.TEST_CLIENT,
    web.OTHER_RESPONSES,
)


def active() -> list[Adapter]:
    return [each for each in ADAPTERS if each.library in sys.modules]
