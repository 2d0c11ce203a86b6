"""Finds tracebacks in text as people paste it: from logs, terminals, pytest and Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_FRAMES = (
    re.compile(r'File "(?P<path>[^"\n]+)", line (?P<line>\d+)(?:, in (?P<name>\S+))?'),
    re.compile(r"File (?P<path>\S+\.py):(?P<line>\d+),? in (?:\w+\.)*(?P<name>[\w<>]+)"),  # IPython
    re.compile(
        r"(?P<path>(?:[A-Za-z]:)?[^\s:]+\.py):(?P<line>\d+):(?: in (?P<name>\S+)| \w*)?\s*$"
    ),
)
_NAME = r"(?P<exception>(?:[A-Za-z_][\w<>]*\.)*(?:[A-Z]\w*|\w*error|timeout))"
_EXCEPTION = re.compile(rf"{_NAME}(?::\s?(?P<message>.*))?")
_TELLING = re.compile(rf"\b{_NAME}(?<=[a-z]or|ion|xit)(?::\s?(?P<message>.*))?$")
_PYTEST_ERROR = re.compile(r"(?:^|\s)E {3,}(?P<text>\S.*)")
_MARKED_CODE = re.compile(r"(?:^|\s)(?:> {3,}|-+> *\d+ )(?P<code>.*)")
_LEVEL = re.compile("DEBUG|INFO|WARNING|WARN|ERROR|CRITICAL")


class Frame(NamedTuple):
    path: str  # with forward slashes
    line: int
    function: str  # may be empty, and so may the code
    code: str


class Traceback(NamedTuple):
    frames: list[Frame]  # the outermost first
    exception: str  # without its module
    message: str


def tracebacks_in(text: str) -> list[Traceback]:
    """In the order of the text, so a chain ends with the exception that was seen."""
    text = _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
    found = list(_read(text.split("\n")))
    if not found and "\\n" in text:  # one line of a JSON log
        plain = re.sub(r'\\(["n\\])', lambda m: "\n" if m[1] == "n" else m[1], text)
        ending = re.compile(r'"\s*[,}].*')
        found = [t._replace(message=ending.sub("", t.message)) for t in _read(plain.split("\n"))]
    return found


def _read(lines: list[str]) -> Iterator[Traceback]:
    frames: list[Frame] = []
    prefix = re.compile("")
    marked = ""  # pytest shows a frame's code before its place, and its error before the last
    error: re.Match[str] | None = None
    for raw in [*lines, ""]:
        located = next(filter(None, (pattern.search(raw) for pattern in _FRAMES)), None)
        line = prefix.sub("", raw, count=1).strip()
        if located:
            prefix = _like(raw[: located.start()])
            path = re.sub(r"\\+", "/", located["path"])
            frames.append(Frame(path, int(located["line"]), located["name"] or "", marked))
            marked = ""
            if error:
                yield _traceback(frames, error)
                frames, error = [], None
        elif shown := _PYTEST_ERROR.search(raw):
            said = _EXCEPTION.fullmatch(shown["text"])
            said = said or _EXCEPTION.fullmatch(
                "AssertionError" * shown["text"].startswith("assert")
            )
            if marked:
                error = error or said
            elif frames and said:
                yield _traceback(frames, said)
                frames = []
        elif ((code := _MARKED_CODE.search(raw)) and not raw.startswith(("> ", ">>"))) or (
            (code := _MARKED_CODE.match(raw)) and not prefix.pattern.startswith("^\\s*>")
        ):
            if frames and "->" in code[0][: code.start("code") - code.start()]:
                frames[-1] = frames[-1]._replace(code=code["code"].strip())
            else:
                marked = code["code"].strip()
        elif frames and (said := _exception(raw, line, has_code=bool(frames[-1].code))):
            yield _traceback(frames, said)
            frames, prefix = [], re.compile("")
        elif frames and not frames[-1].code and frames[-1].function and line.strip("^~ "):
            frames[-1] = frames[-1]._replace(code=line)


def _exception(raw: str, line: str, has_code: bool) -> re.Match[str] | None:
    """Indentation does not survive pasting, so it cannot be what tells this line from code."""
    said = _EXCEPTION.fullmatch(line.strip("`"))
    if said and (has_code or _TELLING.fullmatch(said[0]) or said["message"]):
        return said
    return _TELLING.search(raw) if has_code and not re.search(r"\b(raise|except)\b", raw) else None


def _like(prefix: str) -> re.Pattern[str]:
    """Matches what a logger or a quotation puts before each line, whose numbers vary."""
    pattern = re.sub(r"\d+", r"\\d+", re.escape(prefix.strip()))
    return re.compile(r"^\s*" + _LEVEL.sub("[A-Z]+", pattern) if prefix.strip() else "")


def _traceback(frames: list[Frame], said: re.Match[str]) -> Traceback:
    return Traceback(frames, said["exception"].rpartition(".")[2], (said["message"] or "").strip())
