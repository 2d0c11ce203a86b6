"""What a strong model's replies to covsearch's own prompts add to clean coverage.

With --export it only writes each module's prompts.jsonl, to be answered elsewhere.
"""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean

from . import clean, replies, runs, scoring, subjects
from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .subjects import HERE

SEARCH, REPLIES, BOTH = "search", "replies", "both"
_BLOCK = re.compile(r"```python\n(.*?)```", re.DOTALL)
_FAILED = re.compile(r"^(?:FAILED|ERROR) (\S+?\.py)(::.*?)?(?: - .*)?$", re.MULTILINE)


def as_written(bench: Bench, run: Path, judge: Path, texts: list[str], trial: clean.Trial) -> float:
    """Each reply is a file. Its tests that fail are left out, as their author would do."""
    folder = empty_folder(run / trial.name)
    (folder / "out").mkdir()
    for number, text in enumerate(texts):
        (folder / f"out/test_{number}.py").write_text("\n".join(_BLOCK.findall(text)), "utf-8")
    command = [trial.python, "-m", "pytest", "out", "-rfE", "--continue-on-collection-errors"]
    log = folder / "first.log"
    options = [*scoring.ISOLATED, *scoring.PYTEST_OPTIONS]
    bench.jail.run(folder, [*command, *options], log=log, timeout=scoring.SUITE_TIMEOUT)
    failed = _FAILED.findall(log.read_text(errors="replace"))
    left_out = [f"--deselect={file}{test}" if test else f"--ignore={file}" for file, test in failed]
    return clean.judged(bench, folder, judge, trial, *left_out).clean


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("--judge", type=Path, default=HERE / "judge", help="the folder of another plug-in `smells`")
    add("--replies", type=Path, default=HERE / "corpus/replies", help="a folder with replies.jsonl")
    add("--modules", type=subjects.named, help="comma-separated, in place of those with replies")
    add("--export", action="store_true")
    add(
        "--rounds", type=int, default=1, help="that the replies took: the search alone gets as long"
    )
    add("--variants", nargs="+", choices=[SEARCH, REPLIES, BOTH], default=[SEARCH, REPLIES, BOTH])
    runs.add_options(options, budget=20)
    args, bench = parse(options)
    file, judge = args.replies.resolve() / "replies.jsonl", args.judge.resolve()
    entries = replies.read(args.replies) if file.exists() else {}
    trials = clean.of_corpus(bench, args.modules or subjects.named(",".join(entries)))
    run = runs.open_run(bench, args, "prompted")
    extra = ("--replay", str(file)) * file.exists() + ("--prompts", "prompts.jsonl") * args.export
    helped = replace(bench, extra=(*bench.extra, *extra))

    def figure(variant: str, trial: clean.Trial) -> tuple[tuple[str, str], float]:
        folder = run / variant
        if variant == REPLIES:
            texts = [each["reply"] for each in entries[trial.name]]
            return (variant, trial.name), as_written(bench, folder, judge, texts, trial)
        whose, budget = (helped, args.budget)
        if variant == SEARCH:
            whose, budget = bench, args.budget * (1 + args.rounds)
        return (variant, trial.name), clean.measure(
            whose, folder, judge, budget, args.seed, trial
        ).clean

    variants = [BOTH] if args.export else args.variants
    jobs = [partial(figure, variant, trial) for variant in variants for trial in trials]
    found = dict(runs.finishing(jobs, args.parallel))
    rows = [[each.name, *(f"{found[v, each.name]:.1f}" for v in variants)] for each in trials]
    rows.append(["Mean", *(f"{mean(found[v, t.name] for t in trials):.1f}" for v in variants)])
    print(table(["Clean coverage", *variants], rows))


if __name__ == "__main__":
    main()
