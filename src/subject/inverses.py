"""Tells from their names that one function reads back what another writes."""

from __future__ import annotations

from .vocabulary import words_of

_READERS = {
    "dumps": "loads", "dump": "load", "encode": "decode", "serialize": "deserialize",
    "serialise": "deserialise", "encrypt": "decrypt", "compress": "decompress", "to": "from",
    "format": "parse", "marshal": "unmarshal",
}  # fmt: skip


def are_inverse(writer: str, reader: str) -> bool:
    """They differ in one word, as `to_roman` and `from_roman` or `sign` and `unsign` do."""
    ours, theirs = words_of(writer), words_of(reader)
    if len(ours) != len(theirs):
        return False
    different = [(one, other) for one, other in zip(ours, theirs, strict=True) if one != other]
    if "to" in ours[1:-1] and ours == theirs[::-1]:
        return bool(different)
    return len(different) == 1 and any(
        other in (_READERS.get(one), f"un{one}") for one, other in different
    )
