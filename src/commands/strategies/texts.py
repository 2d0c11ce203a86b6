"""Widen one string: find which of its parts matter, and let the others vary."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from ...testcase.nodes import Node
from . import shapes
from .shapes import Piece, Repeat

Holds = Callable[[Node], bool]

LONGEST_TEXT = 30  # Hypothesis seldom draws more
LONGEST_PADDING = 8
MOST_RUNS = 16  # a pattern with more parts is unreadable, so the rest stays literal
MOST_KEYWORDS = 24
LONGEST_PATTERN = 70  # still fits a line
LONGEST_CUT = 80  # characters that are tried one by one
# Hypothesis can only filter for these, which fails its health checks.
_FILTERED = re.compile(r"\(\?(?!:|P<)|\\[bB1-9]|.(?<![\[\\])\^|(?<!\\)\$.")


def usable_patterns(values: Iterable[object]) -> list[str]:
    """Those of a module's values that are regular expressions which Hypothesis can follow."""
    sources = (value.pattern if isinstance(value, re.Pattern) else value for value in values)
    found = []
    for source in dict.fromkeys(each for each in sources if type(each) is str):
        is_pattern = re.search(r"\\[dws]|\][*+{]", source) and source.isascii()
        if is_pattern and len(source) <= LONGEST_PATTERN and not _FILTERED.search(source):
            with suppress(re.error, OverflowError), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                found.append(re.compile(source).pattern)
    return found


class TextWidener:
    def __init__(
        self, constants: Sequence[object], patterns: Sequence[str], cautious: bool
    ) -> None:
        self._words = [each for each in constants if type(each) is str and each.isprintable()]
        self._patterns = () if cautious else patterns
        self._widest = () if cautious else (shapes.ANYTHING, shapes.PRINTABLE)

    def widen(self, example: Node, holds: Holds) -> Node:
        kind, value = type(example.value), shapes.decoded(example.value)

        def fits(pieces: Sequence[Piece]) -> bool:
            return holds(shapes.text(kind, pieces))

        for alphabet in self._widest:
            for fewest, most in _lengths(len(value), LONGEST_TEXT):
                if fits([Repeat(alphabet, fewest, most)]):
                    return shapes.text(kind, [Repeat(alphabet, fewest, most)])
        for pattern in self._patterns if kind is str else ():
            if re.fullmatch(pattern, value) and holds(Node(shapes.PATTERN, pattern)):
                return Node(shapes.PATTERN, pattern)
        shape = shapes.text(kind, self._pieces(value, fits))
        if shapes.is_exact(shape) and kind is str:
            return shapes.one_of(shapes.text(str, [w]) for w in self._keywords(value, fits))
        if shape.kind == shapes.TEXT and len(pieces := shape.value[1]) == 1:
            (only,) = pieces
            if not isinstance(only, Repeat):
                return shapes.one_of(shapes.text(kind, [word]) for word in only)
        return shape

    def _pieces(self, value: str, fits: Callable[[Sequence[Piece]], bool]) -> list[Piece]:
        paddings = [
            Repeat(alphabet, 0, LONGEST_PADDING)
            for alphabet in (*self._widest[1:], shapes.LOWER, shapes.DIGITS)
        ]
        tail: Piece = next((each for each in paddings if fits([value, each])), "")
        if tail:
            cuts = range(len(value) - 1, max(0, len(value) - LONGEST_CUT), -1)
            value = value[
                : next((n + 1 for n in cuts if not fits([value[:n], tail])), cuts.stop + 1)
            ]
        head: Piece = next((each for each in paddings if value and fits([each, value, tail])), "")
        while head and len(value) > 1 and fits([head, value[1:], tail]):
            value = value[1:]
        runs = shapes.runs(value)
        done: list[Piece] = [head]
        for index, run in enumerate(runs[:MOST_RUNS]):
            rest = ["".join(runs[index + 1 :]), tail]

            def fits_here(pieces: Sequence[Piece], rest: Sequence[Piece] = rest) -> bool:
                return fits([*done, *pieces, *rest])

            done.extend(self._run(run, fits_here))
        return _joined([*done, "".join(runs[MOST_RUNS:]), tail])

    def _run(self, run: str, fits: Callable[[Sequence[Piece]], bool]) -> Sequence[Piece]:
        if not (run.isascii() and run.isalnum()):
            return [run]
        alphabet, length = shapes.alphabet_of(run), len(run)
        for fewest, most in _lengths(length, LONGEST_PADDING):
            if fewest and fits([Repeat(alphabet, fewest, most)]):
                return [Repeat(alphabet, fewest, most)]
        if run.isdigit():
            return _digits(run, fits)
        if len(words := self._keywords(run, fits)) > 1 and all(map(str.isascii, words)):
            return [tuple(words)]
        for kept in range(1, min(length, LONGEST_CUT)):
            free = Repeat(alphabet, length - kept, length - kept)
            for pieces in ((run[:kept], free), (free, run[-kept:])):
                if fits(pieces):
                    return pieces
        return [run]

    def _keywords(self, word: str, fits: Callable[[Sequence[Piece]], bool]) -> list[str]:
        if word.lower() not in map(str.lower, self._words):
            return [word]
        others = dict.fromkeys([*self._words[:MOST_KEYWORDS], word.lower(), word.upper()])
        return [word, *(other for other in others if other and other != word and fits([other]))]


def _lengths(length: int, longest: int) -> Iterator[tuple[int, int]]:
    """Widest first."""
    most = max(longest, length + length // 2)
    options = [(0, most), (1, most), (length, most), (1, length), (length, length)]
    return iter(dict.fromkeys(pair for pair in options if pair[1] and pair[0] <= max(length, 1)))


def _digits(run: str, fits: Callable[[Sequence[Piece]], bool]) -> list[Piece]:
    pieces: list[Piece] = [Repeat("[1-9]", 1, 1), Repeat(shapes.DIGITS, 0, len(run) + 1)]
    if fits(pieces):
        return pieces
    pieces = list(run)
    for index in reversed(range(min(len(run), MOST_RUNS))):
        digit = int(run[index])
        for low, high in ((0, 9), (1, 9), (0, 5), (0, digit), (1, digit), (digit, 9), (0, 1)):
            free = Repeat(f"[{low}-{high}]", 1, 1)
            if low <= digit <= high != low and fits([*pieces[:index], free, *pieces[index + 1 :]]):
                pieces[index] = free
                break
    return pieces


def _joined(pieces: Sequence[Piece]) -> list[Piece]:
    """With neighbours of one alphabet made one."""
    result: list[Piece] = []
    for piece in filter(None, pieces):
        last = result[-1] if result else None
        if isinstance(piece, Repeat) and isinstance(last, Repeat) and last[0] == piece[0]:
            result[-1] = Repeat(last.alphabet, last.fewest + piece.fewest, last.most + piece.most)
        else:
            result.append(piece)
    return result
