"""Puts probes between statements, and notes the control flow on the way."""

from __future__ import annotations

import ast

from . import emit
from .expressions import Decision, Expressions, constant_truth
from .goals import BRANCH, ENTRY, EXIT, LINE, Goal
from .ledger import Body, Ledger
from .sites import FORGET, NAMES, TAKE, Case, Gate, Sites

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_Block = list[ast.stmt]
_Ends = list[int]  # the goals from which control passes to whatever comes next


class Statements:
    def __init__(self, ledger: Ledger, sites: Sites) -> None:
        self._ledger = ledger
        self._sites = sites
        self._expressions = Expressions(ledger, sites)
        self._body = Body(scope="", prefix="", first_line=1)
        self._latest = ENTRY  # the LINE goal made last

    def module(self, tree: ast.Module) -> None:
        docstring, block = self._whole(tree, self._body)
        # Nothing but the docstring may come before these.
        futures = [node for node in block if _is_future(node)]
        tree.body = docstring + futures + [node for node in block if not _is_future(node)]

    def _whole(self, node: ast.Module | _Definition, body: Body) -> tuple[_Block, _Block]:
        """Rewrite a body; return its docstring, if any, and the rest."""
        outer, self._body = self._body, body
        self._ledger.bodies.append(body)
        start = 0 if ast.get_docstring(node, clean=False) is None else 1
        block, ends = self._block(node.body[start:], [ENTRY])
        self._join(ends, EXIT)
        self._body = outer
        return node.body[:start], block

    def _block(self, nodes: _Block, ends: _Ends) -> tuple[_Block, _Ends]:
        block = []
        for node in nodes:
            for decorator in getattr(node, "decorator_list", ()):
                ends = [self._line(decorator.lineno, ends)]
                block.append(emit.hit(ends[0], decorator))
            goal = self._line(node.lineno, ends)
            block += [emit.hit(goal, node), node]
            ends = self._statement(node, goal)
        return block, ends

    def _line(self, line: int, ends: _Ends, text: str = "") -> int:
        source, body = self._ledger.source, self._body
        # Dead code still gets a predecessor, or it would pass for the start of a function.
        after = body.opener if ends == [ENTRY] else ends or [self._latest]
        goal = Goal(LINE, source.first(line), source.last(line), body.scope, text=text)
        self._latest = self._ledger.add(goal, after)
        body.lines.append(self._latest)
        self._join(ends, self._latest)
        self._expressions.enter(body.scope, self._latest)
        return self._latest

    def _join(self, ends: _Ends, target: int) -> None:
        self._body.edges += [(end, target) for end in ends]

    def _fork(self, header: int, text: str, decision: Decision | None) -> tuple[int, int]:
        ledger = self._ledger
        ledger.items[header] = ledger.items[header]._replace(text=text)
        true, false = ledger.add_outcomes(ledger.items[header]._replace(kind=BRANCH), [header])
        self._body.edges += [(header, true), (header, false)]
        if decision:
            ledger.deciders[true], ledger.deciders[false] = decision.for_true, decision.for_false
        return true, false

    def _statement(self, node: ast.stmt, goal: int) -> _Ends:
        if isinstance(node, (ast.If, ast.While, ast.For, ast.AsyncFor)):
            return self._branching(node, goal)
        if isinstance(node, ast.Match):
            return self._match(node, goal)
        if hasattr(node, "handlers"):  # ast.TryStar has no name before Python 3.11
            return self._try(node, goal)  # type: ignore[arg-type]
        if isinstance(node, (ast.With, ast.AsyncWith)):
            for item in node.items:
                self._expressions.visit(item)
            node.body, ends = self._block(node.body, [goal])
            return ends or [goal]  # the manager may swallow an exception
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            self._definition(node, goal)
            return [goal]
        self._simple(node)
        return self._jump(node, goal)

    def _simple(self, node: ast.stmt) -> None:
        expressions = self._expressions
        if isinstance(node, ast.Assert):
            node.test = expressions.test(node.test).node
            node.msg = node.msg and expressions.value(node.msg)
        elif isinstance(node, ast.AnnAssign):
            node.value = node.value and expressions.value(node.value)
        elif isinstance(node, ast.Assign) and _unpacks(node):
            node.value = expressions.consumed("unpack", node.value, node.targets[0])
            node.targets = [expressions.value(target) for target in node.targets]
        elif isinstance(node, ast.Global):
            self._body.globals.update(node.names)
        elif type(node).__name__ != "TypeAlias":
            expressions.visit(node)

    def _jump(self, node: ast.stmt, goal: int) -> _Ends:
        body = self._body
        if isinstance(node, ast.Break):
            body.loops[-1][1].append(goal)
        elif isinstance(node, ast.Continue):
            self._join([goal], body.loops[-1][0])
        elif isinstance(node, (ast.Return, ast.Raise)):
            self._join([goal], EXIT)
            if isinstance(node, ast.Raise) and body.catchers:
                self._ledger.caught_at[goal] = body.catchers[-1]
        else:
            return [goal]
        return []

    def _branching(self, node: ast.If | ast.While | ast.For | ast.AsyncFor, goal: int) -> _Ends:
        expressions = self._expressions
        settled = decision = None
        if isinstance(node, (ast.If, ast.While)):
            origin, text = node.test, expressions.text(node.test)
            settled, decision = constant_truth(node.test), expressions.test(node.test)
            node.test = decision.node
        else:
            origin, text = node.iter, expressions.text(node.iter)
            node.iter = expressions.consumed("iterate", node.iter, node.target)
        if settled is None:
            true, false = self._fork(goal, text, decision)
            on_true, on_false = emit.take(true, origin), emit.take(false, origin)
            into_body, into_else = [true], [false]
        else:
            on_true, on_false = [], []
            into_body, into_else = ([goal], []) if settled else ([], [goal])
        if isinstance(node, ast.If):
            block, ends = self._block(node.body, into_body)
        else:
            on_true.append(emit.do(emit.burn(), origin))
            block, ends = self._loop(node.body, goal, into_body)
            if settled:
                on_true.append(emit.do(emit.call(TAKE, goal), origin))  # each turn of a path
                self._join([goal], EXIT)  # control dependence needs a way out of every loop
        otherwise, else_ends = self._block(node.orelse, into_else)
        node.body, node.orelse = on_true + block, on_false + otherwise
        return ends + else_ends

    def _loop(self, nodes: _Block, header: int, ends: _Ends) -> tuple[_Block, _Ends]:
        self._body.loops.append((header, []))
        block, ends = self._block(nodes, ends)
        self._join(ends, header)
        return block, self._body.loops.pop()[1]

    def _match(self, node: ast.Match, goal: int) -> _Ends:
        node.subject = self._expressions.value(node.subject)
        cases = []
        unmatched, ends = [goal], []
        previous = None
        for case in node.cases:
            pattern = case.pattern
            text = self._ledger.source.segment(pattern)
            tried = self._line(pattern.lineno, unmatched, text)
            decision = None
            if case.guard:
                text += f" if {self._expressions.text(case.guard)}"
                decision = self._expressions.test(case.guard)
                case.guard = decision.node
            if decision or not _is_irrefutable(pattern):
                true, false = self._fork(tried, text, decision)
                prelude = emit.take(true, pattern)
                prelude.append(emit.do(emit.call(FORGET, true, None), pattern))
                into_body, unmatched = [true], [false]
            else:
                true, prelude, into_body, unmatched = -1, [], [tried], []
                self._ledger.source.exclude_if_hollow(pattern.lineno, case.body)
            block, case_ends = self._block(case.body, into_body)
            case.body = prelude + block
            ends += case_ends
            current = Case(pattern, pattern.lineno, tried, true)
            cases += [self._gate(Gate(previous, current), pattern), case]
            previous = current
        if unmatched:
            cases.append(self._gate(Gate(previous, None), node.cases[-1].pattern))
        node.cases = cases
        return ends + unmatched

    def _gate(self, gate: Gate, origin: ast.AST) -> ast.match_case:
        self._sites.gates.append(gate)
        return emit.gate(len(self._sites.gates) - 1, origin)

    def _try(self, node: ast.Try, goal: int) -> _Ends:
        body, ledger = self._body, self._ledger
        catchers, start = body.catchers, len(body.lines)
        body.catchers = catchers + [handler.lineno for handler in node.handlers[:1]]
        node.body, ends = self._block(node.body, [goal])
        body.catchers = catchers
        guarded = tuple(body.lines[start:])
        handled = []
        for handler in node.handlers:
            handled += self._handler(handler, goal, guarded)
        node.orelse, ends = self._block(node.orelse, ends)
        ends = ends + handled
        if node.finalbody:
            first = len(ledger.items)
            node.finalbody, final_ends = self._block(node.finalbody, ends or [goal])
            if not ends:
                self._join(final_ends, EXIT)
                return []
            self._join([goal], first)  # it runs however the body ends
            return final_ends
        return ends

    def _handler(self, node: ast.ExceptHandler, attempt: int, guarded: tuple[int, ...]) -> _Ends:
        text = self._expressions.text(node.type) if node.type else ""
        clause = self._line(node.lineno, [attempt], text)
        self._ledger.after[clause] = guarded
        self._body.handlers.append(clause)
        if node.type:
            # As in coverage.py, a clause has run once it is tried, whether or not it matches.
            node.type = emit.marking(clause, self._expressions.value(node.type))
        block, ends = self._block(node.body, [clause])
        node.body = block if node.type else [emit.hit(clause, node), *block]
        return ends

    def _definition(self, node: _Definition, goal: int) -> None:
        outer, expressions = self._body, self._expressions
        first_line = self._ledger.source.first([*node.decorator_list, node][0].lineno)
        name = node.name if node.name in outer.globals else outer.prefix + node.name
        node.decorator_list = [expressions.value(item) for item in node.decorator_list]
        if isinstance(node, ast.ClassDef):
            node.bases = [expressions.value(base) for base in node.bases]
            for keyword in node.keywords:
                expressions.visit(keyword)
            body = Body(outer.scope, f"{name}.", first_line, (goal,))
            # A metaclass's namespace must not be asked for the probes' names.
            prelude: ast.stmt = emit.at(ast.Global(list(NAMES)), node)
        else:
            expressions.defaults(node.args)
            body = Body(name, f"{name}.<locals>.", first_line, (goal,) if outer.scope else ())
            prelude = emit.do(emit.burn(), node)
        docstring, block = self._whole(node, body)
        node.body = [*docstring, prelude, *block]


def _is_future(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__" and not node.level


def _unpacks(node: ast.Assign) -> bool:
    displays = (ast.Tuple, ast.List)
    return isinstance(node.targets[0], displays) and not isinstance(node.value, displays)


def _is_irrefutable(pattern: ast.pattern) -> bool:
    if isinstance(pattern, ast.MatchOr):
        return _is_irrefutable(pattern.patterns[-1])
    if isinstance(pattern, ast.MatchAs):
        return pattern.pattern is None or _is_irrefutable(pattern.pattern)
    return False
