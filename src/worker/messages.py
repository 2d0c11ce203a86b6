"""The records that cross between processes, as JSON data and back."""

from __future__ import annotations

from typing import Any

from ..search.link import Aim, Disagreement, Discovery, Finding, SearchSettings, Seed, SeedOutcome
from ..testcase.codec import decode_node, encode_node


def encode_discovery(discovery: Discovery) -> list[Any]:
    return [encode_node(discovery.case), *discovery[1:]]


def decode_discovery(data: Any) -> Discovery:
    case, goals, (private, last_resort, rung, size), origin, seconds = data
    rank = (int(private), int(last_resort), int(rung), int(size))
    return Discovery(decode_node(case), tuple(map(int, goals)), rank, str(origin), float(seconds))


def encode_finding(finding: Finding) -> list[Any]:
    return [encode_node(finding.case), *finding[1:-1], finding.check and encode_node(finding.check)]


def decode_finding(data: Any) -> Finding:
    case, exception, message, line, kind, traceback, check = data
    texts = str(exception), str(message), int(line), str(kind), str(traceback)
    return Finding(decode_node(case), *texts, check and decode_node(check))


def encode_aim(aim: Aim) -> list[Any]:
    closest = None if aim.closest is None else encode_node(aim.closest)
    return [aim.goal, aim.callable, aim.attempts, closest, aim.operands, aim.line]


def decode_aim(data: Any) -> Aim:
    goal, name, attempts, closest, operands, line = data
    case = None if closest is None else decode_node(closest)
    return Aim(int(goal), str(name), int(attempts), case, str(operands), int(line))


def encode_seed(seed: Seed) -> list[Any]:
    expected = [[encode_node(place), encode_node(value)] for place, value in seed.expected]
    return [seed.ticket, encode_node(seed.case), expected, seed.goal]


def decode_seed(data: Any) -> Seed:
    ticket, case, expected, goal = data
    claims = tuple((decode_node(place), decode_node(value)) for place, value in expected)
    return Seed(ticket, decode_node(case), claims, goal)


def encode_outcome(outcome: SeedOutcome) -> list[Any]:
    found = [[*map(encode_node, each[:2]), *each[2:]] for each in outcome.disagreements]
    return [*outcome[:-1], found]


def decode_outcome(data: Any) -> SeedOutcome:
    ticket, accepted, gained, error, line, lines, turned_at, turned_on, found = data
    return SeedOutcome(
        int(ticket),
        bool(accepted),
        tuple(map(int, gained)),
        str(error),
        int(line),
        tuple(map(int, lines)),
        int(turned_at),
        str(turned_on),
        tuple(
            Disagreement(decode_node(case), decode_node(place), str(expected), str(actual))
            for case, place, expected, actual in found
        ),
    )


def decode_settings(data: Any) -> SearchSettings:
    return SearchSettings(*(tuple(item) if isinstance(item, list) else item for item in data))  # type: ignore[arg-type]
