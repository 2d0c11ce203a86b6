"""What the seeder needs from a source of replies."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, Protocol

from ..search.link import Aim
from .reply import Attempt


class ReplySource(Protocol):
    """No method blocks, and the seeder calls them one at a time."""

    notices: list[str]

    @property
    def has_turns(self) -> bool: ...

    def plateau(self, aims: list[Aim], covered: Collection[int]) -> None:
        """`aims` come best first."""

    def poll(self) -> list[Attempt]:
        """Replies that have arrived since the last call."""

    def settled(self, attempt: Attempt) -> None:
        """The attempt's seeds have run, and mutation has had its chance with them."""

    def summary(self) -> dict[str, Any]: ...

    def close(self) -> None: ...
