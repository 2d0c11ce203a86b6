"""Which lines `--diff` takes for changed, in a real repository."""

import pytest

from covsearch.generation.choosing import changed_lines, git, versions_of

LINES = [f"value_{number} = {number}\n" for number in range(1, 21)]


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "old.py").write_text("".join(LINES))
    git(tmp_path, "init")
    git(tmp_path, "add", ".")
    author = ("-c", "user.name=a", "-c", "user.email=a@example.org")
    git(tmp_path, *author, "commit", "--no-gpg-sign", "--no-verify", "-m", "Add the values")
    return tmp_path


def edit(path):
    path.write_text("".join(f"# {x}" if n in (5, 8) else x for n, x in enumerate(LINES, 1)))
    return {str(path.resolve()): {5, 8}}


def test_a_moved_file_has_changed_only_where_it_was_edited(repository):
    git(repository, "mv", "old.py", "new [1].py")
    assert changed_lines(repository, "HEAD") == {}
    expected = edit(repository / "new [1].py")
    assert changed_lines(repository, "HEAD") == expected


def test_settings_and_attributes_do_not_move_the_hunks(repository, monkeypatch):
    git(repository, "config", "diff.interHunkContext", "5")
    (repository / ".gitattributes").write_text("*.py -diff\n")
    monkeypatch.setenv("GIT_DIFF_OPTS", "--unified=3")
    expected = edit(repository / "old.py")
    assert changed_lines(repository, "HEAD") == expected


def test_a_file_moved_without_git_is_no_change_and_the_repository_stays_as_it_is(repository):
    (repository / "old.py").rename(repository / "new [1].py")
    (repository / "fresh.py").write_text("a = 1\nb = 2\n")
    before = {file: file.read_bytes() for file in repository.rglob("*") if file.is_file()}
    assert changed_lines(repository, "HEAD") == {str(repository.resolve() / "fresh.py"): {1, 2}}
    assert before == {file: file.read_bytes() for file in repository.rglob("*") if file.is_file()}


def test_a_files_committed_versions_are_read(repository):
    edit(repository / "old.py")
    assert list(versions_of(repository / "old.py")) == ["".join(LINES)]
    assert not list(versions_of(repository / "absent/old.py"))
