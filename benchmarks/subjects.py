"""The corpus: which modules, which pins, and what peers published for them."""

import argparse
import csv
import json
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent

# Column of modules.csv -> its title in a summary.
PUBLISHED = {
    "codamosa_codex": "CodaMosa, Codex",
    "codamosa_gpt4o": "CodaMosa, GPT-4o",
    "coverup_gpt4o": "CoverUp, GPT-4o",
}


@dataclass(frozen=True)
class Subject:
    project: str
    module: str
    quick: bool
    published: dict[str, float]


def pins() -> dict[str, list[str]]:
    return json.loads((HERE / "corpus" / "projects.json").read_text())


def corpus() -> list[Subject]:
    """Every module, the quick ones first, so that a run cut short still has that set whole."""
    with (HERE / "corpus" / "modules.csv").open(newline="") as file:
        subjects = [
            Subject(
                row["project"],
                row["module"],
                row["quick"] == "1",
                {column: float(row[column]) for column in PUBLISHED},
            )
            for row in csv.DictReader(file)
        ]
    return sorted(subjects, key=lambda subject: not subject.quick)


def in_set(name: str) -> list[Subject]:
    return [subject for subject in corpus() if subject.quick or name == "all"]


def named(modules: str) -> list[Subject]:
    """An argparse type for a comma-separated list of corpus modules."""
    known = {subject.module: subject for subject in corpus()}
    names = dict.fromkeys(modules.split(","))
    if unknown := [name for name in names if name not in known]:
        raise argparse.ArgumentTypeError(f"not in the corpus: {', '.join(unknown)}")
    return [known[name] for name in names]
