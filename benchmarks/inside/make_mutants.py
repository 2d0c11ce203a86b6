"""make_mutants.py SOURCE COUNT RESULT: a fixed sample of cosmic-ray's mutants of a whole file."""

import json
import random
import sys
import tokenize
from pathlib import Path

from cosmic_ray import plugins
from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code


def main(source: str, count: str, result: str) -> None:
    with tokenize.open(source) as file:
        code = file.read()
    parts = list(ast_nodes(get_ast(code)))
    places = []
    for name in sorted(plugins.operator_names()):
        kind = plugins.get_operator(name)
        if not kind.arguments():  # the others must be told which variables to change
            found = sum(1 for part in parts for _ in kind().mutation_positions(part))
            places += [(kind, occurrence) for occurrence in range(found)]
    random.Random(0).shuffle(places)
    mutants = []
    for kind, occurrence in places:
        mutated = mutate_code(code, kind(), occurrence)
        if mutated and mutated != code and _compiles(mutated):
            mutants.append(mutated)
        if len(mutants) == int(count):
            break
    Path(result).write_text(json.dumps(mutants))


def _compiles(code: str) -> bool:
    try:
        compile(code, "mutant", "exec")
    except SyntaxError:
        return False
    return True


if __name__ == "__main__":
    main(*sys.argv[1:])
