"""What a model proposes for each callable: inputs that it should accept, and properties."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from ...campaign.feeds import NO_TICKET, SeedFeed
from ...campaign.pool import Loaded
from ...llm_client.asking import Model
from ...llm_client.faults import Fault
from ...llm_client.options import ModelOptions
from ...llm_seed.briefing import Briefing
from ...llm_seed.context import excerpt_at
from ...llm_seed.outline import Definition, Outline
from ...llm_seed.salvage import Salvager
from ...search.link import Seed
from ...testcase.nodes import Node

REPLY_TOKENS = 500  # a handful of calls and of assertions
LAWS_TOKENS = 3000
INSTRUCTION_TOKENS = 150
MOST_PROPERTIES = 5
LONGEST_PROPERTY = 300  # characters; a longer one is a test, and not a rule
_ASSERTION = re.compile(r"^[ \t>*`-]*(assert\b.*?)[` \t]*$", re.MULTILINE)
_PROMPT = """\
This is from the Python module {module}:

```python
{code}
```

1. Write 5 calls of `{name}` with varied, realistic arguments that it accepts, one a line.
2. Write up to 3 properties that should hold for every input that it accepts, each as one
`assert` line. Use only its parameters' names, `result` for what it returns, and the module's
public names.

Reply with code alone."""


class Proposals:
    """Asks beside the search, and never makes it wait."""

    def __init__(self, options: ModelOptions, module: str, loaded: Loaded, deadline: float) -> None:
        self.cases: list[Node] = []
        self.properties: dict[str, list[str]] = {}
        self.laws = ""  # a reply
        self._module = module
        self._outline = Outline(loaded.source)
        self._salvager = Salvager(module, loaded.names)
        self._model = Model(options, deadline)
        self._asked: list[Future[None]] = []

    @property
    def requests(self) -> int:
        return self._model.usage.requests

    @property
    def fault(self) -> Fault | None:
        return self._model.fault

    @property
    def is_busy(self) -> bool:
        return not all(each.done() for each in self._asked)

    def start(self, names: Sequence[str]) -> None:
        for name in names if self._model.options.model else ():
            if function := self._outline.named(f"{name}.__init__") or self._outline.named(name):
                self._asked.append(self._model.start(partial(self._ask, name, function)))

    def ask_for_laws(self, briefing: Briefing) -> None:
        """Only a model with a large window writes them well."""

        def ask() -> None:
            self.laws = self._model.answer(briefing.for_laws(tokens), LAWS_TOKENS)

        if self._model.options.model and (tokens := self._model.options.whole_tokens):
            self._asked.append(self._model.start(ask))

    def close(self) -> None:
        self._model.close()

    def _ask(self, name: str, function: Definition) -> None:
        room = self._model.options.context_tokens - INSTRUCTION_TOKENS
        code = excerpt_at(self._outline, {}, function.body, room)
        prompt = _PROMPT.format(module=self._module, code=code, name=name)
        text = self._model.answer(prompt, REPLY_TOKENS)
        claims = filter(None, map(_condition, _ASSERTION.findall(text)))
        self.properties[name] = list(dict.fromkeys(claims))[:MOST_PROPERTIES]
        calls = _ASSERTION.sub("", text)
        self.cases += self._salvager.salvage(calls, "inputs", function, None, "").cases


def _condition(line: str) -> str:
    with suppress(SyntaxError, ValueError, RecursionError):
        statement = ast.parse(line[:LONGEST_PROPERTY]).body[0]
        if isinstance(statement, ast.Assert) and len(line) <= LONGEST_PROPERTY:
            return ast.unparse(statement.test)
    return ""


class ProposedSeeds(SeedFeed):
    """Hands the search the proposed inputs."""

    def __init__(self, proposals: Proposals) -> None:
        self._proposals = proposals
        self._handed = 0

    @property
    def has_turns(self) -> bool:
        return self._proposals.is_busy

    def collect(self) -> tuple[list[Seed], list[Node]]:
        proposed = self._proposals.cases[self._handed :]
        self._handed += len(proposed)
        return [Seed(NO_TICKET, case) for case in proposed], []
