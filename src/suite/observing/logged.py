"""Checks of what the project logged."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...testcase import nodes
from .scene import MINOR, Scene, operation
from .texts import steady_start


def observe(scene: Scene) -> None:
    caplog, has_file = nodes.var("caplog"), scene.catalogue.project.has_file
    lowest = logging.DEBUG if nodes.Node(nodes.VERBOSE) in scene.case.parts else logging.INFO
    for record in scene.heard.records:
        is_own = record.name == "root" or scene.catalogue.project.has_module(record.name)
        if record.levelno < lowest or not (is_own or has_file(record.pathname)):
            continue
        message, within = record.getMessage(), None
        if message and (spelled := scene.spelled(message)):
            within = scene.note(operation(spelled, "in", nodes.attr(caplog, "messages")), MINOR)
        if start := steady_start(scene, message):
            scene.note(operation(start, "in", nodes.attr(caplog, "text")), MINOR, within)


@contextmanager
def listening(records: list[logging.LogRecord]) -> Iterator[None]:
    """Collects what `caplog` would at the level INFO, and changes no logger's settings."""
    pass_on = logging.Logger.callHandlers
    inform: Callable[..., None] = logging.Logger.info

    def call_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
        if all(each.propagate for each in _below_root(logger)):
            records.append(record)
        if logger.hasHandlers():  # under pytest, no record falls through to stderr
            pass_on(logger, record)

    def info(logger: logging.Logger, msg: object, *args: object, **options: object) -> None:
        if logger.isEnabledFor(logging.INFO):
            inform(logger, msg, *args, **{"stacklevel": 2, **options})
        elif all(log.propagate and not (log.level or log.disabled) for log in _below_root(logger)):
            path = sys._getframe(1).f_code.co_filename
            fields = {"name": logger.name, "levelno": logging.INFO, "pathname": path}
            records.append(logging.makeLogRecord({**fields, "msg": msg, "args": args}))

    _replace(callHandlers=call_handlers, info=info)
    try:
        yield
    finally:
        _replace(callHandlers=pass_on, info=inform)


def _replace(**methods: object) -> None:
    for name, method in methods.items():
        setattr(logging.Logger, name, method)


def _below_root(logger: logging.Logger) -> Iterator[logging.Logger]:
    while logger.parent:
        yield logger
        logger = logger.parent
