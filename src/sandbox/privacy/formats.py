"""Writes a file of settings or data again, in its own format, with other names and values."""

from __future__ import annotations

import ast
import configparser
import csv
import io
import json
import os
import re
import warnings
from collections.abc import Callable
from typing import Any, Protocol

from ..secrets import is_env_name

PYTHON, ENV, INI, TOML, JSON, YAML, TABLE, LINES = range(8)
SETTINGS_FORMATS = (ENV, INI, TOML, JSON, YAML)
_BY_SUFFIX = {
    ".py": PYTHON,
    ".toml": TOML,
    ".json": JSON,
    ".yaml": YAML,
    ".yml": YAML,
    ".csv": TABLE,
    ".tsv": TABLE,
}
_SECTION = re.compile(r"\[[^\[\]]+\]\s*$")
_VARIABLE = re.compile(r"(export\s+)?[A-Za-z_][\w.]*\s*=")
_CODE_LIKE = re.compile(r"[A-Z][A-Z0-9_]*|__\w+__|utf-?8|.{0,2}")  # as an argument: a name or mode


class Rewriter(Protocol):
    rows: int | None  # how many records a list or a table gets; None keeps them all

    def value(self, name: str, value: str) -> str: ...

    def key(self, key: str, index: int) -> str: ...


def format_of(path: str, text: str) -> int:
    if is_env_name(os.path.basename(path)):
        return ENV
    if (known := _BY_SUFFIX.get(os.path.splitext(path)[1].lower())) is not None:
        return known
    lines = [line for line in map(str.strip, text.splitlines()) if line and line[0] not in "#;"]
    if lines and _SECTION.match(lines[0]):
        return INI
    if lines and lines[0].startswith("{") and lines[-1] == "}":
        return JSON
    return ENV if 2 * sum(bool(_VARIABLE.match(line)) for line in lines) > len(lines) else LINES


def rewritten(path: str, text: str, how: Rewriter) -> str:
    """A file that is not what its name says comes out empty."""
    stem = os.path.splitext(os.path.basename(path))[0]
    try:
        return _WRITERS[format_of(path, text)](text, stem, how)
    except Exception:  # each parser has errors of its own
        return ""


def variables_in(text: str) -> dict[str, str]:
    from dotenv.parser import parse_stream

    return {line.key: line.value or "" for line in parse_stream(io.StringIO(text)) if line.key}


def _env(text: str, stem: str, how: Rewriter) -> str:
    return "".join(f"{name}={how.value(name, v)}\n" for name, v in variables_in(text).items())


def _ini(text: str, stem: str, how: Rewriter) -> str:
    parser = configparser.RawConfigParser(strict=False, allow_no_value=True, default_section="\0")
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    parser.read_string(text)
    lines = []
    for number, section in enumerate(parser.sections()):
        lines.append(f"[{how.key(section, number)}]")
        for index, (name, value) in enumerate(parser.items(section)):
            lines.append(f"{how.key(name, index)} = {how.value(name, value or '')}")
    return "\n".join([*lines, ""])


def _toml(text: str, stem: str, how: Rewriter) -> str:
    import tomli
    import tomli_w

    return tomli_w.dumps(_tree(tomli.loads(text), stem, how))


def _json(text: str, stem: str, how: Rewriter) -> str:
    return json.dumps(_tree(json.loads(text), stem, how))


def _yaml(text: str, stem: str, how: Rewriter) -> str:
    import yaml

    trees = [_tree(each, stem, how) for each in yaml.safe_load_all(text)]
    return str(yaml.safe_dump_all(trees, sort_keys=False))


def _tree(tree: Any, name: str, how: Rewriter) -> Any:
    if isinstance(tree, dict):
        keys = {key: how.key(str(key), index) for index, key in enumerate(tree)}
        records = _some([key for key in tree if keys[key] != key], how)
        made = {k: _tree(v, str(k), how) for k, v in tree.items() if keys[k] == k}
        return made | {how.key(str(k), n): _tree(tree[k], name, how) for n, k in enumerate(records)}
    if isinstance(tree, list):
        return [_tree(member, name, how) for member in _some(tree, how)]
    if tree is None or isinstance(tree, bool):
        return tree
    if isinstance(tree, str | int | float):
        return _scalar(tree, name, how)
    return type(tree).fromisoformat(how.value(name, tree.isoformat()))


def _scalar(value: str | float, name: str, how: Rewriter) -> str | float:
    if isinstance(value, str):
        return how.value(name, value)
    return type(value)(how.value(name, f"{value:f}" if isinstance(value, float) else str(value)))


def _some(records: list[Any], how: Rewriter) -> list[Any]:
    """Their number is private too."""
    return records if how.rows is None or not records else records[:1] * how.rows


def _table(text: str, stem: str, how: Rewriter) -> str:
    delimiter = max(",;\t|", key=text.partition("\n")[0].count)
    header, *rows = filter(None, csv.reader(io.StringIO(text), delimiter=delimiter))
    names = [how.key(name, index) for index, name in enumerate(header)]
    if not set(names) & set(header):  # so it is a record like the rest
        names, rows = [], [header, *rows]
    made = [
        [how.value(name, cell) for name, cell in zip(names or [stem] * len(row), row, strict=False)]
        for row in _some(rows, how)
    ]
    output = io.StringIO()
    csv.writer(output, delimiter=delimiter, lineterminator="\n").writerows(
        filter(None, [names, *made])
    )
    return output.getvalue()


def _lines(text: str, stem: str, how: Rewriter) -> str:
    lines = [] if "\0" in text else [line for line in text.splitlines() if line.strip()]
    made = (
        _json(line, stem, how) if line[0] == "{" else how.value(stem, line.strip())
        for line in (_some(lines, how) if lines[1:] else lines)
    )
    return "".join(f"{line}\n" for line in made)


def _python(text: str, stem: str, how: Rewriter) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(text)
    _rewrite_constants(tree, "", how)
    return "" if how.rows is None else ast.unparse(tree) + "\n"


def _rewrite_constants(tree: ast.AST, name: str, how: Rewriter) -> None:
    """`name` is that of the setting which this part of the tree gives a value."""
    named: list[tuple[ast.AST | None, str]] = [(each, name) for each in ast.iter_child_nodes(tree)]
    match tree:
        case ast.Constant(bytes(data)):
            tree.value = how.value(name, data.decode("latin-1")).encode("latin-1")
        case ast.Constant(str(value) | int(value) | float(value)) if value not in (0, 1, 2):
            tree.value = _scalar(value, name, how)
        case ast.Assign([target, *_], given) | ast.AnnAssign(target, _, given):
            named = [(target, ""), (given, _name_of(target))]
        case ast.keyword(key, given):
            named = [(given, key or name)]
        case ast.arguments(args=parameters, defaults=defaults):
            pairs = zip(defaults[::-1], parameters[::-1], strict=False)
            named = [(given, each.arg) for given, each in pairs]
            named += zip(tree.kw_defaults, (each.arg for each in tree.kwonlyargs), strict=True)
        case ast.Dict(keys, values):
            names = (_key(key, index, how) or name for index, key in enumerate(keys))
            named = list(zip(values, names, strict=True))
        case ast.Subscript(owner, ast.Constant() as key):
            named = [(owner, name)]
            _key(key, 0, how)
        case ast.Call(callee, [ast.Constant(str(key)), *rest], keywords) if _is_lookup(callee):
            named = [(each, key) for each in (*rest, *keywords)]
        case ast.Call(callee, arguments, keywords):
            plain = (a for a in arguments if not _CODE_LIKE.fullmatch(str(getattr(a, "value", a))))
            named = [(callee, ""), *((each, name) for each in (*plain, *keywords))]
        case ast.Compare() | ast.Expr(ast.Constant()) if how.rows is None:
            named = []  # no setting is made there
    for part, its_name in named:
        if part:
            _rewrite_constants(part, its_name, how)


def _is_lookup(callee: ast.expr) -> bool:
    """Whether its first argument names a setting, and its second is the default."""
    return bool(re.search(r"(get|getenv|setdefault|env|config)(\.\w+)?$", ast.unparse(callee)))


def _key(key: ast.expr | None, index: int, how: Rewriter) -> str:
    if not (isinstance(key, ast.Constant) and isinstance(name := key.value, str)):
        return ""
    key.value = how.key(name, index)
    return name


def _name_of(target: ast.expr) -> str:
    match target:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Subscript(_, ast.Constant(str(name))):
            return name
    return ""


_WRITERS: dict[int, Callable[[str, str, Rewriter], str]] = {
    PYTHON: _python,
    ENV: _env,
    INI: _ini,
    TOML: _toml,
    JSON: _json,
    YAML: _yaml,
    TABLE: _table,
    LINES: _lines,
}
