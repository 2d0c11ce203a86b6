"""Whether a variant is a test that its parent's author could have written."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection

from ..execution.outcome import describe
from ..testcase.verbatim import names_bound, names_read
from .facts import HOLE
from .scripts import CELL, DO, HELPED, LOOK, Step, Steps, cell_name, name_called
from .stage import Outcome

# These mostly say that an edit has broken the set-up, so that the test looks for what is not there.
_OF_A_LOOK_UP = (AttributeError, LookupError, NameError, ImportError)
MAX_CHARACTERS = 500  # of its steps: some fifteen lines
_BLANK = ("None", "False", "[]", "{}", "()", "set()")
_OF_THIS_MACHINE = re.compile(r"\binstall")  # a message that says what is missing here


def is_sensible(steps: Steps, outcome: Outcome, is_new_ground: bool) -> bool:
    """`is_new_ground` if it reaches a line or a branch that no other test does."""
    last = steps[-1]
    if any(isinstance(part, ast.IfExp) for each in steps for part in ast.walk(each.tree)):
        return False  # its author's table steers the test, and not only the code
    if sum(len(each.text) for each in steps) > MAX_CHARACTERS * (1 + is_new_ground):
        return False
    if last.kind == HELPED and (outcome.error or any(each.is_added for each in steps)):
        return is_new_ground and not outcome.error  # the helper checks only what it is given
    if outcome.error is None and len(steps) == 1 and last.kind == DO:
        return is_new_ground  # it would only read back what it has just made
    if outcome.error is None:
        is_denied = outcome.facts.get((len(steps) - 1, HOLE)) == "False" and any(
            s.edits for s in steps
        )
        relations = getattr(last.tree, "ops", ()) if last.kind == LOOK else ()
        # Nearly any two values differ, so that says nothing of either.
        is_sameness = any(isinstance(each, ast.Is | ast.Eq) for each in relations)
        return not (is_denied and (is_sameness or _seeks_invented_text(last)))
    is_wrapped = isinstance(last.tree, ast.Compare | ast.BoolOp | ast.Tuple | ast.ListComp)
    if is_wrapped or name_called(last.tree) in ("type", "getattr", "isinstance"):
        return False
    is_direct = is_edited_last(steps) and not isinstance(outcome.error, _OF_A_LOOK_UP)
    is_authors = not any(each.edits for each in steps)
    is_portable = not _OF_THIS_MACHINE.search(describe(outcome.error))
    return is_portable and (is_new_ground or is_direct or is_authors)


def _seeks_invented_text(last: Step) -> bool:
    """Whether an edit made the text that it looks for, which no version of the code would give."""
    match last.tree:
        case ast.Compare(ast.Constant(str() | bytes() as sought), [ast.In()]):
            return sought != getattr(getattr(last.first.tree, "left", None), "value", None)
    return False


def says_little(steps: Steps, outcome: Outcome) -> bool:
    """Whether its result is one that much wrong code would give too."""
    last = len(steps) - 1
    facts = [(place, value) for (number, place), value in outcome.facts.items() if number == last]
    is_blank = not facts or facts[0][0].startswith("len(") or facts[0][1] in _BLANK
    return is_blank and not outcome.error and steps[last].kind != HELPED


def is_repeat(steps: Steps, outcome: Outcome) -> bool:
    """Whether it adds nothing to its parent, given that it kills nothing and reaches no goal."""
    result = outcome.facts.get((len(steps) - 1, HOLE))
    match steps[-1].tree:
        case ast.Call(args=[given]) if ast.unparse(given) == result:
            return True  # it only gets back what it gave
    return not any(each.edits for each in steps)


def is_edited_last(steps: Steps) -> bool:
    """Whether its last step has an edit, or uses a cell that has."""
    cells = {cell_name(each) for each in steps if each.kind == CELL and each.edits}
    return bool(steps[-1].edits or cells & names_read(steps[-1].tree))


def has_idle_step(steps: Steps, looked_at_later: Collection[str]) -> bool:
    """Whether it makes a value that nothing then uses."""
    read = {*looked_at_later}
    for each in reversed(steps):
        is_making = each.kind == DO and isinstance(
            each.tree, ast.Assign | ast.For | ast.FunctionDef
        )
        is_making = is_making and not _registers(each.tree, read)
        if is_making and names_bound(each.tree) - read - {"_"} and not _acts(each.tree):
            return True
        read |= names_read(each.tree)
    return False


def _registers(statement: ast.AST, read: Collection[str]) -> bool:
    """Whether its decorator belongs to something that is used later, as `@app.route` does."""
    decorators = getattr(statement, "decorator_list", ())
    return any(name in read for each in decorators for name in names_read(each))


def _acts(statement: ast.AST) -> bool:
    """Whether it is a loop that does more than assign to names."""
    body = statement.body if isinstance(statement, ast.For) else ()
    return any(not (isinstance(each, ast.Assign) and names_bound(each)) for each in body)
