"""A module to ask about, and a stand-in for the search that never runs a seed."""

import time

from covsearch.instrument.dependence import controllers
from covsearch.instrument.rewrite import instrument
from covsearch.llm_client.options import ModelOptions
from covsearch.llm_seed.seeder import Seeder
from covsearch.search.link import Aim, SeedOutcome
from covsearch.testcase import nodes

SOURCE = '''\
import hashlib
import os

DIGEST = "b9f195c5cc7ef6afadbfbc42892ad47d3b24c6bc94bb510c4564a90a14e8b799"


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def unlock(password: str, level: int = 0) -> str:
    """The password is a fish."""
    if level >= 0:
        if digest(password) == DIGEST:
            if level > 100:
                return "admin"
            if level == 42:
                return "auditor"
            return "guest"
    return "denied"


def unrelated(paths):
    for path in paths:
        os.stat(path)


class Safe:
    def __init__(self, owner):
        self.owner = owner

    def open(self, code):
        if code == self.owner[::-1]:
            return True
        return False

    def describe(self):
        return f"safe of {self.owner}"
'''
NAMES = ["hashlib", "os", "DIGEST", "digest", "unlock", "unrelated", "Safe"]
GOALS = instrument(SOURCE, "vault.py")[1]
CONTROLLERS = controllers(GOALS)
# Only reached by a test that is about to fail.
PATIENCE = 30


def branch(text, outcome=True):
    wanted = ("branch", text, outcome)
    return next(i for i, g in enumerate(GOALS.items) if (g.kind, g.text, g.outcome) == wanted)


def call(name, *values):
    return nodes.call(nodes.ref("vault", name), *map(nodes.const, values))


GUARD = Aim(
    branch("digest(password) == DIGEST"),
    "unlock",
    5000,
    nodes.case([nodes.let("result", call("unlock", "abc", 3))]),
    "'ba7816bf' == 'b9f195c5'",
)
CODE = Aim(
    branch("code == self.owner[::-1]"),
    "Safe.open",
    5000,
    nodes.case(
        [
            nodes.let("safe", call("Safe", "ann")),
            nodes.let(
                "result", nodes.call(nodes.attr(nodes.var("safe"), "open"), nodes.const("x"))
            ),
        ]
    ),
    "'x' == 'nna'",
)


def seeder_for(server=None, state_dir=None, options=None, seconds=60, **settings):
    if server:
        settings = {"model": "small", "base_url": server.url, **settings}
    return Seeder(
        options or ModelOptions(**settings),
        module="vault",
        source=SOURCE,
        goals=GOALS,
        controllers=CONTROLLERS,
        names=NAMES,
        deadline=time.monotonic() + seconds,
        state_dir=state_dir,
        seed=1,
    )


def missed(seed):
    return SeedOutcome(seed.ticket, True, (), "", 0, (8, 13, 14, 20))


def reached(seed):
    return SeedOutcome(seed.ticket, True, (GUARD.goal,), "", 0, (8, 13, 14, 15, 17, 19))


def drive(seeder, judge=missed, aims=(GUARD,)):
    """Report plateaus and outcomes until the model has had its turns; return the seeds."""
    seen = []
    deadline = time.monotonic() + PATIENCE
    while seeder.has_turns:
        assert time.monotonic() < deadline, "the model's turns never ended"
        seeder.plateau(list(aims), set())
        seeds, _ = seeder.collect()
        for seed in seeds:
            seeder.tried(judge(seed))
        seen += seeds
        time.sleep(0.002)
    seeder.close()
    return seen
