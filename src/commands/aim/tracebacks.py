"""Finds tracebacks in text as people paste it: from logs, terminals, pytest and Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from ...testcase.read.recovery import ends_unclosed
from .boxes import unboxed

MAX_STATEMENT_LINES = 16  # Python shortens a longer one, marks and all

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
    found = list(_read(list(unboxed(text.split("\n")))))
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
    resume = 0
    for number, raw in enumerate([*lines, ""]):
        if number < resume:
            continue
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
            near = lines[number - 1 : number + MAX_STATEMENT_LINES]
            resume = number + _statement_length([prefix.sub("", each, count=1) for each in near])


def _statement_length(lines: list[str]) -> int:
    """In lines, given its frame's line and what follows. From 3.13, Python shows them all."""
    place, *following = lines
    shown = list(takewhile(lambda line: not any(p.search(line) for p in _FRAMES), following))
    indented = list(takewhile(lambda line: _depth(line) > _depth(place) or not line.strip(), shown))
    if indented:
        return len(indented)
    # The indentation was lost, so the statement goes as far as its brackets, if they close at all.
    shown = list(takewhile(lambda line: not _TELLING.match(line.strip()), shown))
    for length in range(1, len(shown) + 1):
        statement = "\n ".join(line.strip() for line in shown[:length])
        if not (ends_unclosed(statement) or statement.endswith("\\")):
            return length
    return 1


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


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
