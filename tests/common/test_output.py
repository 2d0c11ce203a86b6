"""Only a file that covsearch wrote, and that nobody has edited, is ever replaced."""

import pytest

from covsearch.common import output


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "tests" / "generated" / "test_shop.py"
    output.write_test_file(path, "x = 1\n")
    return path


def chosen(file):
    return output.choose(file.parent, "test_shop", set(), file.parents[2]).path.name


def test_our_own_file_is_reused_even_with_converted_line_ends(file):
    assert chosen(file) == "test_shop.py"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert chosen(file) == "test_shop.py"
    assert not output.write_test_file(file, "x = 1\n")
    assert b"\r\n" in file.read_bytes()


@pytest.mark.parametrize(("old", "new"), [("x = 1", "x = 2"), ("Once edited", "Mine"), ("#", "##")])
def test_an_edited_file_is_avoided(file, old, new):
    file.write_text(file.read_text().replace(old, new))
    assert chosen(file) == "test_shop_generated.py"


def test_a_link_or_a_folder_is_avoided(file):
    file.rename(file.with_name("elsewhere.py"))
    file.symlink_to("elsewhere.py")
    file.with_name("test_shop_generated.py").mkdir()
    assert chosen(file) == "test_shop_generated_2.py"


def test_a_name_that_pytest_would_confuse_is_avoided(file):
    file.unlink()
    (file.parent.parent / "test_shop.py").write_text("def test_mine(): pass\n")
    assert chosen(file) == "test_shop_generated.py"
