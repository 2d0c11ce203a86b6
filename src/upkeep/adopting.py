"""Takes tests from a model's replies as they were written, with their fixtures and fakes.

A case can hold such set-up only inlined, and often not at all. So where the file still lacks a
clean test, the replies are run under real pytest, and those that pass and reach further join it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from time import monotonic, time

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
Reach = set[tuple[int, ...]]  # a line, or the two ends of a branch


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
        self, replies: Sequence[ReplyFile], wanted: Reach, refused: Reach, seconds: float
    ) -> None:
        """`wanted` is what no clean test reaches, and `refused` what the owner wants no test of."""
        until, reaches = monotonic() + TRYING_SHARE * seconds, {}
        protection = self._verification.render([], beside=Beside(has_untraced=True)).text
        deleted = {entry.name for entry in self._keeper.file.taken_over}
        left = set(wanted)
        for number, reply in enumerate(replies):
            names = [
                n for n in reply.clean_tests(self._may_fake) if record.name_key(n) not in deleted
            ]
            if names and left and monotonic() < until:
                text = f"{protection}\n{reply.text_of(names)}"
                for name, reach in self._tried(text, names, (until - monotonic())):
                    if not reach & refused:
                        reaches[number, name] = reach
                        left -= reach
        chosen: dict[int, list[str]] = {}
        while reaches and (best := max(reaches, key=lambda key: len(reaches[key] & wanted))):
            if not reaches[best] & wanted:
                break
            wanted = wanted - reaches.pop(best)
            chosen.setdefault(best[0], []).append(best[1])
        if chosen:
            self._join([replies[number].text_of(names) for number, names in chosen.items()])

    def _tried(self, text: str, names: list[str], seconds: float) -> Iterator[tuple[str, Reach]]:
        job = Job(text, {}, unclean=names, is_kept=True, ends_at=time() + seconds)
        run = self._verification.trial(job, self._tick)
        failed = {owner_of(test) for test, failures in run.results.items() if failures}
        reaches: dict[str, Reach] = {}
        for test, reach in run.figures.get("needed", {}).items() if run.figures else ():
            reaches.setdefault(owner_of(test), set()).update(map(tuple, reach))
        return ((name, reach) for name, reach in reaches.items() if name not in failed)

    def _join(self, texts: list[str]) -> None:
        keeper, formatter = self._keeper, self._verification.formatter
        file = keeper.protected(has_untraced=True)
        for text in texts:
            with suppress(FormattingError):
                new = SuiteFile(text)
                same = {test.name for test in new.tests} & file.definitions.keys()
                while names := same | clashes(file, new):
                    new, same = (
                        SuiteFile(with_other_names(new.text, names, file.definitions)),
                        set(),
                    )
                new = SuiteFile(formatter.format(new.text))
                file = file.recorded(joined(file, new, formatter, is_foreign=True))
        keeper.try_out(file)
