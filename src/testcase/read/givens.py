"""Reads the many ways to patch something, or to prepare files, as the givens of a case."""

from __future__ import annotations

import ast
from pathlib import PurePosixPath

from .. import nodes as n
from ..givens import REPLACES, SETS_VARIABLE, given_for
from ..nodes import Node, is_literal
from .collector import Collector
from .conversion import Converter, Inexpressible
from .flattening import argument, last_name
from .scope import MAGIC_MOCK, MOCK, MONKEYPATCH, WORKING_FOLDER

_ENVIRONMENT = n.ref("os", "environ")
_NOT_THE_MOCKS = {"target", "attribute", "new", "new_callable", "create", "autospec", "spec_set"}


class Givens:
    def __init__(self, builder: Collector, converter: Converter) -> None:
        self._builder = builder
        self._scope = builder.scope
        self._convert = converter.node
        self._peek = Converter(builder.scope).node
        self.functions: set[str] = set()  # variables that hold a function written in the text

    def peek(self, tree: ast.expr | None) -> Node:
        """Its value, without adding steps; `NONE` if that is not possible."""
        try:
            return self._builder.resolved(self._peek(tree)) if tree else n.NONE
        except Inexpressible:
            return n.NONE

    def is_patch(self, tree: ast.expr) -> bool:
        callee = self.peek(tree.func) if isinstance(tree, ast.Call) else n.NONE
        return callee.kind == n.REF and callee.value.startswith(f"{MOCK}:patch")

    def patch(self, call: ast.Call) -> Node | None:
        """Applies any form of `mock.patch`, and returns what it gives."""
        form = self.peek(call.func).value.rpartition(".")[2]
        target = argument(call, 0, "in_dict" if form == "dict" else "target")
        if form == "dict":
            return self._patch_dict(self._object(target), call)
        if form == "multiple":
            for item in call.keywords:
                if item.arg and item.arg not in _NOT_THE_MOCKS:
                    self.replace(self._object(target), item.arg, self._replacement(item.value))
            return None
        new = argument(call, 2 if form == "object" else 1, "new")
        if form == "object":
            owner, name = self._object(target), self._text(argument(call, 1, "attribute"))
        else:
            owner, name = self._split(self._text(target))
        if new:
            return self.replace(owner, name, self._replacement(new))
        factory = argument(call, len(call.args), "new_callable")
        mock = n.call(self._convert(factory)) if factory else MAGIC_MOCK
        later = []
        for item in call.keywords:
            if (
                item.arg
                and item.arg not in _NOT_THE_MOCKS
                and self.peek(item.value).value is not ...
            ):
                value = self._builder.resolved(self._convert(item.value, lenient=True))
                if n.uses_variables(value):
                    later.append((item.arg, value))
                else:
                    mock = n.extended(mock, n.keyword(item.arg, value))
        result = self.replace(self._class_of(owner) or owner, name, mock)
        for setting, value in later:
            self._assign(n.attr(result, "side_effect" if setting == "wraps" else setting), value)
        return result

    def monkeypatch(self, call: ast.Call) -> bool:
        """Applies the call if it is one of `monkeypatch`'s."""
        if not isinstance(call.func, ast.Attribute) or self.peek(call.func.value) != MONKEYPATCH:
            return False
        match call.func.attr, call.args:
            case "setattr", [target, name, value, *_]:
                self.replace(self._object(target), self._text(name), self._replacement(value))
            case "setattr", [target, value]:
                self.replace(*self._split(self._text(target)), self._replacement(value))
            case "setenv", [name, value, *_]:
                self.set_item(_ENVIRONMENT, self._convert(name), self._convert(value))
            case "delenv", [name, *_]:
                self._give(SETS_VARIABLE, self._text(name), n.NONE)
            case "setitem", [owner, key, value]:
                self.set_item(self._convert(owner), self._convert(key), self._convert(value))
            case "chdir", [folder] if self._path(self.peek(folder)) != PurePosixPath():
                self._builder.let(None, n.call(n.ref("os", "chdir"), self._convert(folder)))
        return True

    def set_item(self, owner: Node, key: Node, value: Node) -> None:
        name, text = self._builder.resolved(key), self._builder.resolved(value)
        if owner == _ENVIRONMENT and name.kind == text.kind == n.CONST:
            self._give(SETS_VARIABLE, str(name.value), n.const(str(text.value)))
        else:
            self._assign(Node(n.OPERATOR, "[]", (owner, key)), value)

    def set_attribute(self, owner: Node, name: str, tree: ast.expr) -> None:
        """A plain assignment is a patch too, unless it only sets the project's own data."""
        if not _dotted(owner):
            self._assign(n.attr(owner, name), self._convert(tree, lenient=True))
            return
        value = self._replacement(tree)
        own = _dotted(owner).startswith(f"{self._scope.module}:") and owner.kind == n.REF
        if own and is_literal(self._builder.resolved(value)):
            self._assign(n.attr(owner, name), value)
        else:
            self.replace(owner, name, value)

    def replace(self, owner: Node, name: str, value: Node) -> Node:
        """Returns an expression for the replacement."""
        builder, place = self._builder, n.attr(owner, name)
        target = _dotted(place)
        if not target:  # an object that the test made itself
            self._assign(place, value)
            return place
        value = builder.resolved(value)
        definition = builder.definitions.get(value.value, value) if value.kind == n.VAR else value
        if target == _dotted(definition) or _is_original(definition, target):
            return value  # the text is putting the original back
        if self._give(REPLACES, target, definition):
            return self._scope.member(owner, name)
        if not n.uses_variables(value):
            builder.add(Node(n.PATCH, target, (value,)))
        elif value.kind == n.VAR and not n.uses_variables(definition) and self._is_new(target):
            # The variable becomes another name for the replacement.
            index = max(i for i, part in enumerate(builder.parts) if part[:2] == (n.LET, value[1]))
            builder.add(Node(n.PATCH, target, (definition,)))
            builder.parts[index:] = [
                builder.parts[-1],
                n.let(value.value, n.var(target)),
                *builder.parts[index + 1 : -1],
            ]
            del builder.definitions[value.value]
        elif any(_dotted(each) == target for each in builder.definitions.values()):
            # The text has kept the original, which must not be the replacement by then.
            builder.add(Node(n.PATCH, target, (Node(n.REF, target),)))
            self._assign(place, value)
            return value
        else:
            # The patch is what gets checked and undone; a step then supplies the local value.
            builder.add(Node(n.PATCH, target, (MAGIC_MOCK,)))
            is_method = target.replace(":", ".").split(".")[-2].lstrip("_")[:1].isupper()
            if is_method or value.value not in self.functions:
                self._assign(place, value)
                return value
            self._assign(n.attr(n.var(target), "side_effect"), value)
        return n.var(target)

    def prepare_file(self, call: Node) -> bool:
        """Takes writing a literal to the working folder as a given, if nothing has run yet."""
        callee, *arguments = self._builder.resolved(call).children or [n.NONE]
        path = self._path(callee.owner) if callee.kind == n.ATTR else None
        if not path or not path.parts or path.is_absolute() or ".." in path.parts:
            return False
        if any(part[:2] in ((n.LET, None), (n.FILE, str(path))) for part in self._builder.parts):
            return False
        given = given_for(callee.value, str(path), arguments[0] if arguments else n.NONE)
        if given and given.kind == n.FILE:  # which implies its folders
            implied = [Node(n.FOLDER, str(parent)) for parent in path.parents]
            self._builder.parts = [part for part in self._builder.parts if part not in implied]
        if given and given not in self._builder.parts:
            self._builder.add(given)
        return given is not None

    def _give(self, action: str, name: str, value: Node) -> bool:
        """Whether some kind of given says that."""
        if given := given_for(action, name, value):
            self._builder.add(given)
        return given is not None

    def _path(self, node: Node) -> PurePosixPath | None:
        """Where it points, relative to the working folder."""
        match node:
            case (n.VAR, name, _) if name in self._builder.definitions:
                return self._path(self._builder.definitions[name])
            case (n.OPERATOR, "/", (left, (n.CONST, str(name), _))):
                folder = self._path(left)
                return folder and folder / name
        return PurePosixPath() if node == WORKING_FOLDER else None

    def _patch_dict(self, owner: Node, call: ast.Call) -> Node:
        tree = argument(call, 1, "values")
        values = self._builder.resolved(self._convert(tree)) if tree else n.mapping(())
        if values.kind != n.DICT:
            raise Inexpressible
        for item in call.keywords:
            if item.arg and item.arg != "clear" and item.value is not tree:
                values = n.extended(values, n.pair(n.const(item.arg), self._convert(item.value)))
        if _dotted(owner) == "sys:modules":  # the import system would not see a replacement
            raise Inexpressible
        if _dotted(owner) and not _dotted(owner).endswith(("os.environ", "os:environ")):
            if not self.peek(argument(call, 2, "clear")).value:
                values = Node(n.OPERATOR, "|", (owner, values))
            return self.replace(*self._split(_dotted(owner)), values)
        for pair in values.children:
            self.set_item(_ENVIRONMENT if _dotted(owner) else owner, *pair.children)
        return owner

    def _replacement(self, tree: ast.expr) -> Node:
        if isinstance(tree, ast.Lambda):
            parameters = {part.arg for part in ast.walk(tree.args) if isinstance(part, ast.arg)}
            names = {part.id for part in ast.walk(tree.body) if isinstance(part, ast.Name)}
            result = self.peek(tree.body)
            known = result != n.NONE or isinstance(tree.body, ast.Constant)
            if known and not names & parameters and not n.uses_variables(result):
                return n.call(n.ref(MOCK, "Mock"), n.keyword("return_value", result))
        return MAGIC_MOCK if last_name(tree) == "DEFAULT" else self._convert(tree, lenient=True)

    def _class_of(self, owner: Node) -> Node | None:
        """A method is patched on its class, where the rules on what may be patched can see it."""
        definition = self._builder.definitions.get(owner.value) if owner.kind == n.VAR else None
        maker = definition.callee if definition and definition.kind == n.CALL else n.NONE
        is_class = maker.kind == n.REF and maker.value.partition(":")[2][:1].isupper()
        return (
            maker
            if is_class
            and "." not in maker.value.partition(":")[2]
            and (not maker.value.startswith(MOCK))
            else None
        )

    def _is_new(self, target: str) -> bool:
        return all(part[:2] != (n.PATCH, target) for part in self._builder.parts)

    def _assign(self, place: Node, value: Node) -> None:
        self._builder.add(Node(n.ASSIGN, None, (place, value)))

    def _text(self, tree: ast.expr | None) -> str:
        kind, value, _ = self.peek(tree)
        if kind != n.CONST or not isinstance(value, str) or not value:
            raise Inexpressible
        return value

    def _object(self, tree: ast.expr | None) -> Node:
        if tree is None or (self.peek(tree).kind == n.CONST and self.peek(tree) != n.NONE):
            path = self._text(tree)
            whole = "." not in path or path == self._scope.module
            return n.ref(path) if whole else Node(n.REF, self._scope.dotted(path))
        return self._convert(tree)

    def _split(self, path: str) -> tuple[Node, str]:
        module, _, inner = (path if ":" in path else self._scope.dotted(path)).partition(":")
        owner, _, name = inner.rpartition(".")
        if not (module and name):
            raise Inexpressible
        return n.ref(module, owner), name


def _dotted(node: Node) -> str:
    """The REF value for a chain of attributes that starts at a REF, else an empty string."""
    if node.kind == n.ATTR and (owner := _dotted(node.children[0])):
        return f"{owner}{'' if owner.endswith(':') else '.'}{node.value}"
    return str(node.value) if node.kind == n.REF else ""


def _is_original(value: Node, target: str) -> bool:
    return target.startswith("sys:std") and _dotted(value) == f"sys:__{target[4:]}__"
