"""Draws written test functions at random, for a reader to judge beside the code under test."""

import argparse
import ast
from collections.abc import Iterator
from pathlib import Path
from random import Random


def tests_in(folder: Path) -> Iterator[tuple[Path, int, str]]:
    for path in sorted(folder.glob("test_*.py")):
        text = path.read_text("utf-8")
        for part in ast.parse(text).body:
            if isinstance(part, ast.FunctionDef) and part.name.startswith("test"):
                first = min(each.lineno for each in (part, *part.decorator_list))
                yield path, first, "\n".join(text.split("\n")[first - 1 : part.end_lineno])


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folders", nargs="+", type=Path)
    options.add_argument("--count", type=int, default=60)
    options.add_argument("--seed", type=int, default=1)
    args = options.parse_args()
    found = [test for folder in args.folders for test in tests_in(folder)]
    drawn = Random(args.seed).sample(found, min(args.count, len(found)))
    print(f"# {len(drawn)} of {len(found)} test functions")
    for number, (path, line, source) in enumerate(sorted(drawn), 1):
        print(f"\n# {number}. {path}:{line}\n{source}")


if __name__ == "__main__":
    main()
