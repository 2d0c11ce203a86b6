"""Plans as two files: named strategies, and the tests that use them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from ...subject.locate import Target
from ...testcase import nodes
from ...testcase.isolation import Isolation
from ...testcase.literals import snake_case, unused
from ...testcase.nodes import Node
from ...testcase.write.expressions import Helpers, Writer
from ...testcase.write.function import LINE_WIDTH
from ...testcase.write.guard import protected_preamble, protecting_blocks
from ...testcase.write.imports import Imports
from ...testcase.write.testfile import opening
from ...testcase.write.unparsing import mark_raw, source_of
from .plan import ARGUMENTS, BEFORE, RESULT, Code, Domain, Plan, Property
from .spelling import DRAW, STRATEGIES, either

ACCEPTS, KNOWN, REJECTS = "accepts_its_inputs", "on_known_inputs", "rejects_known_inputs"


class Files(NamedTuple):
    strategies: str
    tests: str  # empty if there are none
    names: dict[str, list[str]]  # of each callable's strategies
    owners: dict[str, tuple[str, bool]]  # for each test: its callable, and whether it is the first


class _Imports(Imports):
    def name(self, value: str) -> str:
        module, _, member = value.partition(":")
        if module != STRATEGIES:
            return super().name(value)
        self._members.add(("hypothesis", "strategies", "st"))
        return f"st.{member}"


class _File:
    def __init__(
        self, target: Target, reserved: Collection[str], isolation: Isolation | None = None
    ) -> None:
        """A file of tests has an `isolation`."""
        reserved = {"st", DRAW, RESULT, BEFORE, ARGUMENTS, *reserved}
        overrides = isolation.overrides if isolation else ()
        live = {f"{each.owner.value}{each.key}" for each in overrides}
        self.imports = _Imports(target.module, reserved=reserved, live=live)
        self._preamble = target.preamble
        self.blocks: list[str] = []
        self._protection: list[str] = []
        if isolation:
            self._preamble = protected_preamble(target.preamble, target.module)
            self._protection = protecting_blocks(isolation, self.imports)

    def source(self, node: Node) -> str:
        fixed = [part.value for part in nodes.walk(node) if part.kind == nodes.VAR]
        return Writer(self.imports, Helpers(self.imports), fixed=fixed).source(node)

    def code(self, code: Code) -> str:
        """Placeholders are replaced as names, so text that looks like one stays as it is."""
        holes = {nodes.placeholder(i): each for i, each in enumerate(code.references)}
        tree = ast.parse(code.source, mode="eval")
        for part in ast.walk(tree):
            if isinstance(part, ast.Name) and part.id in holes:
                part.id = self.imports.name(holes[part.id])
        return ast.unparse(tree)

    def add(self, source: str, comment: str = "") -> None:
        tree = ast.parse(source)
        for part in ast.walk(tree):
            if isinstance(part, ast.Call) and getattr(part.func, "attr", "") == "from_regex":
                mark_raw(part.args[0])
        self.blocks.append(f"# {comment}\n" * bool(comment) + source_of(tree.body))

    def text(self, summary: str) -> str:
        head = [f'"""{summary}"""', *opening(self._preamble, self.imports)]
        return "\n\n".join([*head, *self.blocks, *self._protection]) + "\n"


def render(
    target: Target,
    isolation: Isolation,
    plans: Sequence[Plan],
    home: str,
    formatted: Callable[[str], str],
    dropped: Collection[str] = (),
) -> Files:
    """`home` is the name of the strategies' module. Tests named in `dropped` are left out."""
    stems = _stems(plans)
    variables = {variable for plan in plans for variable in plan.variables}
    library = _File(target, variables)
    tests = _Tests(_File(target, variables, isolation), home, dropped)
    names: dict[str, list[str]] = {}
    for plan in plans:
        stem = stems[plan.name]
        valid = _define(library, plan, plan.valid, stem, f"{plan.name} accepts")
        invalid = []
        if plan.invalid:
            invalid = _define(
                library, plan, plan.invalid, f"{stem}_invalid", f"{plan.name} rejects"
            )
        names[plan.name] = [*valid, *invalid]
        if not plan.untestable:
            tests.add(plan, stem, valid)
    strategies = library.text(f"Hypothesis strategies for {target.module}.")
    properties = (
        formatted(tests.file.text(f"Properties of {target.module}.")) if tests.owners else ""
    )
    return Files(formatted(strategies), properties, names, tests.owners)


def render_counterexamples(target: Target, isolation: Isolation, plans: Sequence[Plan]) -> str:
    """A failing test for each, ready for formatting."""
    file = _File(target, {variable for plan in plans for variable in plan.variables}, isolation)
    stems = _stems(plans)
    for plan in plans:
        for claim, row in plan.counterexamples:
            values = zip(plan.variables, row.children, strict=True)
            lines = [f"{name} = {file.source(value)}" for name, value in values]
            lines += [f"{RESULT} = {file.code(plan.call)}", f"assert {file.code(claim.check)}"]
            file.add(_function(f"test_{stems[plan.name]}_{claim.name}", (), lines))
    return file.text(f"Counterexamples to properties that a model proposed for {target.module}.")


def describe_counterexamples(target: Target, plan: Plan) -> Iterator[tuple[str, str]]:
    """Each property, and the arguments for which it is false."""
    file = _File(target, plan.variables)
    for claim, row in plan.counterexamples:
        values = (ast.unparse(ast.parse(file.source(value))) for value in row.children)
        pairs = zip(plan.variables, values, strict=True)
        yield file.code(claim.check), ", ".join(f"{name}={value}" for name, value in pairs)


def _stems(plans: Sequence[Plan]) -> dict[str, str]:
    stems: dict[str, str] = {}
    for plan in plans:
        stem = "_".join(snake_case(part).strip("_") for part in plan.name.split(".")) or "call"
        # pytest would take an imported name that begins with "test" for a test.
        stems[plan.name] = unused(f"for_{stem}" if stem[:4] == "test" else stem, stems.values())
    return stems


def _function(name: str, parameters: Iterable[str], body: Iterable[str]) -> str:
    return "\n ".join([f"def {name}({', '.join(parameters)}):", *body])


def _define(file: _File, plan: Plan, domain: Domain, stem: str, what: str) -> list[str]:
    """Add the domain's strategies to the file, and return their names."""
    claim = file.imports.claim
    if domain.columns:
        names = [claim(f"{stem}_{variable.strip('_')}") for variable in plan.variables]
        pairs = zip(names, domain.columns, strict=True)
        file.add(
            "\n".join(f"{name} = {file.source(made)}" for name, made in pairs), f"What {what}."
        )
        return names
    name, values = claim(f"{stem}_{ARGUMENTS}"), ", ".join(plan.variables)
    options = list(domain.rows)
    for assignments in domain.composites:
        helper = claim(f"_{stem}_related")
        body = [f"{variable} = {file.source(value)}" for variable, value in assignments]
        decorator = file.imports.name(f"{STRATEGIES}:composite")
        file.add(f"@{decorator}\n" + _function(helper, [DRAW], [*body, f"return {values}"]))
        options.append(nodes.call(nodes.var(helper)))
    comment = f"What {what}: ({values})."
    is_short = len(comment) < LINE_WIDTH - 1
    file.add(f"{name} = {file.source(either(options))}", comment if is_short else f"What {what}.")
    return [name]


class _Tests:
    def __init__(self, file: _File, home: str, dropped: Collection[str]) -> None:
        self.owners: dict[str, tuple[str, bool]] = {}
        self.file = file
        self._home = home
        self._dropped = dropped

    def add(self, plan: Plan, stem: str, valid: list[str]) -> None:
        claims: list[Property | None] = list(plan.properties)
        known = [pair for pair in zip(plan.examples, plan.results, strict=True) if pair[1]]
        name = f"test_{stem}_{KNOWN}"
        if known and name not in self._dropped and name not in self.owners:
            self.owners[name] = (plan.name, False)
            fields = ", ".join(f"{RESULT}.{each}" for each in plan.viewed)
            check = f"{RESULT} = {{call}}; assert ({fields})" if fields else "assert {call}"
            self._add_table(name, plan, known, "expected", f"{check} == {{last}}")
        is_covered = name in self.owners and len(known) == len(plan.examples)
        has_law = any(f"test_{stem}_{c.name}" not in self._dropped for c in plan.properties)
        if not (name in self.owners or has_law):
            claims.insert(0, None)
        for claim in claims:
            name = f"test_{stem}_{claim.name if claim else ACCEPTS}"
            if name not in self._dropped and name not in self.owners:
                self.owners[name] = (plan.name, claim is None)
                head = self._decorators(
                    plan, plan.valid, valid, () if is_covered else plan.examples
                )
                is_covered = True
                comment = "A model proposed this property." if claim and claim.proposed else ""
                self._add(name, head, plan, plan.valid, self._body(plan, claim), comment)
        name = f"test_{stem}_{REJECTS}"
        if plan.refused and name not in self._dropped and name not in self.owners:
            self.owners[name] = (plan.name, False)
            refused = [(row, Node(nodes.REF, error)) for row, error in plan.refused]
            raises = self.file.imports.name("pytest:raises")
            self._add_table(name, plan, refused, "error", f"with {raises}({{last}}): {{call}}")

    def _add_table(
        self,
        name: str,
        plan: Plan,
        known: Sequence[tuple[Node, Node | None]],
        last: str,
        check: str,
    ) -> None:
        """`last` names the column that follows the arguments."""
        file, columns = self.file, [*plan.variables, unused(last, plan.variables)]
        rows = (map(file.source, filter(None, (*row.children, result))) for row, result in known)
        listed = "".join(f"({', '.join(row)}), " for row in rows)
        table = (
            f"@{file.imports.name('pytest:mark.parametrize')}({', '.join(columns)!r}, [{listed}])"
        )
        check = check.format(call=file.code(plan.call), last=columns[-1])
        file.add(f"{table}\n{_function(name, columns, [check])}")

    def _add(
        self, name: str, head: str, plan: Plan, domain: Domain, body: list[str], comment: str = ""
    ) -> None:
        if domain.columns:
            function = _function(name, plan.variables, body)
        else:
            function = _function(
                name, [ARGUMENTS], [f"{', '.join(plan.variables)} = {ARGUMENTS}", *body]
            )
        self.file.add(head + function, comment)

    def _strategy(self, name: str) -> str:
        return self.file.imports.name(f"{self._home}:{name}")

    def _decorators(
        self, plan: Plan, domain: Domain, names: list[str], examples: Sequence[Node]
    ) -> str:
        file = self.file
        keys = plan.variables if domain.columns else (ARGUMENTS,)

        def decorator(name: str, values: Iterable[str]) -> str:
            given = ", ".join(f"{key}={value}" for key, value in zip(keys, values, strict=True))
            return f"@{file.imports.name(f'hypothesis:{name}')}({given})\n"

        # A deadline would fail the test on a busy machine.
        lines = [f"@{file.imports.name('hypothesis:settings')}(deadline=None)\n"]
        lines.append(decorator("given", map(self._strategy, names)))
        for row in examples:
            lines.append(
                decorator("example", map(file.source, row.children if domain.columns else [row]))
            )
        return "".join(lines)

    def _statement(self, plan: Plan) -> str:
        call = self.file.code(plan.call)
        return call if call.endswith(")") else f"_ = {call}"

    def _body(self, plan: Plan, claim: Property | None) -> list[str]:
        file = self.file
        check = claim and file.code(claim.check)
        lines = []
        if claim and claim.remembers:
            lines.append(f"{BEFORE} = {file.imports.name('copy:deepcopy')}({claim.remembers})")
        uses_result = claim and not claim.remembers and RESULT in claim.check.source
        call = f"{RESULT} = {file.code(plan.call)}" if uses_result else self._statement(plan)
        if plan.errors:
            errors = ", ".join(map(file.imports.name, plan.errors))
            reject = file.imports.name("hypothesis:reject")
            lines += ["try:", f" {call}", f"except ({errors}):", f" {reject}()"]
        else:
            lines.append(call)
        return [*lines, f"assert {check}"] if check else lines
