"""ask.py FOLDER: leave standard input there as a prompt, and print the answer that comes."""

import json
import sys
import time
import uuid
from pathlib import Path


def main(folder: str) -> int:
    draft = Path(folder, f"{uuid.uuid4().hex}.draft")
    draft.write_bytes(sys.stdin.buffer.read())
    draft.rename(draft.with_suffix(".prompt"))
    while not draft.with_suffix(".answer").exists():
        time.sleep(0.1)
    status, output, errors = json.loads(draft.with_suffix(".answer").read_text())
    sys.stdout.write(output)
    sys.stderr.write(errors)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
