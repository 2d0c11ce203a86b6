"""What one model has turned out to accept. Its name does not tell: Azure's are aliases."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .endpoint import Request

# Added once a model is seen to think before it answers, which counts against the same limit.
# This is what OpenAI advises.
REASONING_TOKENS = 25_000
LEAST_ROOM = 200  # for a reply; with less left of the window, the prompt is what must shrink
MARGIN = 16  # tokens, for what a server adds to a prompt
# A prompt is taken to be this much longer than a count that is only a lower bound.
BEYOND_BOUND = 1.25
RESPONSES_LIMIT = "max_output_tokens"
_LIMITS = ("max_tokens", "max_completion_tokens", RESPONSES_LIMIT)
_RAN_OUT = re.compile(r"output limit was reached|could not finish the message", re.IGNORECASE)
_MOST_OUTPUT = re.compile(r"(?:at most|less than or equal to|<=|> |to) `?(\d{3,})", re.IGNORECASE)
_WINDOW = re.compile(
    r"(?:context (?:length|window|size)\D{0,12}|max_model_len\D{0,20})(\d+)", re.IGNORECASE
)
_PROMPT = re.compile(
    r"(\d+) (?:in the messages|in your prompt|input tokens|of text input)", re.IGNORECASE
)
_QUOTA = re.compile(r"too large.*?limit:? (\d+), requested:? (\d+)", re.IGNORECASE)
_TOKEN_RATE = re.compile(r"token rate limit", re.IGNORECASE)


@dataclass
class Dialect:
    # Ollama ignores max_completion_tokens, so that name is used only once this one is refused.
    limit: str | None = "max_tokens"
    takes_temperature: bool = True
    needs_responses: bool = False  # it was refused on /chat/completions
    reasoning_tokens: int = 0
    most_tokens: int | None = None  # that the server lets a reply have
    window: int | None = None  # for a prompt, by our estimate of it, and its reply together
    prompt_tokens: int | None = None  # the size to which prompts have had to shrink

    def allowance(self, wanted: int, prompt: int) -> int:
        left = max(LEAST_ROOM, self.window - prompt) if self.window else wanted
        return min(wanted, left, self.most_tokens or wanted)

    def adapt(self, request: Request, prompt: int, said: str, needs_limit: bool) -> bool:
        """Whether a refusal has taught it something, so that the request is worth repeating.

        `prompt` is our estimate of the prompt's tokens.
        """
        sent, limit = _limit_of(request)
        if _RAN_OUT.search(said):
            return self.leave_room_to_think()
        if sent and (room := _room_beside(prompt, limit, said)) is not None:
            if not LEAST_ROOM <= room < limit:
                return False
            self.window = prompt + room
        elif sent and sent in said and (stated := _MOST_OUTPUT.findall(said)):
            if not LEAST_ROOM <= (most := min(map(int, stated))) < limit:
                return False
            self.most_tokens = most
        elif "temperature" in request and "temperature" in said:
            self.takes_temperature = False
        elif sent == "max_tokens" and sent in said:
            self.limit = "max_completion_tokens"
        elif sent and sent in said and not needs_limit:
            self.limit = None
        else:
            return False
        return True

    def leave_room_to_think(self) -> bool:
        """False if it had that room already."""
        had, self.reasoning_tokens = self.reasoning_tokens, REASONING_TOKENS
        return not had

    def move_to_responses(self) -> None:
        self.needs_responses = True
        # Such models think, and finding that out would cost a slow and dear request.
        self.leave_room_to_think()

    def ease_rate(self, request: Request, said: str) -> None:
        """Azure counts the limit against a minute's tokens, and does not say how many it allows."""
        _, limit = _limit_of(request)
        if limit > REASONING_TOKENS and _TOKEN_RATE.search(said):
            self.most_tokens = REASONING_TOKENS // 2


def _limit_of(request: Request) -> tuple[str, int]:
    return next(((name, int(str(request[name]))) for name in _LIMITS if name in request), ("", 0))


def _room_beside(prompt: int, limit: int, said: str) -> int | None:
    """The longest reply that fits, if the refusal is about the prompt and the reply together."""
    if quota := _QUOTA.search(said):
        return limit - (int(quota[2]) - int(quota[1])) - MARGIN
    if not (found := _WINDOW.search(said)):
        return None
    window = int(found[1])
    if not (stated := _PROMPT.search(said)):
        return window - prompt - MARGIN if limit >= window else 0
    counted = int(stated[1])
    # vLLM stops counting at one token too many, and not every release says "at least".
    if "at least" in said or counted + limit <= window + 1:
        counted = max(prompt, int(counted * BEYOND_BOUND))
    return window - counted - MARGIN
