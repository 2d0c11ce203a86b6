"""The project's environment is found where its tools put it."""

import sys

import pytest

from covsearch.campaign.environments import _tag
from covsearch.campaign.options import find_python


@pytest.mark.parametrize(
    "place",
    [
        "work/shop/venv",
        "work/shop/.tools",
        "work/.venv",
        "home/.cache/pypoetry/virtualenvs/shop-{tag}-py3.11",
        "home/.local/share/hatch/env/virtual/shop/{tag}/shop",
    ],
)
def test_an_environment_that_is_not_active(tmp_path, monkeypatch, place):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "XDG_CACHE_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    project = tmp_path / "work/shop"
    project.mkdir(parents=True)
    (tmp_path / "work/pyproject.toml").write_text("[tool.uv.workspace]\n")
    assert find_python(None, project) == sys.executable
    folder = tmp_path / place.format(tag=_tag(project))
    (folder / "bin").mkdir(parents=True)
    (folder / "pyvenv.cfg").touch()
    (folder / "bin/python").symlink_to(sys.executable)
    assert find_python(None, project) == str(folder / "bin/python")
