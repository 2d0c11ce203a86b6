"""--model-command: a program that reads a prompt and prints the reply, in place of a server."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from ..common.errors import ModelSetupError
from . import faults
from .endpoint import SHORTEST_SECRET, Peer
from .faults import Fault
from .processes import MOST_OUTPUT, Ended, Processes
from .tokens import Message

LONGEST_TAIL = 300  # characters of a failed program's last words
_SHELL_OPERATORS = frozenset({"|", "||", "&&", ";", "<", ">", ">>", "2>&1", "2>/dev/null"})
_NO_SHELL = "It runs with no shell: for pipes or variables, give \"sh -c '...'\"."
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW", re.IGNORECASE)
# Narrower than for a server, since a program's log says "too long" of many things.
_OVERFLOW = re.compile(
    r"(prompt|input) is too long|context.length.exceeded|maximum context length"
    r"|exceeds? .{0,30}context (window|length|size)",
    re.IGNORECASE,
)


class CommandLine(NamedTuple):
    words: tuple[str, ...]
    folder: Path

    @classmethod
    def parse(cls, text: str, folder: Path) -> CommandLine:
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise ModelSetupError(f"Cannot read --model-command: {str(error).lower()}.") from None
        if not words:
            raise ModelSetupError(
                "--model-command is empty. Give a program, or leave the option out."
            )
        if operator := next((word for word in words if word in _SHELL_OPERATORS), None):
            raise ModelSetupError(f"--model-command holds {operator}. {_NO_SHELL}")
        return cls((os.path.expanduser(words[0]), *words[1:]), folder)

    @property
    def name(self) -> str:
        """Stands for a model's name, in the cache's key too. The arguments may hold a key."""
        digest = hashlib.sha256(ascii(self.words).encode()).hexdigest()[:8]
        return f"{os.path.basename(self.words[0])}#{digest}"

    def check(self) -> None:
        program = self.words[0]
        if re.match(r"\w+=", program):
            raise ModelSetupError(f"--model-command starts by setting a variable. {_NO_SHELL}")
        path = str(self.folder / program) if os.sep in program else program
        if not shutil.which(path):
            problem = "is not an executable file" if os.sep in program else "is not on PATH"
            raise ModelSetupError(f"--model-command names {program}, which {problem}.")


class Command(Peer):
    def __init__(self, line: CommandLine) -> None:
        self._line = line
        self._processes = Processes()

    @property
    def shown(self) -> str:
        return "command"

    def close(self) -> None:
        self._processes.close()

    def redact_error(self, text: str) -> str:
        """The program has the user's whole environment, and keys that we know nothing of."""
        for name, value in os.environ.items():
            if _SECRET_NAME.search(name) and len(value) >= SHORTEST_SECRET:
                text = text.replace(value, "[key]")
        return super().redact_error(text)

    def reply(self, messages: list[Message], seconds: float) -> str:
        """What it printed, which is not blank, or a Fault."""
        words, folder = self._line
        folder = folder if folder.is_dir() else Path.cwd()  # on another machine of a cluster
        try:
            ended = self._processes.run(words, folder, as_text(messages).encode(), seconds)
        except OSError as error:
            raise Fault(faults.NO_COMMAND, f"{words[0]}: {error.strerror}") from None
        if ended.status == 0 and (text := _plain(ended.output)).strip():
            return text
        raise self._fault(ended)

    def _fault(self, ended: Ended) -> Fault:
        if len(ended.output) > MOST_OUTPUT:
            return Fault(faults.COMMAND_FAILED, f"it printed more than {MOST_OUTPUT:,} bytes")
        # Some assistants print their errors where the reply would be.
        tail = self._tail(ended.errors) or self._tail(ended.output)
        if ended.status is None:
            return Fault(faults.TIMEOUT, tail and f"it last said: {tail}")
        if ended.status == 0:
            return Fault(faults.NO_OUTPUT, tail)
        how = f"exit status {ended.status}" if ended.status > 0 else f"signal {-ended.status}"
        kind = faults.OVERFLOW if _OVERFLOW.search(tail) else faults.COMMAND_FAILED
        return Fault(kind, f"{how}: {tail}" if tail else how)

    def _tail(self, printed: bytes) -> str:
        text = faults.one_line(self.redact_error(_plain(printed)))
        return text if len(text) <= LONGEST_TAIL else f"...{text[-LONGEST_TAIL:]}"


def as_text(messages: list[Message]) -> str:
    """A lone prompt as it is. A program remembers nothing, so a later turn gets all before it."""
    if len(messages) == 1:
        return f"{messages[0]['content']}\n"
    turns = (f"=== {each['role']} ===\n{each['content']}\n" for each in messages)
    opening = "This is a conversation so far. Write only the assistant's next reply.\n"
    return "\n".join([opening, *turns])


def _plain(printed: bytes) -> str:
    return _TERMINAL_CODE.sub("", printed.decode(errors="replace"))
