"""The share of recorded replies that yields a test case which runs some function of its module.

Mutation is off, so this measures the deserializer alone.
"""

import json
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from . import environments, subjects
from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .subjects import HERE, ROOT, Subject

Entry = dict[str, Any]
# The largest module has some hundreds of replies; this only ends a hang.
TIMEOUT = 600
REASONS_SHOWN = 10


def read(folder: Path) -> dict[str, list[Entry]]:
    entries = defaultdict(list)
    for path in sorted(folder.glob("*.jsonl")):
        with path.open(encoding="utf-8") as file:
            for entry in map(json.loads, file):
                entries[entry["module"]].append(entry)
    return entries


def judge(bench: Bench, subject: Subject, entries: list[Entry]) -> list[Entry]:
    """The entries, each with its `loss`, which is empty if it ran, and a `detail`."""
    folder = empty_folder(bench.work / "replies" / subject.module)
    (folder / "replies.json").write_text(json.dumps(entries))
    log = folder / "run.log"
    python = environments.python(bench, subject.project)
    command = [python, "-P", HERE / "inside" / "run_replies.py", ROOT / "src", subject.module]
    bench.jail.run(folder, command, log=log, timeout=TIMEOUT, env={"PYTHONHASHSEED": "0"})
    _, found, last = log.read_text(errors="replace").rpartition("\nVERDICTS ")
    failed = [["the module's run failed", str(log)]] * len(entries)
    verdicts = json.loads(last.partition("\n")[0]) if found else failed
    return [
        {**entry, "loss": loss, "detail": detail}
        for entry, (loss, detail) in zip(entries, verdicts, strict=True)
    ]


def summary(judged: list[Entry]) -> str:
    totals = Counter(entry["source"] for entry in judged)
    ran = Counter(entry["source"] for entry in judged if not entry["loss"])
    sources = sorted(totals)
    shares = [[s, totals[s], ran[s], f"{ran[s] / totals[s]:.1%}"] for s in sources]
    losses = Counter((entry["loss"], entry["source"]) for entry in judged)
    commonest = Counter(entry["loss"] for entry in judged if entry["loss"])
    reasons = [
        [reason, *(losses[reason, source] for source in sources)]
        for reason, _ in commonest.most_common(REASONS_SHOWN)
    ]
    return "\n\n".join(
        [
            table(["Source", "Replies", "Ran the module", "Share"], shares),
            table(["Reason for loss", *sources], reasons),
            f"Crashes of the parser: {commonest['the parser crashed']}",
        ]
    )


def main() -> int:
    options = parser(__doc__)
    add = options.add_argument
    add("replies", type=Path, help="a folder of JSONL files in the format of --replay")
    add("--set", choices=["quick", "all"], default="all")
    add("--modules", type=subjects.named, help="a comma-separated list, instead of a set")
    add("--parallel", type=int, default=2)
    args, bench = parse(options)
    entries = read(args.replies)
    chosen = [each for each in args.modules or subjects.in_set(args.set) if entries[each.module]]
    if not chosen:
        raise SystemExit(f"{args.replies} holds no replies about these modules.")
    environments.ensure(bench, [subject.project for subject in chosen])
    with ThreadPoolExecutor(args.parallel) as pool:
        batches = pool.map(lambda subject: judge(bench, subject, entries[subject.module]), chosen)
        judged = [entry for batch in batches for entry in batch]
    lost = bench.work / "replies" / "lost.jsonl"
    lost.write_text("".join(json.dumps(entry) + "\n" for entry in judged if entry["loss"]))
    print(summary(judged), f"Each lost reply is in {lost}", sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
