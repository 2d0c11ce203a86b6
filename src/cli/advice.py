"""The few causes that keep most code uncovered, each with what would lift it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from ..generation.report import ModuleResult, RunResult

MAX_CAUSES, MAX_NAMES = 3, 3


def advice(result: RunResult) -> Iterator[str]:
    causes: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    reasons = {failure.module: failure.reason.splitlines() for failure in result.failures}
    for each in result.untested:
        if each.module in result.unreached:
            remedy = f"Run again, which begins with them, or give --budget {result.budget_for_all}"
            cause = "the budget did not reach", remedy
        else:
            cause = "no suite could be made for", reasons[each.module][-1].strip().rstrip(".")
        causes[cause][each.module] += each.goals
    for module in result.modules:
        for function, goals in module.blocked.items():
            name = ".".join(filter(None, [module.module * (len(result.modules) > 1), function]))
            causes[_cause(result, module, function)][name or module.module] += goals
    ranked = sorted(causes.items(), key=lambda item: -item[1].total())
    for (what, remedy), places in ranked[:MAX_CAUSES]:
        names = ", ".join(name for name, _ in places.most_common(MAX_NAMES))
        more = f" and {len(places) - MAX_NAMES} more" * (len(places) > MAX_NAMES)
        yield f"{places.total():>5}  {what} {names}{more}. {remedy}."


def _cause(result: RunResult, module: ModuleResult, function: str) -> tuple[str, str]:
    if module.upkeep.changes:
        return "failing tests may hide", "Fix the code, or give --update"
    if not function and module.suite.tests:
        return "decided at the import of", "--env NAME=VALUE or --setup can take the other way"
    if set(module.blocked) == {""} and not module.suite.tests:
        return "there is nothing to call or check in", "--exclude leaves such a module out"
    obstacle = module.obstacles.get(function)
    if obstacle and obstacle.is_set_up:
        remedy = "Name a test whose fixtures supply it with --existing, or use --setup or --env"
        return f"set-up was missing (`{obstacle.error}`) in", remedy
    if module.was_gaining:
        return "time ran out in", "Run again, which goes on from here, or raise --budget"
    if function in module.unwritten:
        remedy = "Show one real call in a docstring or a file for --seeds, or add --model NAME"
        return "no test with sensible values and checks was found for", remedy
    if obstacle:
        remedy = "Show one call that works in a file for --seeds or --existing"
        return f"most attempts ended in `{obstacle.error}` in", remedy
    if result.mocks != "any":
        return "no real object reaches into", "--mocks any allows stand-ins and patches"
    if result.has_model:
        return "neither search nor model found input for", "Show one call in a file for --seeds"
    return "the search found no input for", "Add --model NAME, or real data by --samples or --seeds"
