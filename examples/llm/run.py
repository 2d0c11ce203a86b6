"""Shows a plateau that search cannot pass, then a small local model breaking it.

Exits with 1 unless the model raised the coverage, so it also serves as a test with a real server.
"""

import argparse
import contextlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import serve

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"


def generate(folder: Path, *options: str) -> float:
    command = ["quiz.py", "--fresh", "--jobs", "1", "--report", "report.json", *options]
    print("\n$ covsearch", *command, flush=True)
    covsearch = Path(sys.executable).with_name("covsearch")
    if subprocess.run([covsearch, *command], cwd=folder).returncode:
        raise SystemExit("covsearch failed.")
    return json.loads((folder / "report.json").read_text())["coverage"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base-url", help="a server that is already running")
    parser.add_argument("--model", default="local", help="the model's name on that server")
    parser.add_argument("--budget", default="180", help="seconds for the run with the model")
    args = parser.parse_args()
    folder = BUILD / "demo-llm"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    shutil.copy(HERE / "quiz.py", folder)
    alone = generate(folder, "--budget", "15")
    running = contextlib.nullcontext((args.base_url, args.model))
    with running if args.base_url else serve.served(BUILD / "local-model") as (url, model):
        helped = generate(
            folder,
            *("--budget", args.budget, "--model", model, "--base-url", url),
            *("--context-tokens", "2500"),  # a small model needs the small prompts
            *("--llm-jobs", "1", "--record", "replies.jsonl"),
        )
    print(f"\nSearch alone: {alone:.0f}%. With the model: {helped:.0f}%.")
    print(f"The tests, and every prompt and reply, are in {folder}.")
    return 0 if helped > alone else 1


if __name__ == "__main__":
    sys.exit(main())
