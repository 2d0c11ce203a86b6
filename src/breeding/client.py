"""The supervisor's side of a nursery."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

from ..common.errors import EngineError
from ..sandbox.channel import Error
from ..sandbox.process import Process
from ..verify.messages import last_error
from . import messages as m

GRACE_SECONDS = 4.0  # for the last variant, and the account of the mutants


@dataclass
class Brood:
    """What a nursery found."""

    tests: dict[int, m.Baseline] = field(default_factory=dict)
    variants: list[m.Variant] = field(default_factory=list)
    attacks: list[m.Attacked] = field(default_factory=list)
    departed: list[m.Departed] = field(default_factory=list)
    credited: set[str] = field(default_factory=set)  # leaning tests that alone kill a mutant
    errors: list[str] = field(default_factory=list)  # tracebacks of our own
    done: m.Done = field(default_factory=m.Done)


def breed(python: str, project: str, order: m.Order, tick: Callable[[], object]) -> Brood:
    """`tick` is called often, and a true result ends the work. Raises EngineError."""
    brood, entry = Brood(), "breeding.nursery"
    process = Process(python, entry, project, m.NURSERY_SAYS, hash_seed=0, keeps_credentials=True)
    with closing(process):
        process.post(order)
        for message in process.listen(order.ends_at + GRACE_SECONDS, until=lambda: bool(tick())):
            match message:
                case m.Baseline():
                    brood.tests[message.item] = message
                case m.Variant():
                    brood.variants.append(message)
                case m.Attacked():
                    brood.attacks.append(message)
                case m.Departed():
                    brood.departed.append(message)
                case m.Credit(name):
                    brood.credited.add(name)
                case Error(traceback):
                    brood.errors.append(traceback)
                case m.Done():
                    brood.done = message
                    return brood
        if process.has_ended:
            raise EngineError(brood.errors[-1] if brood.errors else last_error(process.output()))
    return brood
