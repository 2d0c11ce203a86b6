"""What is documented of macOS, imitated."""

import os
import sys

import pytest

from covsearch.sandbox import environment
from covsearch.sandbox.environment import SANDBOX_EXEC_VARIABLE, scrubbed_environment

NESTED = "echo 'sandbox-exec: sandbox_apply: Operation not permitted' >&2; exit 71"


@pytest.fixture
def macos(monkeypatch, tmp_path):
    def program(name, script):
        (path := tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return str(path)

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(environment, "_SANDBOX_EXEC", str(tmp_path / "sandbox-exec"))
    environment._has_sandbox_exec.cache_clear()
    yield program
    environment._has_sandbox_exec.cache_clear()


@pytest.mark.parametrize(("script", "is_used"), [("exit 0", True), (NESTED, False)])
def test_sandbox_exec_is_used_and_claimed_only_if_it_works(macos, tmp_path, script, is_used):
    wrapper = macos("sandbox-exec", script)
    command = environment.confined_command(["python"], str(tmp_path))
    assert command[0] == (wrapper if is_used else "python")
    assert (SANDBOX_EXEC_VARIABLE in scrubbed_environment(str(tmp_path), 0)) == is_used


def test_urllib_never_asks_the_system_for_proxies(macos, tmp_path):
    assert scrubbed_environment(str(tmp_path), 0)["no_proxy"] == "*"


def test_a_framework_builds_user_packages_stay_in_view(macos, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONUSERBASE", raising=False)
    framework = "import os, sys; sys.platform, sys._framework = 'darwin', 'Python'"
    python = macos("python", f'exec "{sys.executable}" -I -S -c "{framework}; $4"')
    expected = os.path.expanduser("~/Library/Python/{}.{}".format(*sys.version_info))
    assert scrubbed_environment(str(tmp_path), 0, python)["PYTHONUSERBASE"] == expected
