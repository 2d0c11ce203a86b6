"""What is said about the model's part in a module's suite."""

from __future__ import annotations

from collections.abc import Iterator

from ..generation.report import ModuleResult
from ..search import link
from .text import counted

MAX_LISTED = 5  # the report has them all
MAX_EXPRESSION_CHARACTERS = 100


def model_summary(result: ModuleResult) -> Iterator[tuple[str, str]]:
    """Lines, each with its style."""
    llm, credit = result.llm, result.credit
    if not (llm["requests"] or llm.get("replies")):
        return
    parts = [counted(llm["requests"], "request")]
    if llm.get("cached"):
        parts.append(f"{llm['cached']} from the cache")
    parts.append(f"{llm['accepted']} accepted")
    if llm.get("tokens"):
        parts.append(counted(llm["tokens"], "token"))
    if llm.get("cost") is not None:
        parts.append(f"cost {llm['cost']:.4f}")
    yield f"  Model: {', '.join(parts)}", ""
    yield (
        f"  First covered by: search {credit[link.FROM_SEARCH]}, replies {credit[link.FROM_SEED]}, "
        f"their descendants {credit[link.FROM_DESCENDANT]} (lines and branches)",
        "",
    )
    if disagreements := llm.get("disagreements"):
        values = counted(len(disagreements), "value")
        yield (
            f"  To review: {values} that the model did not expect. Tests assert the actual.",
            "yellow",
        )
        for each in disagreements[:MAX_LISTED]:
            expression = each["expression"]
            if len(expression) > MAX_EXPRESSION_CHARACTERS:
                expression = f"{expression[:MAX_EXPRESSION_CHARACTERS]}..."
            yield f"    {expression} is {each['actual']}, expected {each['expected']}", ""
        if (more := len(disagreements) - MAX_LISTED) > 0:
            yield f"    and {more} more, which --report lists", ""
