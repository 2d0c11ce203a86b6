"""What a model proposes for each callable: inputs that it should accept, and properties."""

from __future__ import annotations

import ast
import re
import threading
from collections import deque
from collections.abc import Collection, Sequence
from contextlib import suppress

from ...campaign.pool import Loaded
from ...campaign.seed_feed import SeedFeed
from ...llm_seed.context import excerpt
from ...llm_seed.outline import Definition, Outline
from ...llm_seed.prompts import user
from ...llm_seed.salvage import Salvager
from ...model import faults
from ...model.client import Client, without_thinking
from ...model.faults import Fault
from ...model.options import INPUTS, ModelOptions
from ...search.link import Aim, Seed, SeedOutcome
from ...testcase.nodes import Node

REPLY_TOKENS = 500  # a handful of calls and of assertions
INSTRUCTION_TOKENS = 150
MOST_PROPERTIES = 5
LONGEST_PROPERTY = 300  # characters; a longer one is a test, and not a rule
NO_TICKET = -2  # the seeder gives no feedback on a seed that it did not ask for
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
        self.fault = ""
        self._options = options
        self._module = module
        self._outline = Outline(loaded.source)
        self._salvager = Salvager(module, loaded.names)
        self._client = Client(options, deadline)
        self._pending: deque[str] = deque()
        self._threads: list[threading.Thread] = []

    @property
    def requests(self) -> int:
        return self._client.usage.requests

    @property
    def is_busy(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def start(self, names: Sequence[str]) -> None:
        self._pending.extend(names if self._options.model and not self._options.replay else ())
        for _ in range(min(self._options.llm_jobs, len(self._pending))):
            # A daemon, so that a silent server cannot keep the command from ending.
            self._threads.append(threading.Thread(target=self._work, daemon=True))
            self._threads[-1].start()

    def close(self) -> None:
        self._pending.clear()
        self._client.close()

    def _work(self) -> None:
        with suppress(IndexError):
            while True:
                name = self._pending.popleft()
                function = self._outline.named(f"{name}.__init__") or self._outline.named(name)
                try:
                    if function:
                        self._ask(name, function)
                except Fault as fault:
                    self.fault = str(fault)
                    if fault.kind not in (faults.EMPTY, faults.OVERFLOW):
                        self._pending.clear()

    def _ask(self, name: str, function: Definition) -> None:
        room = self._options.context_tokens - INSTRUCTION_TOKENS
        code = excerpt(self._outline, {}, function.body, room)
        prompt = _PROMPT.format(module=self._module, code=code, name=name)
        reply = self._client.ask(self._options.model or "", [user(prompt)], REPLY_TOKENS)
        text = without_thinking(reply.text)
        claims = filter(None, map(_condition, _ASSERTION.findall(text)))
        self.properties[name] = list(dict.fromkeys(claims))[:MOST_PROPERTIES]
        self.cases += self._salvager.salvage(_ASSERTION.sub("", text), INPUTS, function, None, "")[
            0
        ]


def _condition(line: str) -> str:
    with suppress(SyntaxError, ValueError, RecursionError):
        statement = ast.parse(line[:LONGEST_PROPERTY]).body[0]
        if isinstance(statement, ast.Assert) and len(line) <= LONGEST_PROPERTY:
            return ast.unparse(statement.test)
    return ""


class Keeper:
    """Keeps every seed, which the search does not, and hands the search the proposed inputs."""

    def __init__(self, feed: SeedFeed, proposals: Proposals) -> None:
        self.cases: list[Node] = []
        self.synchronous = feed.synchronous
        self._feed = feed
        self._proposals = proposals
        self._shared = 0

    @property
    def has_turns(self) -> bool:
        return self._feed.has_turns or self._proposals.is_busy

    def plateau(self, aims: list[Aim], covered: Collection[int]) -> None:
        self._feed.plateau(aims, covered)

    def note_covered(self, covered: Collection[int]) -> None:
        self._feed.note_covered(covered)

    def collect(self) -> tuple[list[Seed], list[Node]]:
        seeds, literals = self._feed.collect()
        self.cases += [seed.case for seed in seeds]
        proposed = self._proposals.cases[self._shared :]
        self._shared += len(proposed)
        return [*seeds, *(Seed(NO_TICKET, case) for case in proposed)], literals

    def tried(self, outcome: SeedOutcome) -> None:
        if outcome.ticket != NO_TICKET:
            self._feed.tried(outcome)
