"""Lets an author's tests into a module's file as written, once real pytest passes them."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..breeding.messages import Attacked, Variant
from ..breeding.scripts import checks_in
from ..subject.references import is_private
from ..testcase.draft import CACHED
from ..testcase.nodes import COLLABORATORS, STAND_INS
from ..testcase.tables import tables_of
from ..testcase.verbatim import first_line, names_bound
from ..testcase.write.formatting import FormattingError
from ..testcase.write.guard import REFUSAL
from ..verify.messages import SKIPPED, Conduct, Failure, Job, function_of, owner_of
from ..verify.verification import Verification
from ..verify.verifiers import Run
from . import record
from .borrowing import further_name
from .doubts import Doubt, doubts_in, without_claims
from .editing import Edit, applied, inserting, replacing
from .keeper import Keeper
from .laws import as_tables, laws_in, only_laws
from .merging import laid_out_variants, merged, other_name, with_purpose, with_variants
from .pruning import Cut, cuts_for, pruned
from .reply_file import ReplyFile
from .suite_file import LEANING_COMMENT, Function, SuiteFile, is_autouse, needs_of
from .tabling import tabled

# Why a test is left out. docs/models.md explains each.
FAILS, FLAKES, HARMS, PRIVATE, MOCKS = "fails", "flakes", "does-harm", "private-value", "mocks"
DELETED, REPEATS, LEANS, BROKEN = "deleted", "repeats", "uses-internals", "not-python"
# A test shows one failure a run, unless that is a plain `assert`. After these, it goes whole.
TRIMMING_RUNS, MAX_RUNS = 3, 6
_OWN_NAMES = frozenset("_asdict _replace _fields _make _field_defaults".split())  # a named tuple's


class LeftOut(NamedTuple):
    test: str
    reason: str
    part: str = ""  # the row or the check, if the rest of the test is kept
    detail: str = ""
    source: str = ""  # of the whole function, as its author wrote it


class Terms(NamedTuple):
    """What a test may be, and what it may count on."""

    exported: Collection[str]  # the module's names
    originals: Collection[tuple[str, str]]  # by which a copy of one of its definitions is known
    home: Path  # where the file will run
    highest_rung: int
    holds_private_value: Callable[[str], object]
    attack: Callable[[str], Sequence[Attacked]]  # tries to break the laws of a file


class Admission:
    """The keeper's file only ever gains tests that have passed in it, in two orders on two days."""

    def __init__(
        self, keeper: Keeper, verification: Verification, terms: Terms, tick: Callable[[], None]
    ) -> None:
        self.left_out: list[LeftOut] = []
        self.kept: list[str] = []  # test functions, of replies
        self.bred: list[Variant] = []
        self.doubts: dict[str, Doubt] = {}  # by test
        self.laws: set[str] = set()  # tests
        self._keeper, self._verification, self._terms, self._tick = (
            keeper,
            verification,
            terms,
            tick,
        )
        self._first = keeper.file
        self._owners = keeper.file.owners_names
        self._has_begun = bool(keeper.suite)

    def admit(self, replies: Sequence[str]) -> list[int]:
        """Returns how many tests of each reply were kept. Replies that spoil the file stay out."""
        self._begin()
        before, count = self._keeper.file, len(self.left_out)
        file, origins = self._keeper.protected(before, has_untraced=True), dict[str, int]()
        for number, reply in enumerate(replies):
            file, tests = self._with_reply(file, reply, len(replies) == 1 and not before.tests)
            origins |= dict.fromkeys(tests, number)
        if origins and (fault := self._settle(file, set(origins), self.left_out, self.doubts)):
            if replies[1:]:
                del self.left_out[count:]
                half = len(replies) // 2
                return self.admit(replies[:half]) + self.admit(replies[half:])
            self.left_out += [LeftOut(name, FAILS, "", fault) for name in origins]
        kept = [name for name in origins if name in self._keeper.file.functions]
        self.kept += [name for name in kept if name not in self.kept]
        return [sum(origins[name] == number for name in kept) for number in range(len(replies))]

    def finish(self, variants: Sequence[Variant], credited: Collection[str]) -> None:
        """Adds the variants. A test that uses internals stays if `credited`, or if needed."""
        keeper, formatter = self._keeper, self._verification.formatter
        variants = [each for each in variants if not self._terms.holds_private_value(each.source)]
        idle = [LeftOut(name, LEANS) for name in self._idle(credited)]
        if not (variants or idle):
            return
        self._begin()
        lean = keeper.file if keeper.file.text else keeper.protected(keeper.file, True)
        lean = (
            SuiteFile(pruned(lean, (Cut(each.test) for each in idle), self._owners))
            if idle
            else lean
        )
        gone = {entry.name for entry in self._first.taken_over}
        variants = [each for each in variants if gone.isdisjoint(_keys_of(each))]
        variants = [each for each in tabled(variants) if gone.isdisjoint(_keys_of(each))]
        variants = laid_out_variants(list(map(with_purpose, variants)), formatter)
        for chosen in [variants] * bool(variants) + [[]] * bool(idle):
            with suppress(FormattingError, SyntaxError, OSError):
                file, lost = (
                    with_variants(lean, chosen, formatter, self._terms.home),
                    list[LeftOut](),
                )
                fault = self._settle(file, _changed(lean, file), lost, {})
                self._verification.debug(
                    "; ".join([fault, *(f"{e.test}: {e.detail}" for e in lost)])
                )
                if not fault:
                    self.left_out += idle
                    self.kept = [name for name in self.kept if name in keeper.file.functions]
                    self.bred = [each for each in chosen if _is_in(keeper.file, each)]
                    return

    def crashing(self, variants: Sequence[Variant]) -> list[tuple[Doubt, Variant]]:
        """Those that fail under real pytest too. The file stays as it is."""
        variants = [each for each in variants if not self._terms.holds_private_value(each.source)]
        if not variants:
            return []
        self._begin()
        keeper, formatter = self._keeper, self._verification.formatter
        file = keeper.file if keeper.file.text else keeper.protected(keeper.file, True)
        origins: dict[str, Variant] = {}
        for variant in variants:
            with suppress(FormattingError, SyntaxError, OSError):
                known, file = (
                    file.functions,
                    with_variants(file, [variant], formatter, self._terms.home),
                )
                origins |= dict.fromkeys(file.functions.keys() - known.keys(), variant)
        file = SuiteFile(
            pruned(file, (Cut(name) for name in file.functions if name not in origins))
        )
        runs = self._verification.tried_twice(self._job(file, set(origins)), self._tick)
        return [(doubt, origins[doubt.test]) for doubt in _repeated(file, runs, origins)]

    def _begin(self) -> None:
        """A fault of the project's own pytest must not be blamed on the new tests."""
        if not self._has_begun:
            self._verification.verify([], 0, self._tick)
            self._has_begun = True

    def _idle(self, credited: Collection[str]) -> Iterator[str]:
        suite, reaches = self._keeper.suite, defaultdict[str, set[tuple[int, ...]]](set)
        for test, places in suite.figures.get("needed", {}).items() if suite else ():
            reaches[function_of(test)].update(map(tuple, places))
        leaning = [name for name in self._keeper.file.leaning if name in self.kept]
        reached = {place for name in reaches if name in credited for place in reaches[name]}
        for name in sorted(leaning, key=lambda name: -len(reaches[name])):
            if name not in credited and reaches[name] <= reached:
                yield name
            reached |= reaches[name]

    def _with_reply(self, file: SuiteFile, text: str, is_alone: bool) -> tuple[SuiteFile, set[str]]:
        """With the names that its tests have there."""
        reply, formatter = ReplyFile(text, self._verification.module), self._verification.formatter
        self.left_out += [LeftOut(name, BROKEN) for name in reply.broken]
        try:
            reply.undo_copies(self._terms.originals)
            names = self._terms.exported, names_bound(file.tree)
            new = reply.completed(*names)
            if laws := laws_in(new):
                tables = as_tables(new, self._terms.attack(only_laws(new)))
                new = ReplyFile(tables.text, self._verification.module).completed(*names)
                self.laws.update(laws)
            unwanted = dict(self._unwanted(file, new))
            self.left_out += [LeftOut(name, why) for name, why in unwanted.items() if why]
            if unwanted.keys() >= new.functions.keys():
                return file, set()
            new = SuiteFile(formatter.conforming(pruned(new, map(Cut, unwanted))))
            if mended := [Cut(name) for name in new.functions if self._mends(file, new, name)]:
                file = SuiteFile(pruned(file, mended, names_bound(file.tree)))
            whole = merged(file, new, formatter, is_alone)
        except (FormattingError, SyntaxError, RecursionError) as error:
            self.left_out.append(LeftOut("a whole reply", BROKEN, "", str(error)))
            return file, set()
        return whole, whole.functions.keys() - file.functions.keys()

    def _unwanted(self, file: SuiteFile, new: SuiteFile) -> Iterator[tuple[str, str]]:
        """Each with its reason, or with none if an earlier run wrote it."""
        first, seen = self._first, {_essence(file, name) for name in file.functions}
        owners = {entry.name for entry in first.taken_over}
        for name, function in new.functions.items():
            top, colons, rest = name.partition("::")
            tops = top, other_name(top)  # an earlier run may have had to rename it
            keys = {record.name_key(each) for each in (*tops, *_rows_of(new, name))}
            if any(each + colons + rest in first.authored for each in tops):
                yield name, ""
            elif keys & owners:
                yield name, "" if name in first.functions else DELETED
            elif _essence(new, name) in seen:
                yield name, REPEATS
            elif self._terms.holds_private_value("".join(map(new.source, needs_of(new, function)))):
                yield name, PRIVATE
            seen.add(_essence(new, name))

    def _mends(self, file: SuiteFile, new: SuiteFile, name: str) -> bool:
        """Whether it is the whole of a test that has lost a part, and not only that part."""
        is_trimmed = name in file.functions and any(each.test == name for each in self.left_out)
        return is_trimmed and _size(new.functions[name]) >= _size(file.functions[name])

    def _settle(
        self, file: SuiteFile, new: set[str], left_out: list[LeftOut], doubts: dict[str, Doubt]
    ) -> str:
        """Hands the file to the keeper, less what fails. Otherwise says why that cannot be."""
        keeper, written = self._keeper, file
        file = self._tamed(file, new, left_out) if new else file
        for wave in range(MAX_RUNS):
            runs = self._verification.tried_twice(self._job(file, new), self._tick)
            if broken := next(filter(None, (run.broken for run in runs)), None):
                return broken
            results = _by_function(file, runs, new)
            failing = {name: rows for name, rows in results.items() if any(rows.values())}
            for name, rows in failing.items():
                is_new = name in new or name not in written.functions
                if not is_new and (upset := [t for t in rows if rows[t] and t in keeper.passing]):
                    return f"{upset[0]} fails beside it"
            cuts = [
                found
                for name, rows in failing.items()
                if name in new or (name not in file.functions and name not in keeper.passing)
                for found in cuts_for(file, name, rows, wave < TRIMMING_RUNS)
            ]
            if not wave:
                doubts |= {each.test: each for each in _repeated(file, runs, new)}
            text = applied(file.text, _unloadable(file, runs[0], keeper.file))
            text = text if cuts or text != file.text else without_claims(file, new)
            if text == file.text and not cuts:
                if file.functions:
                    keeper.admit(file.text, runs)
                return ""
            if cuts:
                left_out += [_told(written, cut, why, runs[0]) for cut, why in cuts]
                text = pruned(file, (cut for cut, _ in cuts), self._owners)
                text = without_claims(SuiteFile(text), new)
            file = SuiteFile(text)
        return "other tests keep failing beside it"

    def _tamed(self, file: SuiteFile, new: set[str], left_out: list[LeftOut]) -> SuiteFile:
        """With fixtures that undo what the new tests change, and a note on each unclean one."""
        file, conduct = self._collectable(file, new, left_out)
        if conduct.leaking:
            file = SuiteFile(applied(file.text, _narrowed(file, conduct.leaking, self._owners)))
            conduct = self._watched(file, new).conduct
        edits, faking = [], []
        for name in sorted(new & file.functions.keys()):
            function, needs = file.functions[name], needs_of(file, file.functions[name])
            rung = max(conduct.rungs.get(name, 1), STAND_INS * any(map(_has_stand_in, needs)))
            if rung > self._terms.highest_rung:
                faking.append(name)
            elif name not in file.leaning and (rung == COLLABORATORS or _is_prying(file, needs)):
                comment = f"{' ' * function.col_offset}{LEANING_COMMENT}\n"
                edits.append(inserting(first_line(function), comment))
        file = SuiteFile(applied(file.text, edits))
        left_out += [LeftOut(name, MOCKS) for name in faking]
        file = SuiteFile(pruned(file, map(Cut, faking), self._owners)) if faking else file
        if not conduct.restores:
            return file
        file = self._keeper.protected(file, True, tuple(conduct.restores))
        is_serious = any(each.how != CACHED for each in conduct.restores)
        return SuiteFile(
            applied(file.text, _after_pristine(file, self._owners) if is_serious else ())
        )

    def _collectable(
        self, file: SuiteFile, new: set[str], left_out: list[LeftOut]
    ) -> tuple[SuiteFile, Conduct]:
        """pytest refuses a whole file for one ill-formed table, and names only the first."""
        tables = ((n, t) for n in sorted(new) for t in tables_of(file.functions[n], file.constants))
        cuts = [Cut(name, row) for name, table in tables for row in table.ragged]
        why = "its cells do not match the table's columns"
        for _ in range(MAX_RUNS):
            left_out += [LeftOut(cut.test, FAILS, cut.shown, why) for cut in cuts]
            file = SuiteFile(pruned(file, cuts, self._owners)) if cuts else file
            run = self._watched(file, new)
            named, why = set(re.findall(r"\w+", run.broken or "")), run.broken or ""
            cuts = [Cut(n) for n, each in file.functions.items() if n in new and each.name in named]
            if not cuts:
                break
        return file, run.conduct

    def _watched(self, file: SuiteFile, new: set[str]) -> Run:
        job = self._job(file, new)._replace(is_watched=True)
        return self._verification.trial(job, self._tick, is_measured=False)

    def _job(self, file: SuiteFile, new: set[str]) -> Job:
        job, owners = file.job(), set(map(owner_of, new))
        functions = (file.functions[name] for name in new & file.functions.keys())
        return job._replace(
            check_lines=[check.lineno for each in functions for check in checks_in(each)],
            others=[name for name in job.others if name not in owners],
            skipped=self._keeper.deadly,
            has_authored=True,
        )


def _by_function(
    file: SuiteFile, runs: Sequence[Run], new: Collection[str]
) -> dict[str, dict[str, list[Failure]]]:
    """The failures of each row, in the first run that has any. A test that never ran has failed."""
    found: dict[str, dict[str, list[Failure]]] = defaultdict(dict)
    for test in runs[0].results:
        failures = (run.results.get(test, []) for run in runs)
        first: list[Failure] = next(filter(None, failures), [])
        found[function_of(test)][test] = sorted(first, key=lambda each: each.stage != "refusal")
    ran = {name.rpartition("::")[2] for name in found}  # a mixin's tests run in its subclasses
    for name in (each for each in new if each in file.functions and each not in found):
        function = file.functions[name]
        span = range(first_line(file.definitions[owner_of(name)]), file.end_of(function) + 1)
        causes = [each for each in runs[0].unloaded if each.at in span]
        if causes or function.name not in ran:
            found[name][name] = causes[:1] or [Failure("import", None, "pytest does not run it")]
    return found


def _repeated(file: SuiteFile, runs: Sequence[Run], new: Collection[str]) -> list[Doubt]:
    """Of the new tests, those that fail in every run."""
    results = _by_function(file, runs, new)
    steady = {
        name: {row: found for row, found in rows.items() if all(r.results.get(row) for r in runs)}
        for name, rows in results.items()
        if name in new
    }
    return doubts_in(file, {name: rows for name, rows in steady.items() if rows})


def _unloadable(file: SuiteFile, run: Run, older: SuiteFile) -> Iterator[Edit]:
    """Takes out the new imports and other statements that fail. Their users have failed too."""
    known = list(map(record.outline, older.tree.body))
    for statement in file.tree.body:
        names = {each.shown for each in run.unloaded if each.at == statement.lineno}
        if names and record.outline(statement) not in known:
            left = [a for a in getattr(statement, "names", ()) if not names_bound(a) <= names]
            rest = type(statement)(**{**vars(statement), "names": left})
            text = f"{ast.unparse(rest)}\n" if left else ""
            yield Edit((first_line(statement), 0), ((statement.end_lineno or 0) + 1, 0), text)


def _told(written: SuiteFile, cut: Cut, failure: Failure, first: Run) -> LeftOut:
    is_steady = any(failure in found for found in first.results.values())
    is_refused = failure.stage == "refusal" or REFUSAL in failure.reason
    reason = HARMS if is_refused else FAILS if is_steady or failure.stage == "import" else FLAKES
    detail = "it is skipped here" if failure.stage == SKIPPED else failure.reason
    if failure.shown and (failure.stage == "check" or "DID NOT RAISE" in detail):
        detail = f"{detail.removesuffix(': ')}; the value is {failure.shown}"
    if missing := re.match(r"NameError: name '(\w+)'", detail):
        detail = next((each.reason for each in first.unloaded if each.shown == missing[1]), detail)
    function = written.functions.get(cut.test)
    return LeftOut(
        cut.test, reason, cut.shown, detail, written.source(function) if function else ""
    )


def _is_prying(file: SuiteFile, statements: Sequence[ast.stmt]) -> bool:
    """Whether they use a private name that the file does not define."""
    parts = [part for statement in statements for part in ast.walk(statement)]
    reads = (part for part in parts if isinstance(part, ast.Attribute))
    used = {part.attr for part in reads if getattr(part.value, "id", "") != "self"}
    used |= {part.name for part in parts if isinstance(part, ast.alias)}
    for call in (part for part in parts if isinstance(part, ast.Call)):
        if re.search(r"(patch|object|etattr)$", ast.unparse(call.func)):
            used |= {str(getattr(each, "value", "")).rpartition(".")[2] for each in call.args[:2]}
    own = {vars(each)["name"] for each in ast.walk(file.tree) if isinstance(each, Function)}
    own |= set(re.findall(r"\bself\.(_\w+)\b[^=\n(]*=(?!=)", file.text))
    return any(is_private(name) and name.isidentifier() for name in used - own - _OWN_NAMES)


def _has_stand_in(statement: ast.stmt) -> bool:
    parts = ast.walk(statement)
    return any(
        isinstance(part, ast.ClassDef) or getattr(part, "id", "") == "SimpleNamespace"
        for part in parts
    )


def _narrowed(file: SuiteFile, fixtures: Collection[str], kept: Collection[str]) -> Iterator[Edit]:
    """Each test then starts them anew, so that what they change can be put back after it."""
    for function in (each for each in ast.walk(file.tree) if isinstance(each, Function)):
        for call in function.decorator_list if function.name in {*fixtures} - {*kept} else ():
            if isinstance(call, ast.Call):
                rest = [each for each in call.keywords if each.arg != "scope"]
                narrow = ast.Call(call.func, call.args, rest) if rest else call.func
                yield replacing(call, ast.unparse(narrow))


def _after_pristine(file: SuiteFile, kept: Collection[str]) -> Iterator[Edit]:
    """pytest may start an author's autouse fixture first, unless that asks for ours."""
    for name, function in file.definitions.items():
        is_authors = name not in kept and name < "pristine_state" and name != "isolated"
        if is_authors and isinstance(function, Function) and is_autouse(function):
            given = [each.arg for each in function.args.args]
            if "pristine_state" not in given and "scope" not in file.source(function):
                line = function.lineno
                start = line, file.lines[line - 1].encode().index(b"(") + 1
                yield Edit(start, start, "pristine_state" + ", " * bool(given))


def _essence(file: SuiteFile, name: str) -> tuple[str, ...]:
    """Equal for tests that differ only in their names."""
    function = file.functions[name]
    body = function.body[ast.get_docstring(function) is not None :]
    support = sorted(map(ast.unparse, needs_of(file, function)[1:]))
    parts = (*function.decorator_list, function.args, *body)
    return name.rpartition("::")[0], *map(ast.unparse, parts), *support


def _keys_of(variant: Variant) -> set[str]:
    """Of the names under which the record could have it."""
    name = re.findall(r"(?m)^(?:async )?def (\w+)", variant.source)[0]
    name = further_name(variant.owner) if variant.file and variant.owner else name
    return {record.name_key(name), record.name_key(other_name(name))}


def _rows_of(file: SuiteFile, name: str) -> list[str]:
    return [unit for unit in file.units if owner_of(unit) == name]


def _changed(before: SuiteFile, now: SuiteFile) -> set[str]:
    old = {name: before.source(function) for name, function in before.functions.items()}
    return {name for name, each in now.functions.items() if old.get(name) != now.source(each)}


def _is_in(file: SuiteFile, variant: Variant) -> bool:
    if variant.row and (parent := file.functions.get(variant.parent)):
        if variant.row in file.source(parent):
            return True
    last = ast.unparse(vars(ast.parse(variant.source).body[0])["body"][-1])
    return any(ast.unparse(each.body[-1]) == last for each in file.functions.values())


def _size(function: Function) -> int:
    return sum(1 for _ in ast.walk(function))
