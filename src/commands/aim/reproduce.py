"""A failing test from a traceback: the same exception, through the same frames."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from threading import Event
from time import monotonic
from typing import NamedTuple

from ...campaign.options import RunOptions
from ...common import output
from ...common.events import Observer
from ...execution.objectives import CRASH
from ...subject.locate import parse_target
from ...testcase import nodes
from ...testcase.literals import as_name, snake_case
from ...testcase.nodes import Node
from ...testcase.read.parser import parse_tests
from ...testcase.read.recovery import code_blocks
from .aiming import AimedCampaign, Miss
from .frames import Located, Sources
from .tracebacks import Traceback

# Once the exception is raised in the right place, the very message is worth only so much longer.
MESSAGE_SECONDS = 3.0
INNER_SHARE = 0.35  # for the crashing module alone, when the traceback begins in another
MAX_LITERALS = 60
_ONLY_THIS_ERROR = "Only the reported error fails this test, since a fix may reject the input."
_VALUE = re.compile(r"""(?P<quote>['"`])(?P<text>[^'"`\n]{1,80})(?P=quote)|(?<![\w.])-?\d{1,9}\b""")


class Crash(NamedTuple):
    traceback: Traceback
    frames: list[Located]
    by_library: bool


class Reproduction(NamedTuple):
    file: Path | None
    text: str = ""
    frames: int = 0  # of the project's, from the innermost out, that the test goes through
    same_message: bool = False
    miss: Miss | None = None
    cases: Sequence[Node] = ()  # whose values are worth trying from further out
    unverified: str = ""


def crash_in(tracebacks: Sequence[Traceback], sources: Sources) -> Crash | None:
    """The last of them that passes through the project."""
    for traceback in reversed(tracebacks):
        located = [sources.locate(frame) for frame in traceback.frames]
        frames = [each for each in located if each]
        # A comprehension has a frame of its own only before Python 3.12.
        frames = [each for index, each in enumerate(frames) if frames[index - 1 : index] != [each]]
        if frames:
            return Crash(traceback, frames, located[-1] is None)
    return None


def reproduce(
    crash: Crash,
    report: str,
    options: RunOptions,
    observer: Observer,
    interrupt: Event,
    began: float,
) -> Reproduction:
    """The whole traceback if possible, or else its part inside the module that crashed."""
    deadline, frames = began + options.budget, crash.frames
    inner = max(i for i in range(len(frames)) if i == 0 or frames[i - 1].path != frames[i].path)
    part = Reproduction(None)
    if inner:
        share = monotonic() + INNER_SHARE * (deadline - monotonic())
        short = crash._replace(frames=frames[inner:])
        part = _attempt(short, report, (), options, observer, interrupt, share)
    whole = part
    if not interrupt.is_set():
        whole = _attempt(crash, report, part.cases, options, observer, interrupt, deadline)
    best = whole if whole.file or not part.file else part
    if best.file:
        output.write_test_file(best.file, best.text)
    return best


def _attempt(
    crash: Crash,
    report: str,
    learnt: Sequence[Node],
    options: RunOptions,
    observer: Observer,
    interrupt: Event,
    deadline: float,
) -> Reproduction:
    _, exception, message = crash.traceback
    (target,) = parse_target(crash.frames[0].path, str(options.project))
    wanted = [(CRASH, exception, text, crash.frames, crash.by_library) for text in (message, None)]
    with AimedCampaign(
        options, target._replace(objectives=wanted), observer, interrupt, deadline
    ) as campaign:
        target = campaign.target
        stem = f"{output.test_file_stem(target.label)}_{snake_case(as_name(exception))}"
        stem += f"_line_{crash.frames[-1].first}"
        file = output.choose(options.output_folder, stem, set(), options.project).path
        verification = campaign.verification(file)
        exact, loose = aims = campaign.loaded.objectives
        covered = campaign.archive.covered
        since: list[float] = []  # when the exception was first raised in the right place

        def is_done() -> bool:
            since.extend([monotonic()] * (loose in covered and not since))
            return exact in covered or any(monotonic() > t + MESSAGE_SECONDS for t in since)

        code = "\n".join(f"```python\n{block}\n```" for block in code_blocks(report))
        starts = parse_tests(code, target.module, campaign.loaded.names).cases
        starts += learnt
        values = [part for case in learnt for part in nodes.walk(case) if part.kind == nodes.CONST]
        literals = [*_literals(report), *values, *_literals(message) * 3]
        campaign.pursue(aims, is_done, starts=starts, literals=literals)
        for aim, draft in sorted(campaign.draft(aims).items()):
            action = re.split("_raises|_rejects", draft.name)[0]
            name = f"{action}_does_not_raise_{snake_case(exception)}"
            draft = draft._replace(name=name, is_bug=True, comment=_ONLY_THIS_ERROR)
            if verification.failing([draft], exception):
                text = verification.render([draft]).text
                found = Reproduction(
                    file, text, len(crash.frames), aim == exact, None, [draft.case]
                )
                return found._replace(unverified=verification.bare_because)
        return Reproduction(None, miss=campaign.miss([loose]))


def _literals(text: str) -> list[Node]:
    prose = "\n".join(line for line in text.splitlines() if 'File "' not in line)
    found = [m["text"] or int(m[0]) for m in _VALUE.finditer(prose)]
    return list(map(nodes.const, dict.fromkeys(found)))[:MAX_LITERALS]
