"""The two shapes of a request and its reply: /chat/completions and /responses."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..common.records import Json
from .dialect import RESPONSES_LIMIT, Dialect
from .endpoint import Request
from .tokens import Message

# Varied enough that asking again gives something new.
TEMPERATURE = 0.8


class Completion(NamedTuple):
    text: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cut_off: bool = False


def request_for(
    model: str, messages: list[Message], limit: int, effort: str | None, dialect: Dialect
) -> Request:
    request: Request = {"model": model}
    if dialect.takes_temperature:
        request["temperature"] = TEMPERATURE
    if dialect.needs_responses:
        # Unlike a chat completion, a response is kept by the server unless we say otherwise.
        request |= {"input": messages, "store": False}
        if dialect.limit:
            request[RESPONSES_LIMIT] = limit
        if effort:
            request["reasoning"] = {"effort": effort}
    else:
        request["messages"] = messages
        if dialect.limit:
            request[dialect.limit] = limit
        if effort:
            request["reasoning_effort"] = effort
    return request


def completion_in(body: Any) -> Completion | None:
    """None if the body is no reply. A count that the server does not give is 0."""
    try:
        reply = _from_chat(body) if "choices" in body else _from_responses(body)
    except (TypeError, LookupError, AttributeError):
        return None
    return reply if reply and isinstance(reply.text, str) else None


def _from_chat(body: Any) -> Completion:
    choice = body["choices"][0]
    content = choice["message"].get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    counts = _counts(body.get("usage"), "prompt_tokens", "completion_tokens")
    return Completion(content, *counts, choice.get("finish_reason") == "length")


def _from_responses(body: Any) -> Completion | None:
    if body.get("error") or body.get("status") not in (None, "completed", "incomplete"):
        return None
    # The other items are its thinking.
    said = [item["content"] for item in body["output"] if item.get("type") == "message"]
    text = "\n\n".join("".join(part.get("text", "") for part in parts) for parts in said)
    counts = _counts(body.get("usage"), "input_tokens", "output_tokens")
    reason = (body.get("incomplete_details") or {}).get("reason")
    return Completion(text, *counts, reason == RESPONSES_LIMIT)


def _counts(usage: Json, prompt: str, reply: str) -> tuple[int, int]:
    asked, answered, total = (_count(usage, name) for name in (prompt, reply, "total_tokens"))
    # Some servers count thinking only in the total.
    return asked, max(answered, total - asked) if asked else answered


def _count(usage: Json, name: str) -> int:
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int) and count > 0 else 0
