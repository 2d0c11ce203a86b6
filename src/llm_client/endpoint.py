"""Where requests go, with which key, and one HTTP exchange that ends on time."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import re
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from .tokens import Message

OPENAI_URL = "https://api.openai.com/v1"
OPENAI_KEY, AZURE_KEY, OWN_KEY = "OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "COVSEARCH_API_KEY"
# The SDK refuses to start without a key, and a local server wants none.
PLACEHOLDER_KEY = "none"
# Anything shorter is a placeholder, and hiding it would garble ordinary words.
SHORTEST_SECRET = 8
LOOPBACK = ("localhost", "127.0.0.1", "::1")
_KEY_LIKE = re.compile(r"\bsk-[\w*-]{16,}")

Request = dict[str, str | float | list[Message] | dict[str, str]]


class Response(NamedTuple):
    status: int  # 0 if nothing came back
    body: Any  # decoded JSON if it is JSON, else text
    retry_after: str = ""
    timed_out: bool = False


class Peer(ABC):
    """Whatever answers for a model: a server, or a command."""

    @property
    @abstractmethod
    def shown(self) -> str: ...

    def redact(self, text: str) -> str:
        for key in (os.environ.get(name, "").strip() for name in (OPENAI_KEY, AZURE_KEY, OWN_KEY)):
            text = text.replace(key, "[key]") if len(key) >= SHORTEST_SECRET else text
        return text

    def redact_error(self, text: str) -> str:
        """Servers also quote a refused key in part."""
        return _KEY_LIKE.sub("[key]", self.redact(text))


@dataclass(frozen=True)
class Endpoint(Peer):
    url: str = field(repr=False)
    key: str = field(repr=False)
    variable: str = OPENAI_KEY  # that the key comes from

    @classmethod
    def choose(cls, base_url: str | None) -> Endpoint:
        """A key goes only to the server that it was set for."""
        usual = os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
        url = base_url or usual
        is_azure = _origin(url)[1].endswith(".azure.com") and os.environ.get(AZURE_KEY)
        is_usual = _origin(url) == _origin(usual)
        variable = AZURE_KEY if is_azure else OPENAI_KEY if is_usual else OWN_KEY
        return cls(url, os.environ.get(variable, "").strip(), variable)

    @property
    def shown(self) -> str:
        """The URL without its user, password or query, any of which may be a credential."""
        return re.sub(r"(?<=//)[^/]*@|[?#].*", "", self.url).rstrip("/")

    @property
    def lacks_key(self) -> bool:
        return not self.key and self.shown == OPENAI_URL

    def post(self, request: Request, seconds: float) -> Response:
        """The SDK's timeout is for each read, so a trickling server needs a clock of our own."""
        import openai  # takes about a second, which a run with no model should not pay

        try:
            local = urlsplit(self.url).hostname in LOOPBACK
            client = openai.OpenAI(
                base_url=self.url,
                api_key=self.key or PLACEHOLDER_KEY,
                max_retries=0,
                timeout=seconds,
                # A proxy from the environment must not see code meant for this machine.
                http_client=openai.DefaultHttpxClient(trust_env=not local),
            )
            if self.variable != OPENAI_KEY:  # the SDK has read these from OpenAI's variables
                client.organization = client.project = None
        except Exception as error:  # a malformed URL or proxy setting, in the SDK's own types
            return Response(0, str(error))
        result: queue.SimpleQueue[Response] = queue.SimpleQueue()
        threading.Thread(target=lambda: result.put(_exchange(client, request)), daemon=True).start()
        try:
            return result.get(timeout=seconds)
        except queue.Empty:
            return Response(0, "", timed_out=True)
        finally:
            # Hanging up ends the abandoned thread, and tells a local server to stop working.
            with contextlib.suppress(Exception):
                client.close()


def is_for_responses(request: Request) -> bool:
    return "input" in request


def _origin(url: str) -> tuple[str, str, int | None]:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        return parts.scheme, parts.hostname or "", parts.port
    return url, "", None


def _exchange(client: Any, request: Request) -> Response:
    import openai

    try:
        route = client.responses if is_for_responses(request) else client.chat.completions
        # Raw, because the SDK's own parsing of an odd 200 differs between its versions.
        http = route.with_raw_response.create(**request).http_response
    except openai.APIStatusError as error:
        http = error.response
    except openai.APITimeoutError:
        return Response(0, "", timed_out=True)
    except Exception as error:  # connection errors, and whatever the HTTP library lets through
        return Response(0, str(error.__cause__ or error))
    try:
        body = json.loads(http.text)
    except (ValueError, RecursionError):
        body = http.text
    return Response(http.status_code, body, http.headers.get("retry-after", ""))
