"""Looks for inputs on which two versions of one module behave differently."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from threading import Event
from time import monotonic

from ...breeding import messages as bred
from ...campaign.options import RunOptions
from ...common import output
from ...common.events import Observer
from ...execution.surface import GONE
from ...generation.existing import PytestRun
from ...generation.nurseries import brood_of, order_for
from ...generation.store import Store
from ...instrument.goals import LINE
from ...search.link import Departed
from ...subject import syntax
from ...subject.evidence import constants_in
from ...subject.locate import Cause, LoadError
from ...testcase import nodes
from ...testcase.draft import Draft
from ...testcase.read.parser import parse_tests
from ...testcase.write.printer import case_source
from ...verify.messages import function_of
from ...worker.messages import Brief
from ..aim.aiming import AimedCampaign
from .results import PRIVATE, UNCOMPARED, UNREACHED, UNSHOWN, Difference, Gap
from .versions import Pairing

# After one difference, others get this long, or as long again as the first took.
FURTHER_SECONDS = 1.5
TESTS_SHARE, BACKWARD_SHARE = 0.5, 0.3  # of a module's time: for authored tests; for the old code
LEAST_SECONDS = 2.5  # in which a second pair of workers can start and do something
UNDESCRIBED = "could not be shrunk or described in time. A larger --budget may help"


class Search:
    """A changed line has evidence once a case has run it on both versions, they have agreed, and a
    fault planted on it has changed what was compared."""

    def __init__(
        self,
        pairing: Pairing,
        options: RunOptions,
        observer: Observer,
        interrupt: Event,
        accepted: Collection[str],
    ) -> None:
        self.differences: list[Difference] = []
        self.executions = 0
        self._options, self._observer, self._interrupt = options, observer, interrupt
        self._ids, self._accepted, self._module = (
            pairing.change.ids,
            accepted,
            pairing.target.module,
        )
        self._pairing = self._less_accepted(pairing)
        self._reached: set[int] = set()  # lines
        self._unshown: set[int] = set()
        self._gaps: list[Gap] = []

    @property
    def causes(self) -> Sequence[Cause]:
        assert self._pairing.target.rival is not None
        return self._pairing.target.rival.causes

    def run(self, deadline: float, existing: PytestRun | None, backward: Pairing | None) -> None:
        """Raises LoadError if either version cannot be imported."""
        seconds = deadline - monotonic()
        spare = (
            BACKWARD_SHARE * seconds if backward and BACKWARD_SHARE * seconds > LEAST_SECONDS else 0
        )
        with self._campaign(self._pairing, deadline - spare) as campaign:
            self._note_surface(campaign)
            causes = campaign.loaded.objectives[: len(self.causes)]
            showing = campaign.loaded.objectives[len(self.causes) :]
            self._unshown = {campaign.loaded.goals.items[goal].line for goal in showing}
            starts = self._by_authored_tests(campaign, existing) if causes else []
            self._by_search(campaign, self._pairing, starts)
        if backward and spare and not (self.differences or self._interrupt.is_set()):
            backward = self._less_accepted(backward)
            with suppress(LoadError), self._campaign(backward, deadline) as campaign:
                self._by_search(campaign, backward, starts)

    def gaps(self) -> Iterator[Gap]:
        differing = {scope for each in self.differences for scope in each.causes}
        yield from (each for each in self._gaps if each.function not in differing)
        for scope, lines, _ in (each for each in self.causes if each.scope not in differing):
            left = [line for line in lines if line in self._unshown]
            for reason, is_reached in ((UNREACHED, False), (UNSHOWN, True)):
                if own := [line for line in left if (line in self._reached) == is_reached]:
                    yield Gap(self._module, scope, own, reason, self._ids[scope])
        if (lines := self._pairing.change.at_import) and self._ids[""] not in self._accepted:
            yield Gap(self._module, "", lines, UNCOMPARED, self._ids[""], "they act on import")

    def _less_accepted(self, pairing: Pairing) -> Pairing:
        rival = pairing.target.rival
        assert rival is not None
        accepted = [c for c in rival.causes if self._ids.get(c.scope) in self._accepted]
        rival = rival._replace(
            causes=[each for each in rival.causes if each not in accepted],
            accepted=[each for each in accepted if each.scope],
            names=[name for name in rival.names if self._ids[name] not in self._accepted],
        )
        return pairing._replace(target=pairing.target._replace(rival=rival))

    def _campaign(self, pairing: Pairing, deadline: float) -> AimedCampaign:
        return AimedCampaign(
            self._options, pairing.target, self._observer, self._interrupt, deadline
        )

    def _note_surface(self, campaign: AimedCampaign) -> None:
        for name, place, old, new, is_certain in campaign.loaded.altered:
            if is_certain:
                test = _test_of_name(campaign.target.module, name, old if new != GONE else "")
                old, new = (each if each[:5] == "takes" else f"is {each}" for each in (old, new))
                self._note([name], place, old, new, test)
            elif name in self._pairing.change.unused:
                said = f"{place} was {old}, and is {new}"
                self._gaps.append(Gap(self._module, name, [], UNCOMPARED, self._ids[name], said))

    def _by_authored_tests(
        self, campaign: AimedCampaign, existing: PytestRun | None
    ) -> list[nodes.Node]:
        """Returns what the search can start from."""
        options, loaded, module = self._options, campaign.loaded, campaign.target.module
        home = output.choose_for(
            module, options.tests_home, {}, options.project, campaign.target.label
        ).path
        text = home.read_text("utf-8", "replace") if output.is_suite(home) else ""
        text = text if syntax.parsed(text, None) else ""
        owners = existing.tests_of(loaded) if existing else {}
        only = [
            f"{file}::{function_of(t.partition('::')[2])}" for file in owners for t in owners[file]
        ]
        only += (
            f"{file}::{function_of(t)}"
            for file, tests in (existing.failed if existing else {}).items()
            for t in tests
            if t
        )
        if only or text:
            lines = [line for cause in self.causes for line in cause.lines]
            order = order_for(campaign, home, text, TESTS_SHARE * campaign.budget.left)
            paths = list(dict.fromkeys(each.partition("::")[0] for each in only))
            brood = brood_of(
                campaign, order._replace(paths=paths, only=only, lines=lines, explores=False)
            )
            for causes, source, old, new, test in brood.departed:
                self._note(causes, source, old, new, test)
            self.executions += brood.done.runs
            noticed = (each for each in brood.done.mutants if each.verdict == bred.KILLED)
            self._note_evidence(
                campaign,
                (g for t in brood.tests.values() for g in t.goals),
                {m.fault.line for m in noticed},
            )
        starts = parse_tests(text, module, loaded.names).cases if text else []
        starts += existing.cases_for(module, loaded, campaign.budget.share) if existing else []
        if not options.fresh:
            starts += Store(
                options.state_folder, campaign.target.label, loaded.source, self._observer.warning
            ).open()
        return starts

    def _by_search(
        self, campaign: AimedCampaign, pairing: Pairing, starts: list[nodes.Node]
    ) -> None:
        assert pairing.target.rival is not None
        loaded, archive, rival = campaign.loaded, campaign.archive, pairing.target.rival
        scopes = dict(zip(loaded.objectives, (each.scope for each in rival.causes), strict=False))
        known = {scope for each in self.differences for scope in each.causes}
        aims, began = {goal for goal, scope in scopes.items() if scope not in known}, monotonic()
        showing = [goal for goal in loaded.objectives if goal not in scopes]
        ends = [began + FURTHER_SECONDS] * bool(self.differences)

        def is_done() -> bool:
            if not ends and not aims.isdisjoint(archive.finished):
                ends.append(
                    monotonic()
                    + max(FURTHER_SECONDS, min(monotonic() - began, 2 * FURTHER_SECONDS))
                )
            return aims <= archive.finished or any(monotonic() > end for end in ends)

        if not aims or campaign.is_interrupted():
            return
        trees = (
            syntax.parse(text, campaign.python)
            for text in (pairing.old_source, self._source(campaign))
        )
        old, new = map(constants_in, trees)
        literals = [nodes.const(each) for each in (*old, *new) if (each in old) != (each in new)]
        campaign.pursue(
            {*aims, *showing}, is_done, starts=starts, literals=literals, wants_clean=True
        )
        self.executions += campaign.executions
        if not rival.is_newer:
            shown = {loaded.goals.items[goal].line for goal in showing if goal in archive.covered}
            self._note_evidence(campaign, iter(archive.covered), shown)
        for departed in _described(campaign, aims):
            causes, source = [scopes[goal] for goal in departed.goals], _body_of(departed.case)
            if departed.is_public:
                self._note(causes, source, departed.old, departed.new, departed.test)
            elif causes[0] in self._ids and all(g.function != causes[0] for g in self._gaps):
                said = f"{source.splitlines()[-1].strip()} {departed.old}, and now {departed.new}"
                self._gaps.append(
                    Gap(self._module, causes[0], [], PRIVATE, self._ids[causes[0]], said)
                )

    def _source(self, campaign: AimedCampaign) -> str:
        """Of the new version."""
        if not campaign.target.overlay:
            self._new_source = campaign.loaded.source
        return self._new_source

    def _note_evidence(
        self, campaign: AimedCampaign, goals: Iterator[int], shown: Collection[int]
    ) -> None:
        items = campaign.loaded.goals.items
        self._reached |= {items[goal].line for goal in goals if items[goal].kind == LINE}
        for goal in (each for each in items if each.kind == LINE and each.line in self._unshown):
            if any(goal.line <= line <= goal.end_line for line in shown):
                self._unshown.discard(goal.line)

    def _note(
        self, causes: list[str], source: str, old: str, new: str, test: Draft | bred.Variant | None
    ) -> None:
        """One that runs all of another's changes, and more, tells nothing new."""
        if any({*each.causes} <= {*causes} for each in self.differences):
            return
        self.differences = [each for each in self.differences if not {*causes} < {*each.causes}]
        code = next((self._ids[each] for each in causes if each in self._ids), self._ids[""])
        self.differences.append(Difference(self._module, causes, code, source, old, new, test))


def _described(campaign: AimedCampaign, aims: Collection[int]) -> list[Departed]:
    """A difference is dropped only if it did not repeat, never for lack of time."""
    found = campaign.archive.discoveries({*aims})
    if not found:
        return []
    finished = campaign.finish(Brief(found))
    described = {goal for each in finished.departed for goal in each.goals}
    left = (each for each in found if not finished.is_whole and described.isdisjoint(each.goals))
    raw = (Departed(e.case, list(e.goals), "differs", UNDESCRIBED, e.finishes, None) for e in left)
    return [*finished.departed, *raw]


def _body_of(case: nodes.Node) -> str:
    lines = case_source(case).splitlines()
    start = next(n for n, line in enumerate(lines) if line.startswith("def test_case")) + 1
    return "\n".join(line.removeprefix("    ") for line in lines[start:] if line)


def _test_of_name(module: str, name: str, value: str) -> Draft | None:
    """That the module has it, with that value if one is given."""
    if value.startswith("takes") or (
        value and not re.fullmatch(r"(?s)[-\d'\"\[({].*|True|False|None", value)
    ):
        return None
    owner, _, last = name.rpartition(".")
    hole = nodes.placeholder(0)
    check = f"assert {hole}.{last} == {value}" if value else f"assert hasattr({hole}, {last!r})"
    return Draft(
        "test", nodes.case([nodes.Node(nodes.VERBATIM, check, (nodes.ref(module, owner),))])
    )
