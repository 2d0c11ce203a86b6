"""The prompts that ask for a whole suite, and then for what is left."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..llm_client.tokens import estimate
from ..subject.references import is_private
from .account import Account
from .context import excerpt
from .examples import fixtures_for, style_sample
from .library import Library
from .outline import CLASS, FUNCTION, METHOD, VALUE, Definition, Outline
from .prompts import fenced

# Shares of a prompt. Most of a request's cost is its reply, so the notes are kept well short.
CODE_SHARE, NOTE_SHARE = 0.75, 0.1
FOLLOW_UP_SHARE = 0.3  # of the window: a later round is about a few lines
MOST_SURVIVORS = 15
MOST_SHOWN = 8  # definitions that one reply may ask for
_ASKS = re.compile(r"(?m)^\W*SHOW:? +`?([\w.]+)")

_RULES = """\
- Use the code as its users would: no name that starts with an underscore, and no patch or mock \
of the package's own functions or classes. Reach private code through what is public.
- Fakes for callbacks and interfaces are fine, and so are `tmp_path`, `monkeypatch` and patches of \
other libraries. Nothing may really connect, start a process, depend on today's date, or touch a \
file outside `tmp_path`.
- Check exact values that a caller relies on, but not Python's own wording of an error. Name each \
test after its behaviour."""
_ONE_BLOCK = "Reply with one Python code block and no prose."
_SHOWING = "To see a definition that is not shown, add a line `SHOW name` after it."
LAWS = """\
A law holds for every legal input: a round trip, an ordering, an invariant after any list of \
calls, two routes to one answer, or agreement with a plain version that you write. Write each as a \
Hypothesis test with `@given` and an `@example` or two of realistic input. Draw only plain data, \
as widely as is legal, and build objects in the body. A guided search will try to break it."""
_BUG_TEST = """\
a test of the RIGHT behaviour, which fails today: a few lines with one check that any sound fix \
would pass. Its body starts with the comment "# BUG: `the faulty code, quoted` what is wrong\""""
SUITE = f"""\
Write the pytest suite that its owner would want for {{what}}. Expect what the code is meant to \
do, by its names, docs, callers and the standards that it follows. That may not be what it does.
1. First hunt for real bugs, as its maintainer would, function by function. Look for a case \
that one branch or sibling handles and another forgets, a falsy or empty value taken for none, an \
option that is ignored or not passed on, state or an argument that is shared or changed, a pattern \
or conversion that misses legal input, and an error of the wrong kind. For each suspicion, even a \
slight one, write {_BUG_TEST}. Each is run, and you will see those that fail.
2. Then the suite: it fails for any bug that a maintainer could bring in or bring back, and \
passes after any refactoring.
- Test every public function and method on data like the real data, with each of its options.
- Each special case in the code is there because it once went wrong. Read every condition, \
default, pattern, conversion and `except`, and pin each with an input on which the simpler code \
would give another result.
- Try the edges: empty, zero, None, negative, exact boundaries, non-ASCII, repeats, subclasses, \
other iterables, options combined, a second call on one object, arguments left unchanged.
- Put such inputs in `pytest.mark.parametrize` tables. A wrong row or assertion costs only itself.
3. Last, up to five laws, if the code has any. {LAWS}
In all of them:
{_RULES}
{_ONE_BLOCK} {_SHOWING}"""
REPORTED = f"""\
A user has reported this bug:
{{report}}

Find its cause in the code. Then write one to three short pytest tests of the RIGHT behaviour, \
which fail today for that cause alone, and which any sound fix would pass. Check only what the \
report implies, with no guess at a message or a format. Each will be run, and you will see how.
{_RULES}
{_ONE_BLOCK} {_SHOWING}"""
VERDICTS = """\
First give one line for each test that went wrong, going by the real result:
BUG test_name: `the faulty code, quoted` why it is wrong
UNSURE test_name
MISTAKE test_name
Say BUG only if the owner would agree and fix it: the input is one that users may give, and the \
docs, a standard or plain sense rule the result out. Say UNSURE if it may be meant, or matters to \
nobody. Say MISTAKE if the test is at fault, and then write that part again if it is worth having.
"""
REST = f"""\
Write only the further tests that this calls for. They join the same file.
- Pass over a change that alters nothing a caller can see, and a line that cannot be reached.
- If you see a further bug, write {_BUG_TEST}.
{_RULES}
Put the tests in one Python code block, with no prose."""


class Part(NamedTuple):
    """What one request for a suite is about."""

    definitions: tuple[Definition, ...] = ()  # none stands for the whole module

    @property
    def target(self) -> str:
        return self.definitions[0].name if self.definitions else ""


class Briefing:
    def __init__(self, module: str, source: str, root: Path, project: Path, home: Path) -> None:
        """`root` is what the module is imported from, and `home` is where its tests will stand."""
        self.module, self.source = module, source
        self._outline, self._library = Outline(source), Library(root, module)
        self._project, self._home = project, home

    def parts(self, tokens: int, only: str | None = None) -> list[Part]:
        """As few as will each fit a prompt. A class stays together if it can."""
        outline, room = self._outline, CODE_SHARE * tokens
        if not only and estimate(self.source) <= room:
            return [Part()]
        groups: dict[str, list[Definition]] = {}
        for each in outline.definitions:
            if each.kind in (FUNCTION, METHOD) and f"{each.name}.".startswith(
                f"{only}." * bool(only)
            ):
                groups.setdefault(each.owner or each.name, []).append(each)
        parts: list[list[Definition]] = [[]]
        for group in groups.values():
            for piece in [group] if self._tokens(group) <= room else ([each] for each in group):
                parts += [[]] * bool(parts[-1] and self._tokens(parts[-1] + piece) > room)
                parts[-1] = parts[-1] + piece
        return [Part(tuple(each)) for each in parts if each]

    def opening(self, part: Part, tokens: int) -> str:
        public = (each.name for each in part.definitions if not is_private(each.short_name))
        request = SUITE.format(what=_listed(public) or "all of it")
        return self._about(part.definitions or self._functions, request, tokens)

    def for_laws(self, tokens: int) -> str:
        request = f"Write up to eight laws that this code keeps. {LAWS}\n{_RULES}\n{_ONE_BLOCK}"
        return self._about(self._functions, request, tokens)

    def for_report(self, report: str, names: Iterable[str], tokens: int) -> str:
        """`names` are the definitions that it seems to be about."""
        named = [each for each in map(self._outline.named, names) if each in self._functions]
        functions = list(dict.fromkeys([*filter(None, named), *self._functions]))
        return self._about(functions, REPORTED.format(report=report), tokens)

    def asked_for(self, reply: str) -> Iterator[str]:
        """The definitions that a reply wants to see."""
        for name in islice(dict.fromkeys(_ASKS.findall(reply)), MOST_SHOWN):
            own = self._outline.named(name)
            lines = map(self._outline.text, range(own.first, own.last + 1)) if own else ()
            found = self._library.definition(name) or "\n".join(lines)
            yield fenced(found) if found else f"The package has no `{name}`."

    def follow_up(self, account: Account, tokens: int) -> str:
        outline, small = self._outline, int(FOLLOW_UP_SHARE * tokens)
        by_line = {each.line: each for each in account.survivors if "XX" not in each.replacement}
        survivors = list(by_line.values())[:MOST_SURVIVORS]
        marks = {f.line: f"no test notices `{f.original}` -> `{f.replacement}`" for f in survivors}
        marks |= account.missed
        called = {name for each in account.failed for name in re.findall(r"\w+", each.source)}
        functions = [
            *filter(None, map(outline.holding, account.missed)),
            *filter(None, (outline.holding(each.line) for each in account.failed)),
            *(each for each in self._functions if each.short_name in called),
            *filter(None, map(outline.holding, marks)),
        ]
        room = int(CODE_SHARE * (small if account.tests and len(account.missed) < 30 else tokens))
        code = excerpt(outline, marks, list(dict.fromkeys(functions)), room, bool(account.missed))
        notes: dict[str, Iterable[str]] = {
            "These tests went wrong:": _failures(account),
            "The definitions that you asked for:": (
                d for t in account.replies for d in self.asked_for(t)
            ),
            "The test file has these, which your tests can use:": map(
                fenced, filter(None, [account.support])
            ),
            "Its tests have these names, so choose others:": [" ".join(account.tests)]
            if len(account.tests) < 40
            else [],
            **({} if account.tests else self._set_up()),
        }
        request = VERDICTS + REST if account.failed else REST
        return self._prompt(
            code, notes, request, tokens, small // 2 if not account.failed else small
        )

    def _about(self, functions: Sequence[Definition], request: str, tokens: int) -> str:
        room = int(min(CODE_SHARE * tokens, tokens - estimate(request)))
        is_whole = estimate(self.source) <= room
        code = self.source if is_whole else excerpt(self._outline, {}, functions, room)
        notes = {
            **self._set_up(),
            "A test from the project, for its style:": map(
                fenced, style_sample(self._project, self._home, self.module)
            ),
            "From the rest of the package:": self._definitions(functions),
        }
        return self._prompt(code, notes, request, tokens, int(NOTE_SHARE * tokens))

    @property
    def _functions(self) -> list[Definition]:
        return [each for each in self._outline.definitions if each.kind in (FUNCTION, METHOD)]

    def _tokens(self, definitions: Sequence[Definition]) -> int:
        lines = (n for each in definitions for n in range(each.first, each.last + 1))
        return sum(estimate(self._outline.text(line)) + 1 for line in lines)

    def _prompt(
        self, code: str, notes: Mapping[str, Iterable[str]], request: str, tokens: int, share: int
    ) -> str:
        """Each note gets at most `share` tokens."""
        parts = [f"From the Python module `{self.module}`:\n{fenced(code)}"]
        room = tokens - estimate(parts[0] + request)
        for heading, items in notes.items():
            if kept := _fitting(items, min(room, share) - estimate(heading)):
                parts.append("\n".join([heading, *kept]))
                room -= estimate(parts[-1])
        return "\n\n".join([*parts, request])

    def _set_up(self) -> dict[str, Iterable[str]]:
        names = [each.name for each in self._outline.definitions if each.kind != VALUE]
        usable, others = fixtures_for(self._project, self._home)
        return {
            "Your tests can ask for these fixtures of the project's:": map(fenced, usable),
            "Its other tests are set up like this. Do the same in your own file:": map(
                fenced, others
            ),
            "How the project builds its application:": map(fenced, self._library.factories()),
            "The URLs that lead here:": map(fenced, self._library.routes(names)),
        }

    def _definitions(self, functions: Sequence[Definition]) -> Iterator[str]:
        """What they import from the package. Classes come first, since they have to be built."""
        outline, package = self._outline, re.escape(self.module.partition(".")[0])
        users = [*functions, *(each for each in outline.definitions if each.kind == CLASS)]
        used = (each for user in users for each in outline.needed_by(user) if each.kind == VALUE)
        lines = {each.name: outline.text(each.first) for each in used}
        own = [name for name, line in lines.items() if re.match(rf"\s*from (\.|{package}\b)", line)]
        for name in sorted(own, key=str.islower):
            if found := self._library.definition(name, lines[name]):
                yield fenced(found)


def _failures(account: Account) -> Iterator[str]:
    """Each test once, with all that was wrong in it."""
    said: dict[tuple[str, str], list[str]] = {}
    for each in account.failed:
        said.setdefault((each.test, each.source), []).append(f"- {each.test}: {each.said}")
    for (_, source), lines in said.items():
        yield "\n".join(lines)
        yield from [fenced(source)] * bool(source)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _fitting(items: Iterable[str], tokens: int) -> list[str]:
    kept: list[str] = []
    for item in items if tokens > 0 else ():
        if estimate(item) <= tokens and item not in kept:
            kept.append(item)
            tokens -= estimate(item)
    return kept
