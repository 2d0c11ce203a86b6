"""Takes tests from a model's replies as they were written, with their fixtures and fakes.

A case can hold such set-up only inlined, and often not at all. So where the file still lacks a
clean test, the replies are run under real pytest, and those that pass and reach further join it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from time import monotonic

from ..testcase.write.formatting import FormattingError
from ..testcase.write.testfile import Beside
from ..verify.messages import Job, owner_of
from ..verify.verification import Verification
from . import record
from .joining import clashes, joined
from .keeper import Keeper
from .reply_file import ReplyFile, with_other_names
from .suite_file import SuiteFile

TRYING_SHARE = 0.45  # of the time; the chosen tests then run twice more, beside the others
Place = tuple[int, ...]  # a line, or the two ends of a branch
Reach = set[Place]


def replies_in(texts: Sequence[str], module: str) -> Iterator[ReplyFile]:
    for text in texts:
        with suppress(SyntaxError, ValueError, RecursionError):
            yield ReplyFile(text, module.partition(".")[0])


class Adoption:
    def __init__(
        self, keeper: Keeper, verification: Verification, tick: Callable[[], None], may_fake: bool
    ) -> None:
        self._keeper, self._verification, self._tick = keeper, verification, tick
        self._may_fake = may_fake

    def run(
        self,
        replies: Sequence[ReplyFile],
        wanted: Mapping[Place, str],
        refused: Collection[Place],
        seconds: float,
    ) -> None:
        """`wanted` is what no clean test reaches, each with its mark for the record.

        `refused` is what the owner wants no test of.
        """
        found = self._reaching(replies, set(wanted), monotonic() + TRYING_SHARE * seconds)
        reaches = {key: reach for key, reach in found if reach.isdisjoint(refused)}
        left, chosen = set(wanted), defaultdict[ReplyFile, dict[str, str]](dict)
        while gains := {key: reach & left for key, reach in reaches.items() if reach & left}:
            reply, name = best = max(gains, key=lambda key: len(gains[key]))
            chosen[reply][name] = wanted[max(gains[best], key=lambda place: (len(place), place))]
            left -= gains[best]
        if chosen:
            self._join(chosen)

    def _reaching(
        self, replies: Sequence[ReplyFile], left: Reach, until: float
    ) -> Iterator[tuple[tuple[ReplyFile, str], Reach]]:
        protection = self._verification.render([], beside=Beside(has_untraced=True)).text
        deleted = {entry.name for entry in self._keeper.file.taken_over}
        for reply in takewhile(lambda _: left and monotonic() < until, replies):
            clean = reply.clean_tests(self._may_fake)
            if names := [name for name in clean if record.name_key(name) not in deleted]:
                text = f"{protection}\n{reply.text_of(names)}"
                for name, reach in self._tried(text, names, until - monotonic()):
                    left.difference_update(reach)
                    yield (reply, name), reach

    def _tried(self, text: str, names: list[str], seconds: float) -> Iterator[tuple[str, Reach]]:
        job = Job(text, {}, unclean=names, is_kept=True, ends_at=monotonic() + seconds)
        run = self._verification.trial(job, self._tick)
        failed = {owner_of(test) for test, failures in run.results.items() if failures}
        reaches: dict[str, Reach] = {}
        for test, reach in run.figures.get("needed", {}).items() if run.figures else ():
            reaches.setdefault(owner_of(test), set()).update(map(tuple, reach))
        return ((name, reach) for name, reach in reaches.items() if name not in failed)

    def _join(self, chosen: Mapping[ReplyFile, Mapping[str, str]]) -> None:
        keeper, formatter = self._keeper, self._verification.formatter
        file = keeper.protected(has_untraced=True)
        for reply, marks in chosen.items():
            new, names = SuiteFile(reply.text_of(marks)), marks.keys() & file.definitions.keys()
            while names := names | clashes(file, new):
                new, names = SuiteFile(with_other_names(new.text, names, file.definitions)), set()
            with suppress(FormattingError):
                new = SuiteFile(formatter.format(new.text))
                file = file.recorded(joined(file, new, formatter, is_foreign=True), marks)
        keeper.try_out(file)
