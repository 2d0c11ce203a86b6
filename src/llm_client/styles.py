"""The ways to ask about a stuck branch. tests/llm_seed/golden/ shows each prompt in full."""

from __future__ import annotations

from typing import NamedTuple


class Style(NamedTuple):
    request: str  # may name the {module}, the function as it is {called}, and its {inputs}
    reply_tokens: int  # a small local model writes about 15 a second
    cost: float  # it counts for little beside the yield, since a gained branch is worth any
    wants_arguments: bool = False  # and not whole tests
    plans: bool = False  # has the model explain and plan first, so it is for stubborn branches


_COMPLETE_A_CALL = (
    "Complete this call with literal arguments that get there. "
    "Reply with the call alone.\n{called}("
)
_LIST_INPUTS = "Give five different {inputs} that get there. Reply with one JSON list alone."
_WRITE_TESTS = (
    "Write up to three short pytest tests that get there, in one Python code block. "
    "Import from `{module}`, and never patch a function that it defines. "
    "Use real objects where you can, and no network or subprocess."
)
# Cheapest first. The names and their order are part of the reply cache's key.
STYLES = {
    "call": Style(_COMPLETE_A_CALL, reply_tokens=100, cost=1.0, wants_arguments=True),
    "inputs": Style(_LIST_INPUTS, reply_tokens=200, cost=1.1, wants_arguments=True),
    "tests": Style(_WRITE_TESTS, reply_tokens=700, cost=1.3),
    "plan": Style(_WRITE_TESTS, reply_tokens=700, cost=2.0, plans=True),
}
PLAIN = "tests"  # fits every branch
WHOLE = "whole"  # asks for a suite, where the window has room
WHOLE_REPLY_TOKENS = 14_000  # a suite for a module of a thousand lines
