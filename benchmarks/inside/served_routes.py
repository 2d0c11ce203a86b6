"""A pytest plug-in that writes routes.json: the views that answered a request with success.

Success is a status under 400 that is no redirect to a login. A view is named as `module:name`.
"""

import importlib
import inspect
import json
from contextlib import suppress
from pathlib import Path

RECORD = Path("routes.json").absolute()
served: set[str] = set()


def note(view: object, status: int, location: str) -> None:
    view = inspect.unwrap(getattr(view, "view_class", view))
    if status < 400 and "next=" not in location:
        served.add(f"{view.__module__}:{view.__qualname__}")


def watch_flask() -> None:
    flask = importlib.import_module("flask")
    process = flask.Flask.process_response

    def processing(app, response):
        if view := app.view_functions.get(flask.request.endpoint):
            note(view, response.status_code, response.headers.get("Location", ""))
        return process(app, response)

    flask.Flask.process_response = processing


def watch_django() -> None:
    handler = importlib.import_module("django.core.handlers.base").BaseHandler
    respond = handler.get_response

    def responding(self, request):
        response = respond(self, request)
        if request.resolver_match:
            note(request.resolver_match.func, response.status_code, response.get("Location", ""))
        return response

    handler.get_response = responding


def watch_fastapi() -> None:
    application = importlib.import_module("fastapi").FastAPI
    call = application.__call__

    async def calling(self, scope, receive, send):
        async def sending(message):
            if message["type"] == "http.response.start" and "endpoint" in scope:
                location = dict(message["headers"]).get(b"location", b"").decode()
                note(scope["endpoint"], message["status"], location)
            await send(message)

        await call(self, scope, receive, sending)

    application.__call__ = calling


def pytest_sessionstart() -> None:
    for watch in (watch_flask, watch_django, watch_fastapi):
        with suppress(ModuleNotFoundError):
            watch()


def pytest_sessionfinish() -> None:
    RECORD.write_text(json.dumps(sorted(served)))
