"""Every subcommand still takes every flag that a release documented, with the same values."""

import json
from importlib.metadata import entry_points

import pytest

SWITCHES = "--no-early-stop --fresh --update --no-mutation --explain --no-llm-cache".split()
SWITCHES += ["--apply", "--plant-bugs"]
VALUES = {
    "--base-url": "http://127.0.0.1/v1",  # nothing is sent: the command stops at its arguments
    "--context-tokens": "2500",
    "--env": "NAME=value",
    "--existing": "vouchers.py",
    "--mocks": "boundary",
    "--prompt-styles": "call,inputs,tests,plan",
    "--replay": "vouchers.py",
    "--samples": "vouchers.py",
    "--seeds": "vouchers.py",
    "--setup": "vouchers:redeem",
    "--shard": "2/4",
    "--solutions": "vouchers.py",
    "--source": ".",
    "--tests": "vouchers.py",
}
ANY_OTHER_VALUE = "3"

OPERANDS = {
    **dict.fromkeys(("generate", "strategies", "tasks build"), "vouchers"),
    **dict.fromkeys(("reproduce", "repair"), "vouchers.py"),
    **dict.fromkeys(("pynguin", "doctor"), ""),
    "reach": "vouchers.py:7",
    "compare": "vouchers.py vouchers.py",
    "tasks score": "tasks.jsonl",
    "completion": "bash",
}


def covsearch(*arguments):
    (command,) = entry_points(group="console_scripts", name="covsearch")
    try:
        return command.load()(list(arguments))
    except SystemExit as ending:
        return ending.code


@pytest.mark.parametrize("name", [*OPERANDS, ""])
def test_every_flag_is_still_taken(name, release, capsys):
    operands = OPERANDS[name or "generate"]
    listed = json.loads((release / "flags.json").read_text()).get(name, [])
    words = [*name.split(), *operands.split()]
    for flag in sorted(set(listed) - {"--help-all"}):
        words += [flag] if flag in SWITCHES else [flag, VALUES.get(flag, ANY_OTHER_VALUE)]
    # The unknown flag stops the command, and the complaint lists all that was not understood.
    assert covsearch(*words, "--not-a-flag") == 2
    assert capsys.readouterr().err.endswith("unrecognized arguments: --not-a-flag\n")


@pytest.mark.parametrize("flag", ["-h", "--help", "--help-all"])
@pytest.mark.parametrize("name", OPERANDS)
def test_every_subcommand_still_has_help(name, flag, capsys):
    assert covsearch(*name.split(), flag) == 0
    assert capsys.readouterr().out.startswith(f"usage: covsearch {name.split()[0]}")


def test_the_version_is_still_printed(capsys):
    assert covsearch("--version") == 0
    assert capsys.readouterr().out.startswith("covsearch ")
