"""Single values: which are credentials, and a made-up one of the same shape for any."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...testcase.literals import snake_case

SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH", re.IGNORECASE)
STRONG_SECRET = 32  # characters; the least that libraries accept for a signing key
SHORTEST_PASSWORD = 4

# Whatever such a name holds is a credential, even a plain word.
_PASSWORD_NAME = re.compile(
    r"(^|_)(password|passwd|passphrase|pwd|secret|credentials?|salt"
    r"|(secret|api|access|private|signing|encryption|auth|license)_?key|(api|auth|access|bot)_token)$"
)
# These also name a lexer's tokens and a cache's keys, so the value must look random.
_KEY_NAME = re.compile(r"(^|_)(key|token|pass|auth|authorization|apikey|sid|dsn)$")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{8,}|[A-Za-z]{24,}")
_NOT_A_CREDENTIAL = re.compile(r"\s|\{\w*\}|%[s(]|\\[dws]|^[<$/^]|^\w+://|^[A-Z_]+$")
_SELF_EVIDENT = re.compile(
    r"(?<=://)[^/@\s:]*:(?P<password>[^/@\s{}%$<]{4,})@"
    r"|\b(?P<issued>(?:[sr]k_live_|sk-|gh[pos]_|glpat-|xox[abp]-|AKIA|AIza)[\w-]*\d[\w-]{8,})"
    r"|hooks\.slack\.com/services/(?P<hook>[\w/]+)"
    r"|PRIVATE KEY-----\s+(?P<key>[\w+/=\s]{40,})"
)
# A file with none of these holds no credential, and need not be parsed.
CREDENTIAL_HINT = re.compile(
    rb"""(pass|pwd|secret|credential|salt|key|token|auth|sid|dsn)\w*["'\]]* *[:=,]"""
    rb"|://[^/@\s]*:[^/@\s]*@|k_live_|hooks\.slack|private key-|gh[pos]_|xox[abp]-|akia|aiza"
)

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
    (r"\d{4}-\d\d-\d\d", ("2020-01-02", "2021-03-04")),
    (r"\d{4}-\d\d-\d\d([T ])\d\d:.*", (r"2020-01-02\g<1>03:04:05", r"2021-03-04\g<1>05:06:07")),
    (r"\d\d:\d\d(:\d\d)?", ("03:04", "05:06")),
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


def credentials_in(name: str, value: str) -> Iterator[str]:
    """Those in the value of a setting of this name: all of it, or parts."""
    for found in _SELF_EVIDENT.finditer(value):
        yield from str(found[found.lastgroup or 0]).split()
    name, value = "_".join(_words(name)), re.sub(r"^(Bearer|Basic|Token) ", "", value)
    if len(value) < SHORTEST_PASSWORD or _NOT_A_CREDENTIAL.search(value):
        return
    if _RANDOM.fullmatch(value):
        yield from [value] * bool(_KEY_NAME.search(name) or _PASSWORD_NAME.search(name))
    elif _PASSWORD_NAME.search(name) and not set(_words(value)) <= {*_words(name), "password"}:
        yield value


def is_distinctive(value: str) -> bool:
    """Whether finding it in a text shows that it was copied there."""
    return len(value) >= 12 or bool(len(value) >= 6 and _RANDOM.match(f"{value:_<8}"))


def _words(text: str) -> list[str]:
    return snake_case(re.sub(r"\W+", "_", text)).strip("_").split("_")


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
