"""Draws written test functions at random, for a reader to judge beside the code under test."""

import argparse
import ast
import json
import re
from collections.abc import Iterator
from pathlib import Path
from random import Random

Function = ast.FunctionDef | ast.AsyncFunctionDef
_BLOCK = re.compile(r"^```\w*\n(.*?)(?:^```\s*$|\Z)", re.DOTALL | re.MULTILINE)


def functions_in(text: str) -> Iterator[tuple[str, int, Function]]:
    """Each test's name as pytest gives it, and its first line. A broken text has none."""

    def within(body: list[ast.stmt], prefix: str) -> Iterator[tuple[str, int, Function]]:
        for part in body:
            if isinstance(part, ast.ClassDef):
                yield from within(part.body, f"{prefix}{part.name}::")
            elif isinstance(part, Function) and part.name.startswith("test"):
                first = min(each.lineno for each in (part, *part.decorator_list))
                yield prefix + part.name, first, part

    try:
        return within(ast.parse(text).body, "")
    except SyntaxError:
        return iter(())


def code_in(reply: str) -> str:
    return "\n".join(_BLOCK.findall(reply)) or reply


def names_in(reply: Path) -> set[str]:
    """Of the tests in a suite, a reply or a recording, which need not parse."""
    text = reply.read_text("utf-8")
    if reply.suffix == ".jsonl":
        entries = map(json.loads, filter(None, text.split("\n")))
        text = "\n".join(entry.get("reply") or "" for entry in entries)
    return set(re.findall(r"^\s*(?:async )?def (test\w*)", text, re.MULTILINE))


def tests_in(folder: Path) -> Iterator[tuple[Path, int, str, str]]:
    for path in sorted(folder.glob("test_*.py")):
        text = path.read_text("utf-8")
        for name, first, part in functions_in(text):
            yield path, first, name, "\n".join(text.split("\n")[first - 1 : part.end_lineno])


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    add = options.add_argument
    add("folders", nargs="+", type=Path)
    add("--count", type=int, default=60)
    add("--seed", type=int, default=1)
    add("--new", choices=["only", "never"], help="the tests whose names are not in the reply")
    add("--reply", type=Path, help="a suite or a recording (replies.jsonl beside each folder)")
    args = options.parse_args()
    if args.reply and not args.new:
        options.error("--reply needs --new")
    found = []
    for folder in args.folders:
        tests = list(tests_in(folder))
        if args.new:
            if not (reply := args.reply or folder.absolute().parent / "replies.jsonl").is_file():
                options.error(f"there is no {reply}: name the reply with --reply")
            given, wanted = names_in(reply), args.new == "never"
            tests = [test for test in tests if (test[2].rpartition("::")[2] in given) == wanted]
        found += tests
    drawn = Random(args.seed).sample(found, min(args.count, len(found)))
    print(f"# {len(drawn)} of {len(found)} test functions")
    for number, (path, line, name, source) in enumerate(sorted(drawn), 1):
        print(f"\n# {number}. {path}:{line} {name}\n{source}")


if __name__ == "__main__":
    main()
