"""Simple laws that many functions keep, each as a check of one argument and the result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from numbers import Real

from .callees import Callee
from .plan import RESULT, Code, Property

# In each check, {x} is the first argument. A row is for results of its types.
_OF_A_RESULT: tuple[tuple[tuple[type, ...], str, str], ...] = (
    ((list,), "keeps_its_items", "sorted(result) == sorted({x})"),
    ((list, tuple, set), "takes_its_items_from_its_input", "all(each in {x} for each in result)"),
    ((list,), "is_sorted", "result == sorted(result)"),
    ((list,), "has_no_repeats", "len(set(result)) == len(result)"),
    ((str, bytes, list), "keeps_the_length", "len(result) == len({x})"),
    ((str,), "has_no_space_around_it", "result == result.strip()"),
    ((str,), "is_in_lower_case", "result.islower()"),
    ((str,), "is_in_upper_case", "result.isupper()"),
    ((str,), "is_ascii", "result.isascii()"),
    ((str, bytes, list), "never_gets_longer", "len(result) <= len({x})"),
    ((Real,), "is_never_negative", "result >= 0"),
)
# Another spelling of a first argument of this type, which gives the same result.
_OF_AN_ARGUMENT = (
    (str, "ignores_case", "{x}.swapcase()"),
    (str, "ignores_space_around_its_input", "' ' + {x} + ' '"),
    (list, "ignores_the_order_of_its_input", "{x}[::-1]"),
    (list, "ignores_repeats", "{x} + {x}"),
)


def candidates(callee: Callee, first: type, results: Sequence[type]) -> Iterator[Property]:
    """The most telling first. `first` is the type of the first argument."""
    name = callee.variables[0]

    def same_result(title: str, argument: str) -> Property:
        again = callee.call(argument)
        return Property(title, again._replace(source=f"{again.source} == {RESULT}"))

    if "*" in callee.slots[0]:
        return
    if first is str and not {str, bool, type(None)} & {*results}:
        yield same_result("reads_its_own_text_back", f"str({RESULT})")
        yield Property("is_undone_by_str", Code(f"str({RESULT}) == {name}"))
    for kind, title, argument in _OF_AN_ARGUMENT:
        if first is kind:
            yield same_result(title, argument.format(x=name))
    for kinds, title, check in _OF_A_RESULT:
        if all(issubclass(each, kinds) and each is not bool for each in results):
            yield Property(title, Code(check.format(x=name)))
