"""A parameter's type as a docstring or a stub file gives it, spelled as an annotation."""

from __future__ import annotations

import ast
import re

_SYNONYMS = {
    "string": "str", "unicode": "str", "text": "str", "integer": "int", "boolean": "bool",
    "number": "float", "dictionary": "dict", "mapping": "dict", "callable": "Callable",
    "function": "Callable", "func": "Callable", "iterable": "list", "sequence": "list",
    "strings": "str", "ints": "int", "integers": "int", "floats": "float", "numbers": "float",
    "dicts": "dict", "tuples": "tuple", "lists": "list",
}  # fmt: skip
_MARKUP = re.compile(r":(?:py:)?\w+:(?=`)|[`~]|,? *\b(?:optional|default)\b.*")


def in_docstring(name: str, documentation: str) -> list[str]:
    """The alternatives that it names, of which some may be prose."""
    if name not in documentation:
        return []
    found = re.search(
        rf"[:@]type {name}: *(.+)|:param ([^:\n]+) {name}:"  # Sphinx
        rf"|^\s*{name} \((.+?)\) *[:-]|^\s*{name} : (.+)",  # Google, NumPy
        documentation,
        re.MULTILINE,
    )
    if not found:
        return []
    text = _MARKUP.sub("", next(filter(None, found.groups()))).strip(" .")
    if text.startswith("{"):
        return [f"Literal[{text[1:].partition('}')[0]}]"]
    text = re.sub(r"(?<![\w.])[A-Za-z]+\b(?![.\[])", lambda w: _SYNONYMS.get(w[0], w[0]), text)
    text = re.sub(r"\b(list|set) of ([\w.]+)", r"\1[\2]", text)
    text = re.sub(r" of .*", "", text)
    return re.split(r",? or " if "[" in text else r",? or |, *| *\| *", text)


def in_stub(stub: ast.Module, qualified_name: str, name: str) -> list[str]:
    """One for each overload."""
    found: list[ast.AST] = [stub]
    for part in qualified_name.split("."):
        members = (member for each in found for member in ast.iter_child_nodes(each))
        found = [member for member in members if getattr(member, "name", None) == part]
    return [
        ast.unparse(each.annotation)
        for function in found
        for each in ast.walk(function)
        if isinstance(each, ast.arg) and each.arg == name and each.annotation
    ]
