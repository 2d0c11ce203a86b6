"""apply_mutants.py STEP PLAN RESULT: covsearch's mutants as plain edits, and which a suite reaches.

PLAN holds `covsearch` (its __init__.py), `module`, `source`, pytest's `arguments`, `count` and
`seed`. The step `draw` runs the suite under coverage.py, lists every mutant and gives the text of
those drawn. Then `evaluated` lists those whose very expression the suite evaluates.
"""

import ast
import builtins
import importlib.util
import itertools
import json
import linecache
import marshal
import os
import random
import re
import sys
import tokenize
from collections.abc import Iterator
from copy import deepcopy
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import coverage
import pytest

PLANTED = Path("planted.marshal")  # from the first step to the second
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
LOOPS = (ast.For, ast.AsyncFor, ast.While)


def planter(init: str) -> Any:
    """Not through sys.path, which would show the suite all that is installed beside covsearch."""
    spec = importlib.util.spec_from_file_location("covsearch", init)
    sys.modules["covsearch"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["covsearch"])
    return importlib.import_module("covsearch.instrument.mutants")


def option(tree: ast.Module, mutant: Any) -> tuple[Any, ast.expr]:
    """The function whose parameter is ignored, and the parameter's default."""
    for function in (node for node in ast.walk(tree) if isinstance(node, FUNCTIONS)):
        given = function.args
        for parameter, default in (
            *zip((*given.posonlyargs, *given.args)[::-1], given.defaults[::-1], strict=False),
            *zip(given.kwonlyargs, given.kw_defaults, strict=True),
        ):
            if (parameter.lineno, parameter.arg) == (mutant.line, mutant.original.id):
                return function, default
    raise ValueError("no such parameter")


def loop(tree: ast.Module, mutant: Any) -> Any:
    return next(n for n in ast.walk(tree) if isinstance(n, LOOPS) and n.lineno == mutant.line)


def varied(value: ast.expr, variant: Any) -> ast.expr:
    """An expression for the variant of a constant."""
    other, was, lost = variant.value, ast.unparse(value), repr(variant.lost)
    ast.literal_eval(lost)
    if isinstance(other, re.Pattern):
        text = f"__import__('re').compile({other.pattern!r}, {other.flags})"
    elif isinstance(other, dict):
        text = f"{{key: each for key, each in ({was}).items() if key != {lost}}}"
    elif isinstance(other, list | tuple | set | frozenset):
        text = f"{type(other).__name__}(each for each in ({was}) if each != {lost})"
    else:
        text = repr(other)
        ast.literal_eval(text)
    return ast.parse(text, mode="eval").body


def edit(tree: ast.Module, mutant: Any) -> None:
    original, replacement = mutant.original, mutant.replacement
    if mutant.variant:
        owner = next(node for node in ast.walk(tree) if original in ast.iter_child_nodes(node))
        owner.value = varied(owner.value, mutant.variant)
    elif replacement == "one turn only":
        loop(tree, mutant).body.append(ast.Break())
    elif replacement == "is ignored":
        function, default = option(tree, mutant)
        reset = ast.Assign([ast.Name(original.id, ast.Store())], default)
        function.body.insert(int(ast.get_docstring(function) is not None), reset)
    elif isinstance(replacement, ast.AST):
        for node in ast.walk(tree):
            for field, value in ast.iter_fields(node):
                if value is original:
                    return setattr(node, field, replacement)
                if isinstance(value, list) and original in value:
                    value[value.index(original)] = replacement
                    return None
        raise ValueError("no such node")
    else:
        raise ValueError("an unknown kind of mutant")


def applied(tree: ast.Module, mutant: Any) -> str | None:
    """The module's text with this fault, if it can be written down."""
    tree, original, replacement = deepcopy((tree, mutant.original, mutant.replacement))
    try:
        edit(tree, mutant._replace(original=original, replacement=replacement))
        text = ast.unparse(ast.fix_missing_locations(tree))
        compile(text, "mutant", "exec", dont_inherit=True)
    except (ValueError, SyntaxError):
        return None
    return text


def acting_lines(tree: ast.Module, mutant: Any) -> Iterator[int]:
    """Where it takes effect. The line of a `def` or of a constant is run by any import."""
    if mutant.variant:
        for function in (node for node in ast.walk(tree) if isinstance(node, FUNCTIONS)):
            for node in (part for statement in function.body for part in ast.walk(statement)):
                if mutant.original.id in (getattr(node, "id", None), getattr(node, "attr", None)):
                    yield node.lineno
    elif mutant.replacement in ("is ignored", "one turn only"):
        is_loop = mutant.replacement == "one turn only"
        body = (loop(tree, mutant) if is_loop else option(tree, mutant)[0]).body
        yield from range(body[0].lineno, body[-1].end_lineno + 1)
    else:
        yield mutant.line
        if isinstance(mutant.original, ast.Constant):  # it may be folded into an earlier line
            for node in ast.walk(tree):
                if isinstance(node, ast.expr) and mutant.original in ast.iter_child_nodes(node):
                    yield node.lineno


def draw(plan: dict[str, Any], tree: ast.Module, mutants: Any) -> dict[str, Any]:
    meter = coverage.Coverage(data_file=None, config_file=False, include=[plan["source"]])
    with meter.collect():
        members = dict(vars(importlib.import_module(plan["module"])))
        code, planted = mutants.plant(tree, plan["source"], members)
        pytest.main(plan["arguments"])
    PLANTED.write_bytes(marshal.dumps(code))
    lines = set(meter.get_data().lines(plan["source"]) or ())
    written = linecache.getlines(plan["source"])
    names = [each.describe(written)[:3] for each in planted]  # line, original and replacement
    order = random.Random(plan["seed"]).sample(range(len(planted)), len(planted))
    drawn, skipped, texts = [], [], {}
    while order and len(drawn) < plan["count"]:
        number = order.pop()
        # A report cannot tell apart those that read alike, so all of them are tried.
        alike = [at for at, name in enumerate(names) if name == names[number]]
        found = {at: applied(tree, planted[at]) for at in alike}
        if all(found.values()):
            drawn.append(number)
            texts |= found
        else:
            skipped.append(number)
    return {
        "names": names,
        "covered": [not lines.isdisjoint(acting_lines(tree, each)) for each in planted],
        "drawn": drawn,
        "skipped": skipped,
        "texts": sorted(texts.items()),
        "unchanged": ast.unparse(tree),
    }


def evaluated(plan: dict[str, Any], tree: ast.Module, mutants: Any) -> dict[str, Any]:
    passed, read, real = set(), {}, SourceFileLoader.get_code

    def get_code(loader: Any, name: str) -> Any:
        is_ours = loader.path == plan["source"]
        return marshal.loads(PLANTED.read_bytes()) if is_ours else real(loader, name)

    SourceFileLoader.get_code = get_code
    vars(builtins)[mutants.SWITCH] = passed.add
    vars(builtins)[mutants.DATA] = lambda value: read.setdefault(id(value), value)
    sites = importlib.import_module("covsearch.instrument.sites")
    vars(builtins).update({sites.NEXT: next, sites.FUEL: itertools.repeat(True)})
    members = vars(importlib.import_module(plan["module"]))
    planted = mutants.plant(tree, plan["source"], members)[1]
    status = pytest.main(plan["arguments"])
    found = [id(m.datum) in read if m.variant else at in passed for at, m in enumerate(planted)]
    return {} if status else {"evaluated": found}


def main(step: str, plan_file: str, result_file: str) -> None:
    sys.path[0] = os.getcwd()  # as `python -m pytest` has it
    plan = json.loads(Path(plan_file).read_text())
    with tokenize.open(plan["source"]) as file:
        tree = ast.parse(file.read())
    result = {"draw": draw, "evaluated": evaluated}[step](plan, tree, planter(plan["covsearch"]))
    Path(result_file).write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
