"""The responses of Django, FastAPI and other web libraries, which all have a status code."""

from __future__ import annotations

from collections.abc import Sequence

from .adapter import Adapter


def _fields(cls: type, names: Sequence[str]) -> Sequence[str]:
    is_response = hasattr(cls, "status_code") or "status_code" in names
    return ("status_code", "content", "body", "data", "url") if is_response else ()


ADAPTER = Adapter(fields=_fields)
