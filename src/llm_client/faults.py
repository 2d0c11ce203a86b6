"""Why there is no reply, and which reason a server's answer gives."""

from __future__ import annotations

import math
import re
import time
from email.utils import parsedate_to_datetime

from .endpoint import OPENAI_KEY, Response

# These end the model's part in the run.
NO_KEY = "no-key"
BAD_KEY = "bad-key"
UNKNOWN_MODEL = "unknown-model"
OTHER_ENDPOINT = "other-endpoint"
NO_QUOTA = "no-quota"
TOKEN_CAP = "token-cap"
OUT_OF_TIME = "out-of-time"
NO_COMMAND = "no-command"
FINAL = frozenset(
    {NO_KEY, BAD_KEY, UNKNOWN_MODEL, OTHER_ENDPOINT, NO_QUOTA, TOKEN_CAP, OUT_OF_TIME, NO_COMMAND}
)
# The same request may work in a moment.
UNREACHABLE = "unreachable"
RATE_LIMITED = "rate-limited"
SERVER_ERROR = "server-error"
MALFORMED = "malformed"
COMMAND_FAILED = "command-failed"
PASSING = frozenset({UNREACHABLE, RATE_LIMITED, SERVER_ERROR, MALFORMED, COMMAND_FAILED})
# Another request may work.
TIMEOUT = "timeout"
OVERFLOW = "context-overflow"
REJECTED = "rejected"
EMPTY = "empty"
FLAGGED = "flagged"
NO_OUTPUT = "no-output"
INTERNAL = "internal-error"
OF_ONE_PROMPT = frozenset({OVERFLOW, EMPTY, FLAGGED})  # these say nothing against the server
# Requests in a row that fail, retries and all, before the server is given up.
MOST_IN_A_ROW = 3

_EXPLANATIONS = {
    NO_KEY: "{key} is not set. Set it, or name a local server with --base-url",
    BAD_KEY: "the server refused the API key. It gets the one in {key}, and no other: check that",
    UNKNOWN_MODEL: "the server has no such model or path. Check --model, and that --base-url "
    "ends in /v1",
    OTHER_ENDPOINT: "this model answers on neither /chat/completions nor /responses. "
    "Name another with --model, or use --prompts and --replay",
    NO_QUOTA: "the account's quota is spent",
    TOKEN_CAP: "another request could pass --max-llm-tokens",
    OUT_OF_TIME: "the budget ended before the model answered",
    NO_COMMAND: "the program of --model-command could not be started",
    COMMAND_FAILED: "the program of --model-command failed",
    NO_OUTPUT: "the program of --model-command printed no reply on its standard output",
    UNREACHABLE: "cannot connect to the server. Check --base-url, and that it is running",
    RATE_LIMITED: "the server is limiting the rate of requests",
    SERVER_ERROR: "the server reported an error",
    MALFORMED: "the server's answer is not a chat completion. Check --base-url",
    TIMEOUT: "the model did not answer in time. Raise --llm-timeout for a slow one",
    OVERFLOW: "the prompt is too long for the model. Lower --context-tokens",
    REJECTED: "the server rejected the request",
    EMPTY: "the model's reply was empty. If it thinks first, raise --reply-tokens or lower "
    "--reasoning-effort",
    FLAGGED: "the server's moderation refused this prompt",
    INTERNAL: "covsearch could not make the request",
}
_OVERFLOW = re.compile(
    r"context.(length|size|window)|too (long|large|many tokens)|maximum.{0,30}tokens", re.IGNORECASE
)
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|no such) model|model .{0,80}(not found|does not exist)",
    re.IGNORECASE,
)
_OTHER_ENDPOINT = re.compile(
    r"v1/(responses|completions)|responses api|not a chat model"
    r"|operation (does not work with|is unsupported)",  # Azure's words
    re.IGNORECASE,
)
_FLAGGED = re.compile(r"requires moderation|input was flagged|flagged_input|content_filter", re.I)
# More than a whole minute's quota, so waiting would not help.
_TOO_LARGE = re.compile(r"request too large", re.IGNORECASE)
# Some servers report these as a bad request.
_BAD_KEY = re.compile(
    r"api.key.{0,12}(not valid|invalid|expired)|(invalid|incorrect).api.key", re.I
)
_NO_QUOTA = re.compile(
    r"insufficient.(quota|credit|balance)|credit balance|spend(ing)? limit", re.I
)
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")


class Fault(Exception):
    def __init__(self, kind: str, detail: str = "", key: str = OPENAI_KEY) -> None:
        """`key` is the variable that holds this server's."""
        super().__init__(_EXPLANATIONS[kind].format(key=key) + (f" ({detail})" if detail else ""))
        self.kind = kind

    def is_hopeless(self, in_a_row: int) -> bool:
        return self.kind in FINAL or in_a_row >= MOST_IN_A_ROW


def classify(response: Response) -> str:
    status, text = response.status, str(response.body)
    if not status:
        return TIMEOUT if response.timed_out else UNREACHABLE
    if status in (400, 403) and _FLAGGED.search(text):  # first, as it may quote the prompt
        return FLAGGED
    if status == 402 or _NO_QUOTA.search(text):
        return NO_QUOTA
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(text)):
        return BAD_KEY
    if status in (400, 404) and _OTHER_ENDPOINT.search(text):
        return OTHER_ENDPOINT
    if status == 429:
        return OVERFLOW if _TOO_LARGE.search(text) else RATE_LIMITED
    if status == 404 or _UNKNOWN_MODEL.search(text):
        return UNKNOWN_MODEL
    if status == 413 or _OVERFLOW.search(text):
        return OVERFLOW
    if status in (408, 409) or status >= 500:
        return SERVER_ERROR
    return MALFORMED if status < 400 else REJECTED


def describe(response: Response) -> str:
    """The server's own words, from wherever it puts them."""
    said = response.body
    said = said[0] if isinstance(said, list) and said else said
    for key in ("error", "message", "detail"):
        if isinstance(said, dict) and said.get(key):
            said = said[key]
    text = "an HTML page" if str(said).lstrip().startswith("<") else one_line(str(said))
    return f"HTTP {response.status}: {text}".rstrip(": ") if response.status else text


def one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def retry_after(response: Response) -> float:
    """Seconds that the server asked us to wait, in the body or as a header's number or date."""
    if found := _RETRY_DELAY.search(str(response.body)):
        return float(found[1])
    try:
        seconds = float(response.retry_after)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(response.retry_after).timestamp() - time.time()
        except (ValueError, TypeError, OverflowError):
            return 0.0
    return max(0.0, seconds) if math.isfinite(seconds) else 0.0
