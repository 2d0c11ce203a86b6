"""Gets as many statements as possible out of text that is partly, or almost, Python."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_END_OF_THINKING = re.compile(r"</think(?:ing)?>")
_FENCE = re.compile(r"\s*(?:```+|~~~+)\s*([\w+-]*)\s*")
_PYTHON = re.compile(r"(?:py\w*|doctest)?", re.IGNORECASE)
_TOKEN = re.compile(
    r"""\#[^\n]* | \\\n | [\n()\[\]{},=]
    | (?P<long>\"\"\"|''')(?:\\.|(?!(?P=long)).)*(?P<long_end>(?P=long))?
    | (?P<short>["'])(?:\\.|(?!(?P=short))[^\n])*(?P<short_end>(?P=short))?""",
    re.DOTALL | re.VERBOSE,
)
_INDENT = re.compile(r"[ \t]*")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_CLAUSE = re.compile(r"(?:else|elif|except|finally)\b")
_DEFINITION = re.compile(r"(?:async def|def|class) |@")
# A cut falls inside the last item or two; going further back only costs time.
_MENDING_ATTEMPTS = 8
# Python nests no deeper, so this is a model that has started to repeat itself.
_MAX_BRACKETS = 200


class _Line(NamedTuple):
    """A logical line, and ways to complete it in case it was cut off."""

    indent: int
    versions: list[str]
    unclosed: bool


def parsed(source: str) -> ast.Module | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def code_blocks(text: str) -> list[str]:
    """The fenced Python in a reply, or else all of it."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if parsed(text):
        return [text]
    # A chat template may have opened the block; a reply cut off while thinking has nothing else.
    text = _END_OF_THINKING.split(text)[-1].strip("\n") or text
    blocks: list[list[str]] = [[]]
    languages = [""]
    for line in text.split("\n"):
        if fence := _FENCE.fullmatch(line):
            if fence[1] and len(blocks) % 2 == 0:  # the block before was never closed
                blocks.append([])
                languages.append("")
            blocks.append([])
            languages.append(fence[1])
        else:
            blocks[-1].append(line.removesuffix("```"))
    pairs = zip(blocks[1::2], languages[1::2], strict=True)
    fenced = ["\n".join(block) for block, language in pairs if _PYTHON.fullmatch(language)]
    if len(blocks) == 2 and not languages[1]:  # the prompt may have opened this fence
        fenced.insert(0, "\n".join(blocks[0]))
    return [block for block in fenced if block.strip()] or ["\n".join(blocks[0])]


def statements(code: str, header: str = "") -> list[ast.stmt]:
    """An indented start is taken as the body of `header`."""
    if parsed(code) is None and re.search(r"^\s*>>> ", code, re.MULTILINE):
        code = _without_prompts(code)
    first = re.search(r"^([ \t]*)[^\s#]", code, re.MULTILINE)
    if first and first[1]:
        opening = header.strip() if parsed(f"{header.strip()}\n pass") else "def test_case():"
        code = f"{opening}\n{code}"
    tree = parsed(code)
    return tree.body if tree else _block(list(_logical_lines(code)))


def ends_unclosed(code: str) -> bool:
    """Whether it stops inside a string or a bracket."""
    return any(line.unclosed for line in list(_logical_lines(code))[-1:])


def _without_prompts(text: str) -> str:
    """Doctest examples as statements, with what they show as assertions."""
    example = r"^[ \t]*>>> (.*(?:\n[ \t]*\.\.\.(?: .*)?$)*)((?:\n(?![ \t]*>>>)[ \t]*\S.*)*)"
    lines = []
    for source, shown in re.findall(example, text, re.MULTILINE):
        source, shown = re.sub(r"\n[ \t]*\.\.\. ?", "\n", source), shown.strip()
        if shown.startswith("Traceback"):
            lines += ["with pytest.raises(Exception):", "    " + source.replace("\n", "\n    ")]
        elif not source.startswith("print(") and _is_literal(shown):
            comparison = f"assert ({source}\n) == ({shown}\n)"
            lines.append(comparison if parsed(comparison) else source)
        else:
            lines.append(source)
    return "\n".join(lines)


def _is_literal(text: str) -> bool:
    tree = parsed(text)
    others = (ast.Name, ast.Assign)
    return bool(tree and tree.body and not any(isinstance(n, others) for n in ast.walk(tree)))


def _logical_lines(code: str) -> Iterator[_Line]:
    start = 0
    while start < len(code):
        indent = _indent(code, start)
        start += indent
        opened: list[str] = []
        cuts: list[tuple[int, str]] = []
        end, stop, quote = len(code), None, ""
        for token in _TOKEN.finditer(code, start):
            text, position = token[0], token.end()
            if len(opened) > _MAX_BRACKETS:
                return
            if text == "\n":
                # A line no deeper than the statement's first means that a bracket was left open.
                depth = _indent(code, position)
                following = code[position + depth : position + depth + 1]
                if quote or not opened or (depth <= indent and following.isidentifier()):
                    end = token.start()
                    break
                stop = None
            elif text in _CLOSERS:
                opened.append(_CLOSERS[text])
                cuts.append((position, "".join(reversed(opened))))
            elif text in ")]}":
                del opened[-1:]
            elif text in ",=":
                if text == "," or not opened:
                    cuts.append((token.start(), "".join(reversed(opened))))
            elif text.startswith("#"):
                stop = token.start()
            elif not (token["long_end"] or token["short_end"]):
                quote = token["long"] or token["short"] or ""
        if whole := code[start : end if stop is None else stop].rstrip():
            ending = quote + "".join(reversed(opened))
            shorter = [code[start:at] + closers for at, closers in cuts[::-1][:_MENDING_ATTEMPTS]]
            others = shorter if ending or end == len(code) else []
            yield _Line(indent, [whole + ending, *others], bool(ending))
        start = end + 1


def _indent(code: str, start: int) -> int:
    match = _INDENT.match(code, start)
    return len(match[0]) if match else 0


def _block(lines: Sequence[_Line]) -> list[ast.stmt]:
    result: list[ast.stmt] = []
    decorators: list[ast.expr] = []
    index = 0
    while index < len(lines):
        line = lines[index]
        text = line.versions[0]
        index = end = index + 1
        while text.endswith(":") and end < len(lines) and lines[end].indent > line.indent:
            end += 1
        body, index = _block(lines[index:end]), end
        if _CLAUSE.match(text):
            _attach(result, text, body or [ast.Pass()])
        elif text.startswith("@"):
            tree = parsed(text[1:])
            decorators += [s.value for s in (tree.body if tree else ()) if isinstance(s, ast.Expr)]
        elif text.endswith(":"):
            result += _compound(text, body, decorators if _DEFINITION.match(text) else [])
            decorators = []
        else:
            tree = next(filter(None, map(parsed, line.versions)), None)
            result += tree.body if tree else []
    return result


def _compound(header: str, body: list[ast.stmt], decorators: list[ast.expr]) -> list[ast.stmt]:
    tree = parsed(f"{header}\n pass" + ("\nfinally:\n pass" if header == "try:" else ""))
    if tree is None or not hasattr(tree.body[0], "body"):
        return body
    vars(tree.body[0]).update(body=body or [ast.Pass()])
    if decorators:
        vars(tree.body[0]).update(decorator_list=decorators)
    return tree.body


def _attach(before: list[ast.stmt], header: str, body: list[ast.stmt]) -> None:
    owner = before[-1] if before else None
    while isinstance(owner, ast.If) and len(owner.orelse) == 1:
        owner = owner.orelse[0]
    if isinstance(owner, ast.Try) and header.startswith("except"):
        tree = parsed(f"try:\n pass\n{header}\n pass") or ast.parse("try: 0\nexcept Exception: 0")
        for handler in getattr(tree.body[0], "handlers", ()):
            handler.body = body
            owner.handlers.append(handler)
    elif isinstance(owner, ast.Try) and header == "finally:":
        owner.finalbody = body
    elif isinstance(owner, ast.If) and header.startswith("elif") and header.endswith(":"):
        owner.orelse = _compound(header.removeprefix("el"), body, [])
    elif isinstance(owner, ast.If | ast.For | ast.While | ast.Try) and header == "else:":
        owner.orelse = body
