"""Asks a model for a patch, telling it more at each turn, as CREF does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...llm_client.asking import Model
from ...llm_client.tokens import Message, assistant, estimate, user
from ...llm_seed.context import excerpt_at
from ...llm_seed.outline import Outline
from ...testcase.read.recovery import parsed
from .oracle import Result

REPLY_TOKENS = 900
CODE_SHARE = 0.6  # of the prompt's tokens
MAX_FAILURES_SHOWN = 2
MAX_MARKED = 3
_ASK = (
    "First explain in a few sentences what the code does and where it goes wrong. "
    "Then give the corrected {what}, whole, in one Python code block."
)


class Conversation:
    def __init__(self, source: str, lines: Sequence[int], is_program: bool, model: Model) -> None:
        self._model, self._tokens = model, model.options.context_tokens
        self._ask = _ASK.format(what="program" if is_program else "function")
        room = int(CODE_SHARE * self._tokens)
        if estimate(source) > room and lines and parsed(source) and not is_program:
            marks = dict.fromkeys(lines[:MAX_MARKED], "suspicious")
            source = excerpt_at(Outline(source), marks, lines[0], room)
        self._opening = f"This Python code has a bug.\n\n```python\n{source.rstrip()}\n```"
        self._told: list[str] = []
        self._messages: list[Message] = []

    def reply_to(self, news: str) -> str:
        """Raises a Fault unless the conversation can go on."""
        self._told.append(news)
        lead = "That is still wrong." if self._messages else self._opening
        self._messages.append(user(f"{lead}\n\n{news}\n\n{self._ask}"))
        if sum(estimate(each["content"]) for each in self._messages) > self._tokens:
            # The model's wrong answers are what it can best do without.
            told = dict.fromkeys([*self._told[:2], news])
            self._messages = [user("\n\n".join([self._opening, *told, self._ask]))]
        reply = self._model.answer(self._messages, REPLY_TOKENS)
        self._messages = [*self._messages, assistant(reply)] if reply else []
        return reply


def stages(hint: str, spec: str, attempts: int) -> Iterator[str | None]:
    """What to tell at each attempt. None stands for the failing tests, which always get a turn."""
    told = [
        f"{lead}\n{text}"
        for lead, text in (("A hint:", hint), ("The intended solution:", spec))
        if text
    ]
    yield from told[: attempts - 1]
    yield from [None] * (attempts - len(told[: attempts - 1]))


def failures_text(results: Sequence[Result]) -> str:
    failed = [result for result in results if not result.passed][:MAX_FAILURES_SHOWN]
    return "\n\n".join(
        f"Test {each.name} fails ({each.outcome}):\n{each.detail.strip()}" for each in failed
    )
