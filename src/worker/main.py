"""A worker: it imports the subject once, and forks whatever calls it."""

from __future__ import annotations

import gc
import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from time import monotonic
from traceback import format_exc

from ..execution.comparing import ComparingExecutor, objectives_of, serve_as_twin
from ..execution.executor import Executor
from ..execution.interception import CommandLine, prepare_process
from ..execution.objectives import objectives_for, with_objectives
from ..execution.readings import pinning
from ..sandbox.channel import Channel, Error, wait
from ..sandbox.confinement import Confinement, Refusal
from ..sandbox.forks import Fork
from ..sandbox.hosting import host
from ..sandbox.twin import Twin
from ..search.adapters.fixtures import on_offer
from ..search.adapters.frameworks import frameworks
from ..search.island import Island
from ..search.judging.examples import examples_of
from ..search.running.context import safely
from ..subject.catalogue import Catalogue
from ..subject.import_errors import ImportFailure, watched
from ..subject.load import ImportsUnprobed, import_root, load, members
from ..subject.loaded import Subject
from ..subject.locate import LoadError, make_importable
from ..subject.neighbours import load_neighbours
from ..subject.project import Project
from ..subject.route import as_installed, common_libraries, has_cycle, needed_folders
from ..subject.shadow import MADE
from ..subject.shelter import sheltered
from ..suite.findings.differences import compare_as_users_would, differences
from ..suite.finish import Finish
from ..testcase.codec import decode_node
from . import messages as m
from .link import BEATS, MAIL, STARTING, Board, ForkLink

TICK_SECONDS = 0.1  # how often a fork is looked at and its progress passed on
# The executor ends a slow test itself, so this long a silence is a hang in C code.
HANG_SECONDS = 2.0
CHARACTERS_A_SECOND = 40_000  # in which mutants are planted, with no beat meanwhile
REPEAT_HANG_SECONDS = 0.75  # a subject that has hung once will again, and each wait is lost
SETUP_SECONDS = 15.0  # before its first beat a fork is analysing, which a large module makes slow
SLOW_IMPORT_SECONDS = 0.05  # several times what a fork costs
WRAPPING_UP_SECONDS = 0.006  # a test, to judge, weed and name; measured on a thousand of them
NORMAL_USE_SHARE = 0.4  # of the time for drafts, at most
# Between collections. Imports and syntax trees are no garbage, and by default walking them again
# and again is much of a start.
STARTING_OBJECTS = 100_000
_PROBING_MODULES = ("/ctypes/util.py", "/uuid.py", "/platform.py")


def serve(supervisor: Channel, confinement: Confinement, scratch: str, order: m.Load) -> None:
    gc.set_threshold(STARTING_OBJECTS)
    prepare_process()
    pinning.install()
    if order.libraries is None:
        return _serve(confinement, scratch, order, supervisor)
    with sheltered():
        for name in order.libraries:
            with suppress(Exception):  # then the project's own import will show what it needs
                import_module(name)
    guest, order = host(supervisor, confinement, scratch, order)
    guest.run(partial(_serve, confinement, scratch, order))
    return None


def _serve(confinement: Confinement, scratch: str, order: m.Load, supervisor: Channel) -> None:
    try:
        log = os.dup(2)
        _silence_output()
        worker = _start(supervisor, confinement, scratch, order, log)
        if worker:
            worker.run()
    except ImportsUnprobed:
        supervisor.send(m.Imported())
    except LoadError as error:
        refusals = [refusal.detail for refusal in confinement.take_refusals()]
        leads = vars(error) if isinstance(error, ImportFailure) else {}
        supervisor.send(m.Unloadable(str(error), format_exc(), refusals, **leads))


def _silence_output() -> None:
    sink = os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 1)
    os.dup2(sink, 2)
    os.close(sink)


def _start(
    supervisor: Channel, confinement: Confinement, scratch: str, order: m.Load, log: int
) -> Worker | None:
    own_path = sys.path[:]
    target = as_installed(order.target, order.project)
    twin = Twin(confinement, supervisor) if target.rival and order.with_probes else None
    if twin and twin.is_twin:
        serve_as_twin(twin, target.other, confinement, scratch)
    make_importable(target)
    if modules := members(target):
        supervisor.send(m.Package(modules))
        return None
    pinning.begin_import(target.module)
    began = monotonic()
    CommandLine.asked = False
    with watched(log):
        subject = load(target, order.with_probes)
    import_seconds, reads_arguments = monotonic() - began, CommandLine.asked
    project = Project(subject)
    made = objectives_for(subject, target.objectives, project.has_file)
    made += objectives_of(subject, target.rival) if target.rival else []
    subject, objectives = with_objectives(subject, made)
    with confinement.only_trying():
        load_neighbours(subject)
        on_offer(catalogue := Catalogue(subject))
    frameworks(catalogue)
    if target.only and not catalogue.knows(target.only):
        raise LoadError(
            f"{target.module} has nothing to call that is named {target.only}.\n"
            "Name a function, a class or Class.method that it defines."
        )
    where = subject, confinement, scratch
    executor = (
        ComparingExecutor(*where, twin, target.rival) if twin and target.rival else Executor(*where)
    )
    executor.objectives = objectives
    altered = []
    if isinstance(executor, ComparingExecutor):
        altered = executor.altered()
        compare_as_users_would(executor, catalogue)
    confinement.take_refusals()
    refusals = [each.detail for each in executor.world.refused_at_import if _is_news(each, project)]
    _refuse_unguardable(target.module, executor.world.refused_at_import, order.project)
    changes = [
        e.what for e in subject.shelter.events if e.kind == MADE and project.has_file(e.file)
    ]
    loaded = m.Loaded(
        path=subject.path,
        root=import_root(subject),
        source=subject.source,
        goals=subject.goals,
        covered_at_import=subject.covered_at_import,
        names=[name for name in getattr(subject.module, "__dict__", ()) if isinstance(name, str)],
        import_seconds=import_seconds,
        refusals=refusals,
        changes=[path for path in changes if not path.startswith(scratch)],
        isolation=executor.world.isolation,
        layers=list(confinement.layers),
        objectives=list(objectives),
        altered=altered,
        requests=len(frameworks(catalogue).requests),
        reads_arguments=reads_arguments and "parse_args(" in subject.source,
        kernel_enforced=confinement.kernel_enforced,
    )
    needed = needed_folders(target, own_path)
    route = target.roots, needed, has_cycle(target), common_libraries(target)
    supervisor.send(m.Ready(loaded, target.module, *route))
    safely(examples_of, catalogue)  # and so `real_use`: once, for the search and the finisher
    gc.freeze()  # or each fork's collector would copy every page that it looks at
    return Worker(supervisor, confinement, subject, catalogue, executor)


def _refuse_unguardable(module: str, refusals: Sequence[Refusal], project: str) -> None:
    """The guard of a written file cannot see C code, so outside the sandbox this would succeed."""
    for kind, detail, frames in refusals:
        is_server = kind == "network" and re.fullmatch(r"connect( .*sql.*)?", detail, re.IGNORECASE)
        if not frames and (is_server or (kind == "write" and f" {project}/" in detail)):
            raise LoadError(
                f"Importing {module} does `{detail}` from compiled code, which its tests could not "
                "be kept from doing for real.\nMove that code into a function."
            )


def _is_news(refusal: Refusal, project: Project) -> bool:
    """Libraries probe the machine as they load, which is nothing that their user can change."""
    for path, _, function in refusal.frames:
        if path.endswith(_PROBING_MODULES):
            return False
        if function == "<module>":
            return project.has_file(path)
    return "uuidd" not in refusal.detail  # asked from C, so there are no frames


class Worker:
    """Does one order at a time. A search or a finish always ends with one `Ended` message."""

    def __init__(
        self,
        supervisor: Channel,
        confinement: Confinement,
        subject: Subject,
        catalogue: Catalogue,
        executor: Executor,
    ) -> None:
        self._supervisor = supervisor
        self._confinement = confinement
        self._subject = subject
        self._catalogue = catalogue
        self._executor = executor
        self._mail: list[m.Mail] = []
        self._patience = HANG_SECONDS + len(subject.source) / CHARACTERS_A_SECOND

    def run(self) -> None:
        while order := self._supervisor.receive(m.ORDERS):
            if isinstance(order, m.Search):
                self._mail = [order.mail]
                self._watch(partial(self._search, order))
            elif isinstance(order, m.Brief):
                self._watch(partial(self._finish, order))
            elif isinstance(order, Error):  # anything else was meant for a fork that has ended
                raise ValueError(order.traceback)

    def _search(self, order: m.Search, board: Board, channel: Channel) -> None:
        self._executor.enter()
        link = ForkLink(channel, board, order.model)
        island = Island(self._catalogue, self._executor, order.settings, order.controllers, link)
        channel.send(m.Stop(island.run()))

    def _finish(self, brief: m.Brief, board: Board, channel: Channel) -> None:
        began = monotonic()
        self._executor.enter()
        finish = Finish(
            self._catalogue,
            self._executor,
            ForkLink(channel, board),
            brief.authored,
            brief.may_stub,
            brief.claims,
        )
        if isinstance(self._executor, ComparingExecutor):
            for found in differences(finish.drafter, brief.discoveries, began + brief.seconds):
                channel.send(found)
            channel.send(m.Suite([]))
            return channel.send(m.Stop("finished"))
        for_use = brief.normal_use * NORMAL_USE_SHARE * brief.seconds
        choices = finish.choose(brief.discoveries, frozenset(brief.skip), brief.separately, for_use)
        wrapping_up = min(WRAPPING_UP_SECONDS * len(choices), brief.seconds / 2)
        drafted_by = began + brief.seconds - wrapping_up
        for number, draft in finish.draft(choices, drafted_by, brief.separately):
            channel.send(m.Drafted(draft, number))
        channel.send(m.Suite(finish.suite()))
        deadline = began + brief.all_seconds
        if not brief.separately:
            for finding in finish.findings(list(brief.findings), deadline):
                channel.send(finding)
                if finding.check:
                    channel.send(m.Suite(finish.suite()))
        if brief.mutate:
            lines = None if brief.lines is None else frozenset(brief.lines)
            for score in finish.strengthen(lines, {*brief.killed}, deadline, brief.most_turns):
                channel.send(m.Suite(finish.suite(), score))
        channel.send(m.Stop("finished"))

    def _confirm(self, request: m.Confirm, channel: Channel) -> None:
        self._executor.enter()
        began, before = monotonic(), set(sys.modules)
        mask = self._executor.covered_by(decode_node(request.case))
        is_slow = mask > 0 and monotonic() - began > SLOW_IMPORT_SECONDS
        late = [name for name in sys.modules if name not in before] if is_slow else []
        channel.send(m.Confirmed(mask, late[::-1]))

    def _import(self, names: Sequence[str]) -> None:
        """What a function imports when it is called, or each fork would do that again."""
        with sheltered():
            for name in names:
                with suppress(Exception, SystemExit):  # then the forks go on doing it
                    import_module(name)
        gc.freeze()

    def _watch(self, job: Callable[[Board, Channel], None]) -> None:
        supervisor, board = self._supervisor, Board()
        board.slots[MAIL] = bool(self._mail)
        fork = Fork(self._confinement, supervisor).run(partial(job, board))
        reason, death = None, ""
        awaiting_answer = False
        reported = monotonic()
        while reason is None and not death:
            if not supervisor.inbox:
                wait([supervisor, fork.channel], TICK_SECONDS)
            for message in fork.channel.arrived(m.FORK_SAYS):
                if isinstance(message, m.Stop):
                    reason = message.reason
                else:
                    awaiting_answer |= isinstance(message, m.Plateau) and message.waits
                    self._hear(message, fork, board)
                board.heard()
            for message in supervisor.arrived(m.ORDERS) if reason is None else ():
                if isinstance(message, m.Stop):
                    reason = message.reason
                    break
                if isinstance(message, m.Mail):
                    self._mail.append(message)
                    board.slots[MAIL] = 1
                    if message.is_answer and awaiting_answer:
                        awaiting_answer = False
                        fork.channel.post(m.Delivery())  # it fetches the mail as usual
            if awaiting_answer:
                board.heard()
            if supervisor.ended or fork.channel.ended:
                death = "ended"
            elif board.silence() > (self._patience if board.slots[BEATS] else SETUP_SECONDS):
                death, self._patience = "hung", REPEAT_HANG_SECONDS
            elif monotonic() - reported >= TICK_SECONDS:
                reported = monotonic()
                supervisor.post(board.progress())
        how = fork.end()
        for message in fork.channel.arrived(m.FORK_SAYS):
            if isinstance(message, m.NEWS | Error):
                supervisor.post(message)
        death, progress = how if death == "ended" else death, board.progress(died=reason is None)
        supervisor.post(m.Ended(reason, death, progress, board.slots[STARTING]))

    def _hear(self, message: object, fork: Fork, board: Board) -> None:
        if isinstance(message, m.Fetch):
            board.slots[MAIL] = 0
            fork.channel.post(m.Delivery(self._mail))
            self._mail = []
        elif isinstance(message, m.Confirm):
            fresh = Fork(self._confinement, self._supervisor, fork.channel)
            answer = fresh.run(partial(self._confirm, message)).hear(m.Confirmed, HANG_SECONDS)
            fork.channel.post(answer if isinstance(answer, m.Confirmed) else m.Confirmed(0))
            fresh.end()  # only now, so that the island need not wait for it
            if isinstance(answer, Error):
                self._supervisor.post(answer)
            elif isinstance(answer, m.Confirmed) and answer.imported:
                self._import(answer.imported)
        else:
            self._supervisor.post(message)
