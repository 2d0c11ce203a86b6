"""Changes of behaviour as the owner reads them: grouped by cause, with before and now."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .changes import GONE, MESSAGE, OUTCOME, RESULT, SET_UP, Change

# The report has them all, uncut.
MAX_CAUSES, MAX_TESTS_A_CAUSE, MAX_CHARACTERS = 10, 5, 100
_CAUSES = {
    RESULT: "{} gives another result",
    MESSAGE: "{} fails with another message",
    OUTCOME: "{} ends another way",
    GONE: "{} is gone",
    SET_UP: "a fixture sets what is gone: {}",
}


def failing(changes: Sequence[Change], file: str) -> str:
    lines = [f"Behaviour change: tests in {file} now fail.", *_grouped(changes, told=False)]
    if not all(change.is_owners for change in changes):
        lines.append("Fix the code, or if the change is meant, run again with --update.")
    return "\n".join(lines)


def accepted(changes: Sequence[Change], file: str) -> str:
    return "\n".join([f"Accepted in {file}:", *_grouped(changes, told=True)])


def _grouped(changes: Sequence[Change], told: bool) -> Iterator[str]:
    """With `told`, each test says what was done to it."""
    groups: dict[str, dict[str, list[Change]]] = {}
    for change in changes:
        cause = _CAUSES[change.cause].format(_cut(change.subject))
        cause = "Your own tests, which covsearch never changes" if change.is_owners else cause
        groups.setdefault(cause, {}).setdefault(change.test, []).append(change)
    for cause, tests in list(groups.items())[:MAX_CAUSES]:
        yield f"  {cause} ({len(tests)} test{'s' * (len(tests) > 1)})"
        for test, found in list(tests.items())[:MAX_TESTS_A_CAUSE]:
            if found[0].cause != SET_UP:
                yield (
                    f"    {'updated ' if found[0].edits else 'removed '}{test}"
                    if told
                    else f"    {test}"
                )
                yield from _details(found)
        if found[0].cause != SET_UP and (more := len(tests) - MAX_TESTS_A_CAUSE) > 0:
            yield f"    and {more} more, which --report lists"
    if (more := len(groups) - MAX_CAUSES) > 0:
        yield f"  and {more} more causes, which --report lists"


def _details(changes: Sequence[Change]) -> Iterator[str]:
    changes = [change for change in changes if change.cause != GONE]
    if not changes:
        return
    rows = [("at" if changes[0].is_owners else "call", changes[0].call)]
    for change in changes:
        # Two long values may differ only far from their start.
        pairs = enumerate(zip(change.before, change.now, strict=False))
        same = next((index for index, (old, new) in pairs if old != new), 0)
        start = same - MAX_CHARACTERS // 2 if same > MAX_CHARACTERS * 3 // 4 else 0
        rows += [("before", _cut(change.before, start)), ("now", _cut(change.now, start))]
    yield from (f"      {label:7}{text}" for label, text in rows if text)


def _cut(text: str, start: int = 0) -> str:
    end = start + MAX_CHARACTERS
    return "..." * bool(start) + text[start:end] + "..." * (len(text) > end)
