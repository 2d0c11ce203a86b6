"""The comments by which a file remembers its generated tests. docs/upkeep.md has the format."""

from __future__ import annotations

import ast
import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from ..instrument.goals import BRANCH, Goal, Goals, ids_of
from ..testcase.draft import Draft

DIGITS = 4  # of each part of an entry: a file has hundreds of tests, and nobody forges one
NO_MARK = "0" * DIGITS
AUTHORED = "a" * DIGITS  # in place of a mark: a model wrote the test, or it was bred from one
SETTING = "f" * DIGITS  # in place of a name: the code of a line in one of our fixtures
AUDIT = "e" * DIGITS  # likewise: the code of the module as it was last audited, and the budget
NOT_UNITS = (SETTING, AUDIT)
ENTRIES_A_LINE = 5  # so that a line fits in 79 columns
MAX_STALE = 20  # codes of tests as they were before an update, or as many as there are tests
TITLE = "# These codes tell covsearch its own tests from those that you edit or delete."
_START = "# covsearch"
_ENTRY = rf"[0-9a-f]{{{3 * DIGITS}}}"
_LINE = re.compile(rf"^{_START}((?: {_ENTRY})+)[ \t]*$\n?", re.MULTILINE)
# A table's name and a row's id say the same as a single test's name, but for these.
_FILLERS = ("when", "ordinary")


class Entry(NamedTuple):
    name: str
    body: str
    mark: str = NO_MARK  # the goal that the test was written for

    def __str__(self) -> str:
        return "".join(self)


def name_key(name: str) -> str:
    return _digest(word for word in re.findall(r"[^\W_]+", name) if word not in _FILLERS)


def body_key(parts: Iterable[ast.AST]) -> str:
    return _digest(word for part in parts for word in outline(part))


def outline(tree: ast.AST) -> list[str]:
    """The same whatever the layout, and unlike `ast.dump`, whatever the version of Python."""
    words = []
    for part in ast.walk(tree):
        words.append(type(part).__name__)
        if isinstance(part, ast.Constant):
            words.append(hex(part.value) if type(part.value) is int else ascii(part.value))
        else:
            words += [value for _, value in ast.iter_fields(part) if isinstance(value, str)]
    return words


def mark_of(goal: Goal, source: Sequence[str]) -> str:
    """It outlasts changes to the other lines of the module, to layout, and to a message."""
    line = source[goal.line - 1].strip() if goal.line <= len(source) else ""
    words = re.findall(r"\w+", line.partition("(")[0] if line.startswith("raise ") else line)
    return _digest([goal.scope, goal.kind, str(goal.outcome), *words])


def audit_of(source: str, seconds: float) -> Entry:
    lines = (line for line in map(str.strip, source.split("\n")) if line and line[0] != "#")
    return Entry(AUDIT, _digest(lines), f"{min(int(seconds), 16**DIGITS - 1):0{DIGITS}x}")


def marks_for(written: Mapping[str, Draft], goals: Goals, source: list[str]) -> dict[str, str]:
    """For each test, the goal that fewest others reach; of those, the last branch."""
    reached = {name: ids_of(draft.reached) for name, draft in written.items()}
    shared = Counter(goal for found in reached.values() for goal in found)

    def rarity(goal: int) -> tuple[int, bool, int]:
        return shared[goal], goals.items[goal].kind != BRANCH, -goal

    counted = {
        name: [g for g in found if goals.items[g].counted] for name, found in reached.items()
    }
    return {
        name: mark_of(goals.items[min(found, key=rarity)], source)
        for name, found in counted.items()
        if found
    }


def entries_in(text: str) -> list[Entry]:
    codes = (code for line in _LINE.findall(text) for code in line.split())
    return [Entry(*re.findall("." * DIGITS, code)) for code in codes]


def is_record(line: str) -> bool:
    return line.rstrip() == TITLE or bool(_LINE.match(line))


def rewritten(text: str, dropped: Collection[Entry], added: Sequence[Entry]) -> str:
    """Each entry keeps its line, and new ones get lines of their own, which keeps diffs short."""

    def revised(line: re.Match[str]) -> str:
        old = entries_in(line[0])
        new = [entry for entry in old if entry not in dropped]
        return line[0] if new == old else _lines(new)

    text = _LINE.sub(revised, text)
    if not added:
        return text
    if ends := [line.end() for line in _LINE.finditer(text)]:
        return text[: ends[-1]].rstrip("\n") + f"\n{_lines(added)}{text[ends[-1] :]}"
    if f"{TITLE}\n" in text:
        return text.replace(f"{TITLE}\n", f"{TITLE}\n{_lines(added)}", 1)
    return text.rstrip("\n") + f"\n\n\n{TITLE}\n{_lines(added)}"


def _lines(entries: Sequence[Entry]) -> str:
    rows = (entries[at : at + ENTRIES_A_LINE] for at in range(0, len(entries), ENTRIES_A_LINE))
    return "".join(f"{_START} {' '.join(map(str, row))}\n" for row in rows)


def _digest(words: Iterable[str]) -> str:
    return hashlib.sha256(ascii(list(words)).encode()).hexdigest()[:DIGITS]
