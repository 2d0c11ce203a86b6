"""Where requests go, with which key, and one HTTP exchange that ends on time."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import re
import threading
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from .tokens import Message

OPENAI_URL = "https://api.openai.com/v1"
# The SDK refuses to start without a key, and a local server wants none.
PLACEHOLDER_KEY = "none"
# Anything shorter is a placeholder, and hiding it would garble ordinary words.
SHORTEST_SECRET = 8
LOOPBACK = ("localhost", "127.0.0.1", "::1")
_KEY_LIKE = re.compile(r"\bsk-[\w*-]{16,}")

Request = dict[str, str | float | list[Message]]


class Response(NamedTuple):
    status: int  # 0 if nothing came back
    body: Any  # decoded JSON if it is JSON, else text
    retry_after: str = ""
    timed_out: bool = False


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    key: str = field(repr=False)

    @classmethod
    def choose(cls, base_url: str | None) -> Endpoint:
        url = base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
        azure = ".azure.com/" in url and os.environ.get("AZURE_OPENAI_API_KEY")
        return cls(url, (azure or os.environ.get("OPENAI_API_KEY", "")).strip())

    @property
    def shown(self) -> str:
        """The URL without its user, password or query, any of which may be a credential."""
        return re.sub(r"(?<=//)[^/]*@|[?#].*", "", self.url).rstrip("/")

    @property
    def lacks_key(self) -> bool:
        return not self.key and self.shown == OPENAI_URL

    def redact(self, text: str) -> str:
        return text.replace(self.key, "[key]") if len(self.key) >= SHORTEST_SECRET else text

    def redact_error(self, text: str) -> str:
        """Servers also quote a refused key in part."""
        return _KEY_LIKE.sub("[key]", self.redact(text))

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


def _exchange(client: Any, request: Request) -> Response:
    import openai

    try:
        # Raw, because the SDK's own parsing of an odd 200 differs between its versions.
        http = client.chat.completions.with_raw_response.create(**request).http_response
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
