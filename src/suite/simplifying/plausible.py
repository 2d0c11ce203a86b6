"""Values as a colleague would type them: what to try in place of the search's own."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import pairwise

from ...execution import spies
from ...execution.outcome import Run
from ...search.judging.examples import Examples, callee_of
from ...search.judging.ordinariness import (
    GREETING,
    NAMED,
    SHORT_WORDS,
    YEARS,
    as_text,
    is_known,
    year_of,
)
from ...search.sites import SPECIAL_METHODS, Site, View
from ...search.words import GENERIC, PLACEHOLDERS, WORDS, guesses, is_generic, pieces, words_of
from ...testcase import nodes
from ...testcase.givens import PATHS
from ...testcase.nodes import Node, const

MAX_EXAMPLES = 3  # tried for one value


_WORD = re.compile("|".join(WORDS), re.IGNORECASE)

_NUMERAL = re.compile(r"-?\d+(\.\d+)?")
_DIGITS = {1: ("1",), 2: ("15", "03"), 3: ("100",), 4: ("2024",)}  # by length

_BY_ROLE = {"key": ("colour", "size"), "id": ("a1", "b2"), "token": ("abc123", "xyz789")}

_AMOUNTS = ("12.50", "20.00", "7.25", "0", "-5.00")
_QUANTITIES = (12, 5)  # 1 and 2 would hide a slip in the arithmetic


# Functions whose names say what they take, as `parse_date` does and `get_date` does not.
_READING = frozenset("parse is valid validate check normalize normalise split from clean".split())
_SYMBOLS = {method: symbol for symbol, method in SPECIAL_METHODS.items()}
_STARTS = frozenset("start begin first low lower min minimum lo".split())
_ENDS = frozenset("stop end last high upper max maximum hi".split())


# Code may well go through these one character at a time.
_TEXTS = frozenset(
    "char chars characters code content data digits expr expression input letters line message msg"
    " name number path pattern s sentence source str string text word".split()
)


def usual_values(examples: Examples, view: View, site: Site) -> list[Node]:
    """What people have passed there, then what its name or its function's suggests."""
    callee, value = callee_of(view, site), site.node.value
    if site.name.endswith(" key"):
        return []
    found = guesses(site.name)
    if site.path[-1] == 1 and year_of(nodes.at(view.case, site.path[:-1])):
        return list(map(const, YEARS))
    if site.name.endswith(":"):  # an argument of a library's class, such as Decimal
        is_numeral = type(value) is str and _NUMERAL.fullmatch(value)
        numbers = (*(each for each in found if type(each) in (int, float)), *_AMOUNTS)
        return [const(str(each)) for each in numbers if is_numeral]
    if type(value) is int and not found and len(site.name) > 2 and not is_generic(site.name):
        found = _QUANTITIES
    if type(value) is str and (not found or is_generic(site.name)):
        verb, *nouns = words_of(callee) or ("",)
        if verb in _READING and (is_generic(site.name) or site.name in _TEXTS):
            about = [each for noun in nouns[::-1] for each in guesses(noun) if type(each) is str]
            found = (*about[:2], *found)
    known = [node for node in examples.for_slot(callee, site.name) if node.kind == nodes.CONST]
    if type(value) is bytes:
        found = tuple(each.encode() for each in found if isinstance(each, str))
    usual = [*known[:MAX_EXAMPLES], *(const(g) for g in found if not isinstance(g, list | dict))]
    if type(value) is str and value not in WORDS and not examples.has(site.node):
        usual += map(const, examples.like(value))
    return usual


def round_numbers(number: float) -> Iterator[float]:
    if type(number) is int:
        yield from (1, 2, 0, 3, -1, 10, 100)
    else:
        yield from (1.5, 2.5, 0.5, 0.0, -1.5, 100.0)
    if number and math.isfinite(min(abs(number), 1e300) if type(number) is int else number):
        size = len(str(abs(number))) if type(number) is int else math.log10(abs(number)) + 1
        yield from (round(number, digits - math.floor(size)) for digits in (1, 2, 3, 4))


def towards(text: str, example: str, holds: Callable[[str], bool]) -> str:
    """The example, but for those differences that matter."""
    ours, theirs = pieces(text), pieces(example)
    edits = SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
    for kind, start, end, first, last in reversed(edits):
        changed = ours[:start] + theirs[first:last] + ours[end:]
        if kind != "equal" and holds("".join(changed)):
            ours = changed
    return "".join(ours)


def readable(text: str, examples: Examples, holds: Callable[[str], bool]) -> str:
    """With words for stray letters, everyday digits, and something on each side of bare marks."""
    if _NUMERAL.fullmatch(text) and "." in text:
        rounded = (f"{float(text):.{places}f}" for places in (2, 3))
        return next((each for each in (*rounded, "1.005") if holds(each)), text)
    for found in reversed(list(re.finditer(r"[A-Za-z]{2,}|\d{2,}|[^\n\t -~]", text))):
        start, end = found.span()
        changes = (text[:start] + new + text[end:] for new in _plainer(found[0], start, examples))
        text = next((each for each in changes if each == text or holds(each)), text)
    if text and not any(map(str.isalnum, text)):
        first, second = WORDS[-2:]
        known = [each for each in examples.texts if text in each and text != each][:2]
        whole = (*known, first + text + second, text + first, first + text)
        text = next(filter(holds, whole), text)
    elif re.match(r"\.[a-z]", text) and holds(WORDS[-1] + text):
        text = WORDS[-1] + text
    return text


def _plainer(piece: str, place: int, examples: Examples) -> Iterator[str]:
    if piece.isdigit():
        yield from _DIGITS.get(len(piece), ("1234567890"[: len(piece)],))
    elif len(piece) == 1:
        yield from ("", "\u00e9", " ")
    elif not is_known(piece, examples):
        for word in (WORDS[place % len(WORDS)], *SHORT_WORDS.get(len(piece), ())):
            yield _in_case_of(piece, word)
        yield from ["helloWorld"] * (piece[0].islower() and not piece.islower())


def _in_case_of(model: str, word: str) -> str:
    return word.upper() if model.isupper() else word.title() if model.istitle() else word


def with_fitting_types(view: View, traced: Run, source: str, holds: Callable[[Node], bool]) -> Node:
    """A word is only the search's first guess, and Python lets it pass for a flag or a list."""
    trace, case = traced.trace, view.case
    assert trace is not None
    tested = {id(trace.origin(entry[3])) for entry in trace.log if entry[0] == "truth"}
    used: set[int] = set()
    for what, _, _, first, second in trace.log:
        values = second if what == "call" else (first, second) if what != "truth" else ()
        used.update(id(trace.origin(value)) for value in values)
    for site in view.sites:
        if site.hint or site.node.kind != nodes.CONST or site.node.value not in ("", *WORDS):
            continue
        asked = {request.what for request in trace.requests if request.node is site.node}
        choices: list[Node] = []
        if id(site.node) in tested - used and not asked and _is_flag(site.name):
            choices = [const(bool(site.node.value))]
        elif asked and asked <= {spies.ITERATE, spies.ITEM} and _is_collection(site.name):
            choices = _collections(site, spies.ITERATE in asked, source)
        changes = (nodes.replace(case, site.path, choice) for choice in choices)
        case = next(filter(holds, changes), case)
    return case


def _is_collection(name: str) -> bool:
    return len(name) > 1 and (name == "data" or _TEXTS.isdisjoint(words_of(name)[-1:]))


def _collections(site: Site, is_iterated: bool, source: str) -> list[Node]:
    word, other = site.node, const(WORDS[-1])
    lists = [[], [word], [word, other], [word, word]][is_iterated and bool(word.value) :]
    pairs = [Node(nodes.PAIR, None, (word, other))] * is_iterated
    choices = [Node(nodes.LIST, None, tuple(items)) for items in lists]
    keyed = re.search(rf"{re.escape(site.word)}(\[\D|\.(get|items|keys|values)\()", source)
    return [Node(nodes.DICT, None, tuple(pairs))] * bool(keyed) + choices


def _is_flag(name: str) -> bool:
    """Not if it is named like something that a result could hold."""
    return GENERIC.isdisjoint(words_of(name)) and not _for_role(name)


def with_meaningful_words(
    view: View, examples: Examples, holds: Callable[[Node], bool], in_time: Callable[[], bool]
) -> Node:
    """Each word gets a value to suit its role, wherever it stands, so equal inputs stay equal."""
    case, roles, taken = view.case, dict[str, str](), set[str]()
    for site in view.sites:
        if site.node.kind == nodes.CONST and type(site.node.value) in (str, bytes):
            text = as_text(site.node.value)
            taken.add(text)
            for word in () if examples.has(site.node) else _WORD.findall(text.lower()):
                is_own = text.lower() == word or site.name in _TEXTS
                roles[word] = roles.get(word) or (site.name if is_own else "")
    for path in (part.value for part in case.parts if part.kind in PATHS):
        roles |= {word: "" for word in _WORD.findall(path.lower()) if word not in roles}
    renaming: dict[str, str] = {}
    for word, role in roles.items():
        renaming[word] = next((new for new in _names(role) if new not in taken), word)
        taken.add(renaming[word])
    if not renaming or holds(whole := _renamed(case, renaming, examples)):
        return whole if renaming else case
    for word, new in renaming.items():
        # The length or the order of the words may matter.
        alike = [each for each in PLACEHOLDERS if len(each) == len(word) and each not in taken]
        alike.sort(key=lambda each: abs(ord(each[0]) - ord(word[0])))
        for each in (new, *alike[:2]):
            if in_time() and holds(changed := _renamed(case, {word: each}, examples)):
                case = changed
                taken.add(each)
                break
    return case


def _for_role(role: str) -> tuple[str, ...]:
    own = _BY_ROLE.get("".join(words_of(role)[-1:]), ())
    return own or tuple(each for each in guesses(role) if isinstance(each, str))


def _names(role: str) -> Iterator[str]:
    role = "" if role.endswith(":") else role  # a stream that is called `file` holds no name
    words = words_of(role)
    yield from (each for each in _for_role(role) if " " not in each)
    if words and words[-1] in _TEXTS:
        yield from GREETING
    elif len("".join(words)) > 2 and not is_generic(role) and role[-1].isalnum():
        yield from NAMED
    yield from PLACEHOLDERS


def _renamed(node: Node, renaming: dict[str, str], examples: Examples) -> Node:
    def new_word(found: re.Match[str]) -> str:
        return _in_case_of(found[0], renaming.get(found[0].lower(), found[0]))

    kind, value, children = node
    is_text = kind in (nodes.CONST, nodes.FILE, nodes.FOLDER) and type(value) in (str, bytes)
    if kind in (nodes.KEYWORD, nodes.ATTR) and renaming.get(value, "").isidentifier():
        value = renaming[value]  # the code looks it up by one of the words
    elif is_text and not examples.has(node):
        text = _WORD.sub(new_word, as_text(value))
        value = text if type(value) is str else text.encode("latin-1")
    return Node(kind, value, tuple(_renamed(child, renaming, examples) for child in children))


def tidied(view: View, holds: Callable[[Node], bool]) -> Node:
    """With operators for special methods, two objects to compare, and each start before its end."""
    case = view.case
    for index, step in enumerate(case.parts):
        written = _as_operator(step) or _with_an_equal(case, step)
        if written and holds(changed := nodes.replace(case, (index,), written)):
            return tidied(View(changed, view.catalogue), holds)
    for first, second in pairwise(view.sites):
        is_range = first.word in _STARTS and second.word in _ENDS
        values = first.node.value, second.node.value
        if is_range and {type(each) for each in values} <= {int, float} and values[0] > values[1]:
            changed = nodes.replace(
                nodes.replace(case, first.path, second.node), second.path, first.node
            )
            case = changed if holds(changed) else case
    return case


def _with_an_equal(case: Node, step: Node) -> Node | None:
    """`x == x` would hold with no `__eq__` at all."""
    match step:
        case (nodes.LET, _, ((nodes.OPERATOR, "==" | "!=", (left, right)),)) if left == right:
            for part in case.parts if left.kind == nodes.VAR else ():
                if part[:2] == (nodes.LET, left.value):
                    return nodes.replace(step, (0, 1), part.expression)
    return None


def _as_operator(step: Node) -> Node | None:
    match step:
        case (nodes.LET, name, ((nodes.CALL, _, ((nodes.ATTR, method, (owner,)), *given)),)):
            if any(each.kind == nodes.KEYWORD for each in given):
                return None
            if method == "__setitem__" and len(given) == 2:
                place = Node(nodes.OPERATOR, "[]", (owner, given[0]))
                return Node(nodes.ASSIGN, None, (place, given[1]))
            symbol = _SYMBOLS.get(method, "")
            if symbol and len(given) == (not symbol.isalpha()):
                return nodes.let(name, Node(nodes.OPERATOR, symbol, (owner, *given)))
    return None
