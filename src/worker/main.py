"""A worker: it imports the subject once, never calls it, and forks whatever does."""

from __future__ import annotations

import gc
import os
import sys
from functools import partial
from time import monotonic
from traceback import format_exc

from ..execution.comparing import ComparingExecutor, differences_for
from ..execution.executor import Executor
from ..execution.interception import prepare_process
from ..execution.objectives import objectives_for, with_objectives
from ..execution.readings import pinning
from ..sandbox.channel import Channel, Message, wait
from ..sandbox.confinement import Confinement, Refusal
from ..sandbox.forks import Fork
from ..search.island import Island
from ..subject.catalogue import Catalogue
from ..subject.import_errors import ImportFailure, watched
from ..subject.load import ImportsUnprobed, import_root, load, members
from ..subject.loaded import Subject
from ..subject.locate import LoadError, decode_target, make_importable
from ..subject.project import Project
from ..subject.route import as_installed, has_cycle, needed_folders
from ..subject.shadow import CHANGES
from ..suite.differences import differences
from ..suite.faults import findings_for
from ..suite.finish import Finish
from ..testcase.codec import decode_node, encode_draft
from . import messages
from .link import BEATS, MAIL, STARTING, Board, ForkLink

TICK_SECONDS = 0.1  # how often a fork is looked at and its progress passed on
# The executor ends a slow test itself, so this long a silence is a hang in C code.
HANG_SECONDS = 2.0
REPEAT_HANG_SECONDS = 0.75  # a subject that has hung once will again, and each wait is lost
SETUP_SECONDS = 15.0  # before its first beat a fork is analysing, which a large module makes slow
_PROBING_MODULES = ("/ctypes/util.py", "/uuid.py", "/platform.py")


def serve(supervisor: Channel, confinement: Confinement, order: Message) -> None:
    try:
        log = os.dup(2)
        _silence_output()
        worker = _start(supervisor, confinement, order, log)
        if worker:
            worker.run()
    except ImportsUnprobed:
        supervisor.send("imported")
    except LoadError as error:
        refusals = [refusal.detail for refusal in confinement.take_refusals()]
        leads = vars(error) if isinstance(error, ImportFailure) else {}
        supervisor.send(
            "unloadable", reason=str(error), refusals=refusals, traceback=format_exc(), **leads
        )


def _silence_output() -> None:
    sink = os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 1)
    os.dup2(sink, 2)
    os.close(sink)


def _start(
    supervisor: Channel, confinement: Confinement, order: Message, log: int
) -> Worker | None:
    own_path = sys.path[:]
    target = as_installed(decode_target(order["target"]), order["project"])
    prepare_process()
    make_importable(target)
    if modules := members(target):
        supervisor.send("package", members=modules)
        return None
    pinning.install(target.module)
    began = monotonic()
    with watched(log):
        subject = load(target, order["with_probes"])
    import_seconds = monotonic() - began
    project = Project(subject)
    made = objectives_for(subject, target.objectives, project.has_file)
    made += differences_for(subject, target.rival) if target.rival is not None else []
    subject, objectives = with_objectives(subject, made)
    catalogue = Catalogue(subject)
    if target.only and not catalogue.knows(target.only):
        raise LoadError(
            f"{target.module} has nothing to call that is named {target.only}.\n"
            "Name a function, a class or Class.method that it defines."
        )
    where = subject, confinement, order["scratch"]
    executor = Executor(*where) if target.rival is None else ComparingExecutor(*where, target.rival)
    executor.objectives = objectives
    confinement.take_refusals()
    refusals = [each.detail for each in executor.world.refused_at_import if _is_news(each, project)]
    changes = [
        e.what for e in subject.shelter.events if e.kind in CHANGES and project.has_file(e.file)
    ]
    supervisor.send(
        "ready",
        module=target.module,
        roots=target.roots,
        needed=needed_folders(target, own_path),
        has_cycle=has_cycle(target),
        path=subject.path,
        root=import_root(subject),
        source=subject.source,
        goals=subject.goals.to_data(),
        covered=hex(subject.covered_at_import),
        names=[name for name in getattr(subject.module, "__dict__", ()) if isinstance(name, str)],
        import_seconds=import_seconds,
        refusals=refusals,
        changes=[path for path in changes if not path.startswith(order["scratch"])],
        isolation=executor.world.isolation.to_data(),
        layers=confinement.layers,
        objectives=list(objectives),
        kernel_enforced=confinement.kernel_enforced,
    )
    gc.freeze()  # or each fork's collector would copy every page that it looks at
    return Worker(supervisor, confinement, subject, catalogue, executor)


def _is_news(refusal: Refusal, project: Project) -> bool:
    """Libraries probe the machine as they load, which is nothing that their user can change."""
    for path, _, function in refusal.frames:
        if path.endswith(_PROBING_MODULES):
            return False
        if function == "<module>":
            return project.has_file(path)
    return "uuidd" not in refusal.detail  # asked from C, so there are no frames


class Worker:
    """Does one order at a time. A search or a finish always ends with one `ended` message."""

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
        self._letters: list[Message] = []
        self._patience = HANG_SECONDS

    def run(self) -> None:
        jobs = {"search": self._search, "finish": self._finish}
        while order := self._supervisor.receive():
            if order["kind"] in jobs:  # anything else was meant for a fork that has ended
                board = Board()
                self._letters = [order]
                board.slots[MAIL] = 1
                job = partial(jobs[order["kind"]], order, board)
                self._watch(Fork(self._confinement, self._supervisor).run(job), board, order)

    def _search(self, order: Message, board: Board, channel: Channel) -> None:
        self._executor.enter()
        link = ForkLink(channel, board, order["model"])
        settings = messages.decode_settings(order["settings"])
        island = Island(self._catalogue, self._executor, settings, order["controllers"], link)
        channel.send("done", reason=island.run())

    def _finish(self, order: Message, board: Board, channel: Channel) -> None:
        began = monotonic()
        self._executor.enter()
        finish = Finish(self._catalogue, self._executor, ForkLink(channel, board))
        discoveries = [messages.decode_discovery(data) for data in order["discoveries"]]
        if isinstance(self._executor, ComparingExecutor):
            for finding in differences(finish.drafter, discoveries, began + order["seconds"]):
                channel.send("finding", finding=messages.encode_finding(finding))
            channel.send("suite", drafts=[], score=None)
            return channel.send("done", reason="finished")
        choices = finish.choose(discoveries, frozenset(order["skip"]), order["separately"])
        for number, draft in finish.draft(choices, began + order["seconds"], order["separately"]):
            channel.send("draft", draft=encode_draft(draft), discovery=number)
        channel.send("suite", drafts=list(map(encode_draft, finish.suite())), score=None)
        deadline = began + order["all_seconds"]
        found = [messages.decode_finding(data) for data in order["findings"]]
        for finding in () if order["separately"] else findings_for(finish.drafter, found, deadline):
            channel.send("finding", finding=messages.encode_finding(finding))
        if order["mutate"]:
            lines = None if order["lines"] is None else frozenset(order["lines"])
            for score in finish.strengthen(lines, deadline):
                channel.send("suite", drafts=list(map(encode_draft, finish.suite())), score=score)
        channel.send("done", reason="finished")

    def _confirm(self, request: Message, channel: Channel) -> None:
        self._executor.enter()
        channel.send("confirmed", mask=hex(self._executor.covered_by(decode_node(request["case"]))))

    def _watch(self, fork: Fork, board: Board, order: Message) -> None:
        supervisor = self._supervisor
        reason = death = None
        awaiting_answer = False
        reported = monotonic()
        while reason is None and death is None:
            if not supervisor.inbox:
                wait([supervisor, fork.channel], TICK_SECONDS)
            for message in fork.channel.drain():
                if message["kind"] == "done":
                    reason = message["reason"]
                else:
                    awaiting_answer |= message["kind"] == "plateau" and order["model"] == "replay"
                    self._hear(message, fork, board)
                board.heard()
            while supervisor.inbox and reason is None:
                message = supervisor.inbox.popleft()
                if message["kind"] == "stop":
                    reason = message["reason"]
                    continue
                self._letters.append(message)
                board.slots[MAIL] = 1
                if message["kind"] == "answer" and awaiting_answer:
                    awaiting_answer = False
                    fork.channel.post("resume")
            if awaiting_answer:
                board.heard()
            if supervisor.ended or fork.channel.ended:
                death = "ended"
            elif board.silence() > (self._patience if board.slots[BEATS] else SETUP_SECONDS):
                death, self._patience = "hung", REPEAT_HANG_SECONDS
            elif monotonic() - reported >= TICK_SECONDS:
                reported = monotonic()
                supervisor.post("progress", progress=board.progress())
        how = fork.end()
        for message in fork.channel.drain():
            if message["kind"] not in ("done", "fetch", "confirm"):
                supervisor.forward(message)
        supervisor.post(
            "ended",
            reason=reason,
            death=how if death == "ended" else death,
            progress=board.progress(died=reason is None),
            starting=board.slots[STARTING],
        )

    def _hear(self, message: Message, fork: Fork, board: Board) -> None:
        if message["kind"] == "fetch":
            board.slots[MAIL] = 0
            fork.channel.post("letters", letters=self._letters)
            self._letters = []
        elif message["kind"] == "confirm":
            fresh = Fork(self._confinement, self._supervisor, fork.channel)
            answer = fresh.run(partial(self._confirm, message)).channel.receive(HANG_SECONDS) or {}
            fork.channel.post("confirmed", mask=answer.get("mask", "0"))
            fresh.end()
            if answer.get("kind") == "error":
                self._supervisor.forward(answer)
        else:
            self._supervisor.forward({**message, "executions": board.progress().executions})
