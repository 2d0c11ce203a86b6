"""The requests behind one reply. This runs in a request thread, and may block."""

from __future__ import annotations

import re
from pathlib import Path

from ..model import faults
from ..model.client import Client, Reply, without_thinking
from ..model.faults import Fault
from ..model.options import MIN_CONTEXT_TOKENS, PLAN, TESTS, ModelOptions
from ..model.tokens import CHARACTERS_PER_TOKEN, Message, estimate
from . import prompts
from .examples import similar_test
from .prompts import Prompts, Question, assistant, user
from .reply import Attempt

# A plan with fewer steps has rarely thought about the set-up.
FEWEST_PLAN_STEPS = 3
# The share of a follow-up prompt that the model's earlier words may take.
QUOTED_SHARE = 0.3
_STEP = re.compile(r"^\W*(?:step\s*)?\d+[.):]|^\s*[-*] ", re.MULTILINE | re.IGNORECASE)


class Asker:
    def __init__(
        self, options: ModelOptions, client: Client, wording: Prompts, module: str, project: Path
    ) -> None:
        self._model = options.model or ""
        self._plan_model = options.plan_model or self._model
        self._client = client
        self._prompts = wording
        self._module = module
        self._project = project
        self._tokens = options.context_tokens
        self._examples: dict[str, str] = {}

    def ask(self, question: Question, earlier: str = "", feedback: str = "") -> Attempt:
        """A first reply, or with `feedback` on the `earlier` one, a better one."""
        tokens = self._tokens
        while True:
            spent: list[Reply] = []
            try:
                messages = self._messages(question, tokens, earlier, feedback, spent)
                allowed = min(prompts.REPLY_TOKENS[question.style], tokens)
                spent.append(self._client.ask(self._model, messages, allowed))
            except Fault as fault:
                too_big = fault.kind in (faults.OVERFLOW, faults.TOKEN_CAP)
                if not too_big or tokens <= MIN_CONTEXT_TOKENS:
                    raise
                # From the prompt's real size, which may be far below the allowance.
                size = estimate(self._prompts.opening(question, tokens) + earlier + feedback)
                tokens = max(MIN_CONTEXT_TOKENS, min(tokens, size) // 2)
                self._tokens = min(self._tokens, tokens)
                continue
            return Attempt(
                question.aim.callable,
                spent[-1].text,
                self._model,
                question.style,
                messages=messages,
                prompt_tokens=sum(reply.prompt_tokens for reply in spent),
                completion_tokens=sum(reply.completion_tokens for reply in spent),
            )

    def _messages(
        self, question: Question, tokens: int, earlier: str, feedback: str, spent: list[Reply]
    ) -> list[Message]:
        if feedback:
            # The plan has had its effect on the earlier reply, and is not paid for again.
            question = question._replace(style=TESTS) if question.style == PLAN else question
            tail = [assistant(_quoted(earlier, tokens * QUOTED_SHARE)), user(feedback)]
            room = tokens - sum(estimate(message["content"]) for message in tail)
            return [user(self._opening(question, room)), *tail]
        if question.style != PLAN:
            return [user(self._opening(question, tokens))]
        messages = [user(self._opening(question, int(tokens * (1 - QUOTED_SHARE))))]

        def prose() -> str:
            spent.append(self._client.ask(self._plan_model, messages, prompts.PROSE_TOKENS))
            return _quoted(spent[-1].text, tokens * QUOTED_SHARE / 3)

        messages += [assistant(prose()), user(prompts.MAKE_PLAN)]
        plan = prose()
        if len(_STEP.findall(spent[-1].text)) < FEWEST_PLAN_STEPS:
            messages += [assistant(plan), user(prompts.MORE_PLAN)]
            plan = prose()
        return [*messages, assistant(plan), user(self._prompts.request(question))]

    def _opening(self, question: Question, tokens: int) -> str:
        name = question.aim.callable
        if question.style in (TESTS, PLAN) and name not in self._examples:
            self._examples[name] = similar_test(self._project, self._module, name)
        return self._prompts.opening(question, tokens, self._examples.get(name, ""))


def _quoted(reply: str, tokens: float) -> str:
    return without_thinking(reply)[: int(tokens * CHARACTERS_PER_TOKEN)]
