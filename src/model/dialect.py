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
_LIMITS = ("max_tokens", "max_completion_tokens")
_RAN_OUT = re.compile(r"output limit was reached|could not finish the message", re.IGNORECASE)
_MOST_OUTPUT = re.compile(r"(?:at most|less than or equal to|> |to) `?(\d{3,})", re.IGNORECASE)
_WINDOW = re.compile(r"context (?:length|window|size)\D{0,12}(\d+)", re.IGNORECASE)
_PROMPT = re.compile(r"(\d+) (?:in the messages|in your prompt|input tokens)", re.IGNORECASE)


@dataclass
class Dialect:
    # Ollama ignores max_completion_tokens, so that name is used only once this one is refused.
    limit: str | None = "max_tokens"
    takes_temperature: bool = True
    reasoning_tokens: int = 0
    most_tokens: int | None = None  # that the server lets a reply have
    prompt_tokens: int | None = None  # the size to which prompts have had to shrink

    def allowance(self, wanted: int) -> int:
        return min(wanted, self.most_tokens or wanted)

    def adapt(self, request: Request, said: str, needs_limit: bool) -> bool:
        """Whether a refusal has taught it something, so that the request is worth repeating."""
        sent = next((name for name in _LIMITS if name in request), "")
        if _RAN_OUT.search(said):
            return self.leave_room_to_think()
        if sent and (most := _room_in(said, sent)) is not None:
            if not LEAST_ROOM <= most < int(str(request[sent])):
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


def _room_in(said: str, limit: str) -> int | None:
    """The longest reply that a refusal says there is room for."""
    if window := _WINDOW.search(said):
        prompt = _PROMPT.search(said)
        return int(window[1]) - int(prompt[1]) - MARGIN if prompt else 0
    most = _MOST_OUTPUT.findall(said) if limit in said else []
    return min(map(int, most)) if most else None
