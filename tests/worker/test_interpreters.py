"""covsearch in one environment, and the project in another."""

import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from support import GRADES, PATIENCE, ROOT

# The import fails if anything of covsearch's own environment shows through.
ISOLATED = """
    import importlib.util
    for name in ("covsearch", "networkx", "rich", "guard"):
        assert importlib.util.find_spec(name) is None, name
"""


def call(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=PATIENCE, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_pytest_is_lent_to_an_empty_environment(project):
    venv.create(project.root / "env", symlinks=True)
    project.write("grades.py", ISOLATED + GRADES)
    assert project.generate("grades", "--python", "env/bin/python").report["coverage"] == 100


@pytest.mark.parametrize("version", ["3.10", "3.12", "3.13"])
def test_other_versions_of_python(project, version):
    python = shutil.which(f"python{version}")
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode:
        pytest.skip(f"Python {version} is not installed")
    call(python, "-m", "venv", "--without-pip", project.root / "env")
    project.write("grades.py", GRADES)
    assert project.generate("grades", "--python", "env").report["coverage"] == 100


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_installed_outside_the_checkout(project, tmp_path, source):
    copy, environment = tmp_path / "copy", tmp_path / "env"
    shutil.copytree(ROOT / "src", copy / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    pip = (sys.executable, "-m", "pip", "--disable-pip-version-check")
    # Built with this environment's setuptools, so that no index is needed.
    offline = ("--no-deps", "--no-index", "--no-build-isolation")
    if source == "wheel":
        call(*pip, "wheel", *offline, "--wheel-dir", tmp_path, copy)
        (requirement,) = tmp_path.glob("covsearch-*.whl")
    else:
        if not shutil.which("git"):
            pytest.skip("git is not installed")
        git = ("git", "-c", "user.name=a", "-c", "user.email=a@example.org", "-C", copy)
        call(*git, "init")
        call(*git, "add", ".")
        call(*git, "commit", "--no-gpg-sign", "--no-verify", "-m", "Add the package")
        requirement = f"git+{copy.as_uri()}"
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    call(*pip, "install", *offline, "--target", packages, requirement)
    shutil.rmtree(copy)
    # The dependencies are borrowed. A folder named in a .pth file has its own ignored.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib") + "\n")
    python = environment / "bin/python"
    assert str(packages) in call(python, "-c", "import covsearch; print(covsearch.__file__)")
    project.write("grades.py", GRADES)
    outcome = project.generate("grades", command=(str(python), str(packages / "bin/covsearch")))
    assert outcome.report["coverage"] == 100
