"""Made-up settings of the same shape as the real ones, which never leave the supervisor."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from dotenv.parser import parse_stream

from ..subject.locate import source_files
from ..subject.shadow import SHADOW, VARIABLES
from .secrets import env_files

SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH", re.IGNORECASE)
MAX_SOURCES_SEARCHED = 500  # settings are declared near the top of a project
STRONG_SECRET = 32  # characters; the least that libraries accept for a signing key
# Code takes these for granted, and makes its own folder inside them.
_HOME_FOLDERS = (".cache", ".config", ".local/share", ".local/state")
# The first that matches the whole value applies. Each has two spellings.
_SHAPES = (
    (r"(?i)true|false|yes|no|on|off", ("false",) * 2),
    (r"[01]", ("0",) * 2),
    (r"-?\d+", ("10", "12")),
    (r"-?\d*\.\d+", ("0.5", "0.25")),
    (r"DEBUG|INFO|WARN(ING)?|ERROR|CRITICAL", ("INFO",) * 2),
    (r"debug|info|warn(ing)?|error|critical", ("info",) * 2),
    (r"UTC|(Africa|America|Asia|Australia|Europe|Pacific)/\w+", ("UTC",) * 2),
    (r"\{.*\}", ("{}",) * 2),
    (r"\[.*\]", ("[]",) * 2),
    (r"(sqlite[\w+]*)://.*", (r"\1:///fake.db", r"\1:///other.db")),
    (r"(https?|wss?)://.*", (r"\1://example.com", r"\1://example.org")),
    (
        r"([a-z][\w+]{1,24})://.*",
        (r"\1://user:fake@example.com/0", r"\1://user:fake@example.org/0"),
    ),
    (r"[^@\s]+@[^@\s]+\.\w+", ("user@example.com", "user@example.org")),
    (r"\d+(\.\d+){3}", ("192.0.2.1", "192.0.2.2")),
    (r"localhost|[\w.-]+\.(com|org|net|io|dev|local|internal)", ("example.com", "example.org")),
    (r"\w{8}(-\w{4}){3}-\w{12}", tuple(f"00000000-0000-4000-8000-{n:012}" for n in (1, 2))),
    (r"[\w+/-]{43}=", ("A" * 43 + "=", "B" * 42 + "A=")),
)


def prepare_stand_ins(scratch: str, project: str, variant: int) -> None:
    """Leave in scratch what an import reads in place of `.env` files and the environment.

    Variants differ, so verification drops a test that a setting can still reach.
    """
    shadow = Path(scratch, SHADOW)
    shadow.mkdir()
    declared: dict[str, str] = {}
    for file, real in _settings_files(os.path.realpath(project)).items():
        made = {name: _for_file(name, value, project, variant) for name, value in real.items()}
        copy = Path(f"{shadow}{file}")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text("".join(f"{name}={value}\n" for name, value in made.items()), "utf-8")
        if os.path.basename(file) == ".env":
            declared = made | declared
        for name, value in real.items():
            if value and os.path.isdir(os.path.join(project, os.path.expanduser(value))):
                Path(f"{shadow}{os.path.realpath(project)}", made[name]).mkdir(
                    exist_ok=True, parents=True
                )
    exported = {name: stand_in(name, value, variant) for name, value in os.environ.items()}
    Path(scratch, VARIABLES).write_text(json.dumps({"declared": declared, "exported": exported}))
    for folder in _HOME_FOLDERS:
        Path(scratch, "home", folder).mkdir(parents=True, exist_ok=True)


def stand_in(name: str, value: str, variant: int = 0) -> str:
    if not value or re.fullmatch(r"\$\{\w+\}", value):
        return value
    if name.upper().endswith("PORT") and value.isdigit():
        return str(8000 + variant)
    for pattern, spellings in _SHAPES:
        if found := re.fullmatch(pattern, value, re.DOTALL):
            return found.expand(spellings[variant])
    if "," in value and not SECRET_NAME.search(name):
        return stand_in(name, value.partition(",")[0].strip(), variant)
    if re.fullmatch(r"([0-9a-f]{16}){2,}", value):
        return str(variant) * len(value)
    made = re.sub(r"[\W_]+", "-", f"{('fake', 'other')[variant]}-{name.lower()}")
    is_long = len(value) >= STRONG_SECRET and SECRET_NAME.search(name)
    return made.ljust(STRONG_SECRET, "x") if is_long else made


def _for_file(name: str, value: str, project: str, variant: int) -> str:
    """A word that the source itself spells out is a choice, and no other would be accepted."""
    is_word = re.fullmatch(r"[A-Za-z][\w.-]{0,30}", value) and not SECRET_NAME.search(name)
    is_plain = stand_in(name, value).startswith("fake-")
    if is_word and is_plain and value in _quoted_words(project):
        return value
    return stand_in(name, value, variant)


@cache
def _quoted_words(project: str) -> frozenset[str]:
    words: set[bytes] = set()
    for path, _ in islice(source_files(project), MAX_SOURCES_SEARCHED):
        with suppress(OSError):
            words.update(re.findall(rb"""(?<=["'])[\w.-]+(?=["'])""", Path(path).read_bytes()))
    return frozenset(map(bytes.decode, words))


def _settings_files(project: str) -> dict[str, dict[str, str]]:
    found = {}
    for file in env_files(project):
        with suppress(OSError), open(file, encoding="utf-8-sig", errors="replace") as stream:
            found[file] = {line.key: line.value or "" for line in parse_stream(stream) if line.key}
    return found
