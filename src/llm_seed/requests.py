"""The requests behind one reply. This runs in a request thread, and may block."""

from __future__ import annotations

import re
from pathlib import Path

from ..llm_client import faults
from ..llm_client.asking import Model
from ..llm_client.client import Completion, without_thinking
from ..llm_client.faults import Fault
from ..llm_client.options import MIN_CONTEXT_TOKENS
from ..llm_client.styles import PLAIN, STYLES
from ..llm_client.tokens import CHARACTERS_PER_TOKEN, Message, assistant, estimate, user
from . import prompts
from .examples import similar_test
from .prompts import Prompts, Question
from .reply import Reply

PROSE_TOKENS = 300  # for an explanation, or a plan
# A plan with fewer steps has rarely thought about the set-up.
FEWEST_PLAN_STEPS = 3
# The share of a follow-up prompt that the model's earlier words may take.
QUOTED_SHARE = 0.3
_STEP = re.compile(r"^\W*(?:step\s*)?\d+[.):]|^\s*[-*] ", re.MULTILINE | re.IGNORECASE)


class Asker:
    def __init__(self, model: Model, wording: Prompts, module: str, project: Path) -> None:
        self._model = model
        self._name = model.options.model or ""
        self._prompts = wording
        self._module = module
        self._project = project
        self._dialect = model.dialect(self._name)
        self._examples: dict[str, str] = {}

    def ask(self, question: Question, failed: Reply | None) -> Reply:
        """A first reply, or with feedback on one that `failed`, a better one."""
        earlier = feedback = ""
        if failed:
            earlier = failed.text
            feedback = self._prompts.feedback(question, failed.problem, failed.outcomes)
        tokens = self._room(self._model.options.context_tokens)
        while True:
            spent: list[Completion] = []
            try:
                messages = self._messages(question, tokens, earlier, feedback, spent)
                allowed = min(STYLES[question.style].reply_tokens, tokens)
                spent.append(self._model.ask(self._name, messages, allowed))
            except Fault as fault:
                too_big = fault.kind in (faults.OVERFLOW, faults.TOKEN_CAP)
                if not too_big or tokens <= MIN_CONTEXT_TOKENS:
                    raise
                # From the prompt's real size, which may be far below the allowance.
                size = estimate(self._prompts.opening(question, tokens) + earlier + feedback)
                tokens = self._shrink(min(tokens, size))
                continue
            return Reply(
                question.aim.callable,
                spent[-1].text,
                self._name,
                question.style,
                messages=messages,
                prompt_tokens=sum(each.prompt_tokens for each in spent),
                completion_tokens=sum(each.completion_tokens for each in spent),
            )

    def _room(self, tokens: int) -> int:
        return min(tokens, self._dialect.prompt_tokens or tokens)

    def _shrink(self, size: int) -> int:
        """For the rest of the run."""
        self._dialect.prompt_tokens = self._room(max(MIN_CONTEXT_TOKENS, size // 2))
        return self._dialect.prompt_tokens

    def _messages(
        self, question: Question, tokens: int, earlier: str, feedback: str, spent: list[Completion]
    ) -> list[Message]:
        plans = STYLES[question.style].plans
        if feedback:
            # The plan has had its effect on the earlier reply, and is not paid for again.
            question = question._replace(style=PLAIN) if plans else question
            tail = [assistant(_quoted(earlier, tokens * QUOTED_SHARE)), user(feedback)]
            room = tokens - sum(estimate(message["content"]) for message in tail)
            return [user(self._opening(question, room)), *tail]
        if not plans:
            return [user(self._opening(question, tokens))]
        messages = [user(self._opening(question, int(tokens * (1 - QUOTED_SHARE))))]

        def prose() -> str:
            planner = self._model.options.plan_model or self._name
            spent.append(self._model.ask(planner, messages, PROSE_TOKENS))
            return _quoted(spent[-1].text, tokens * QUOTED_SHARE / 3)

        messages += [assistant(prose()), user(prompts.MAKE_PLAN)]
        plan = prose()
        if len(_STEP.findall(spent[-1].text)) < FEWEST_PLAN_STEPS:
            messages += [assistant(plan), user(prompts.MORE_PLAN)]
            plan = prose()
        return [*messages, assistant(plan), user(self._prompts.request(question))]

    def _opening(self, question: Question, tokens: int) -> str:
        name = question.aim.callable
        if not STYLES[question.style].wants_arguments and name not in self._examples:
            self._examples[name] = similar_test(self._project, self._module, name)
        return self._prompts.opening(question, tokens, self._examples.get(name, ""))


def _quoted(reply: str, tokens: float) -> str:
    return without_thinking(reply)[: int(tokens * CHARACTERS_PER_TOKEN)]
