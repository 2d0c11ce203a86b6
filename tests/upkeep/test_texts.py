"""Joining, editing and the record, on texts alone."""

import ast
import random

import pytest

from covsearch.common import output
from covsearch.testcase import nodes as n
from covsearch.testcase.draft import Draft
from covsearch.testcase.isolation import Isolation
from covsearch.testcase.write.formatting import Formatter
from covsearch.testcase.write.testfile import UNCLEAN_COMMENT, Beside, render_file
from covsearch.upkeep import record
from covsearch.upkeep.changes import changes_in
from covsearch.upkeep.editing import applied, without
from covsearch.upkeep.first_release import with_origin
from covsearch.upkeep.joining import clashes, joined
from covsearch.upkeep.moving import freed
from covsearch.upkeep.saved import Unusable, encoded, parsed
from covsearch.upkeep.suite_file import SuiteFile
from covsearch.verify.messages import Failure


@pytest.fixture
def formatter(tmp_path):
    return Formatter(tmp_path, tmp_path / "test_app.py", pytest.fail)


def draft(function, argument, expected, name="", **fields):
    case = n.case([n.let("result", n.call(n.ref("app", function), n.const(argument)))])
    check = n.Node(n.OPERATOR, "==", (n.var("result"), n.const(expected)))
    return Draft(name or f"test_{function}_returns_{expected}", case, (check,), **fields)


ZONES = [draft("zone", code, f"z{code}".lower()) for code in ("EC", "HS", "N1")]
POSTAGE = draft("postage", 1, 120)


def printed(formatter, drafts, isolation=None, beside=None):
    isolation = isolation or Isolation()
    options = {"isolation": isolation, "formatted": formatter.format, "beside": beside}
    return render_file("app", drafts, **options).text


def written(formatter, *drafts):
    return SuiteFile("").recorded(printed(formatter, drafts))


def join(formatter, old, *drafts, isolation=None):
    beside = Beside(defined=frozenset(old.definitions))
    names = clashes(old, SuiteFile(printed(formatter, drafts, isolation, beside)))
    new = printed(formatter, drafts, isolation, beside._replace(reserved=frozenset(names)))
    return old.recorded(joined(old, SuiteFile(new), formatter))


def edited(file, old, new):
    assert old in file.text
    return SuiteFile(file.text.replace(old, new))


def test_formatting_takes_no_test_from_covsearch(formatter, tmp_path):
    file = written(formatter, POSTAGE, *ZONES)
    (tmp_path / "ruff.toml").write_text("line-length = 30\nformat.quote-style = 'single'")
    other = Formatter(tmp_path, tmp_path / "test_app.py", pytest.fail).layout(file.text)
    assert other != file.text
    assert SuiteFile(other).ours.keys() == file.units.keys()
    assert len(file.units) == 4


def test_an_edit_makes_only_that_row_the_owners(formatter):
    file = edited(written(formatter, POSTAGE, *ZONES), '"HS"', '"ZE"')
    assert file.units.keys() - file.ours.keys() == {"test_zone[returns_zhs]"}


def test_a_row_and_a_single_test_of_one_name_are_the_same_test():
    single = record.name_key("test_zone_returns_city_when_code_is_ec")
    assert record.name_key("test_zone_returns_city[code_is_ec]") == single
    assert record.name_key("test_zone_returns_city[code_is_hs]") != single


def test_an_unedited_file_of_the_first_release_is_all_ours(formatter):
    text = output.stamped(render_file("app", [POSTAGE]).text).decode()
    assert list(SuiteFile(text).ours) == [POSTAGE.name]
    assert not SuiteFile(text + "# mine\n").ours
    taken = join(formatter, SuiteFile(text), ZONES[0])
    assert taken.text.startswith(output.SUITE_HEADER)
    assert list(taken.ours) == [POSTAGE.name, ZONES[0].name]
    assert taken.is_guarded


def test_new_tests_stand_beside_their_functions_and_unclean_ones_last(formatter):
    old = written(formatter, POSTAGE, ZONES[0])
    weak = draft("postage", 3, 5, is_clean=False)
    new = join(formatter, old, draft("postage", 900, 340), draft("weigh", 1, 2), weak)
    order = ["postage_returns_120", "postage_returns_340", "zone_returns_zec", "weigh_returns_2"]
    assert [test.name[5:] for test in new.tests] == [*order, "postage_returns_5"]
    assert [new.heading_of(test) for test in new.tests] == [""] * 4 + [UNCLEAN_COMMENT]
    assert "from app import postage, weigh, zone\n" in new.text
    assert new.text == formatter.format(new.text)
    assert new.ours.keys() == new.units.keys()


def test_the_owners_names_and_imports_stay(formatter):
    own = "from app import postage\nimport json  # mine\n\ndef zone():\n  return 1\n"
    new = join(
        formatter, edited(written(formatter, POSTAGE), "from app import postage\n", own), ZONES[0]
    )
    assert "import json  # mine\n" in new.text
    assert "def zone():\n  return 1\n" in new.text
    assert 'app.zone("EC")' in new.text


def test_a_fixture_gains_what_new_tests_need_and_knows_the_owners_lines(formatter):
    first = join(formatter, written(formatter, POSTAGE), ZONES[0], isolation=setting("ZONE"))
    old = edited(
        first, "    monkeypatch.setenv", '    monkeypatch.delenv("A")\n    monkeypatch.setenv'
    )
    new = join(formatter, old, ZONES[1], isolation=setting("RATE"))
    assert {ast.unparse(each): new.is_our_setting(each) for each in new.settings} == {
        "monkeypatch.delenv('A')": False,
        "monkeypatch.setenv('ZONE', '2')": True,
        "monkeypatch.setenv('RATE', '2')": True,
    }
    assert new.text.count("def isolated") == new.text.count("covsearch_guard") == 1


def setting(name):
    return Isolation(variables=((name, "2"),))


def test_our_settings_do_not_come_over_tests_that_are_free_of_the_guard(formatter):
    old = written(formatter, POSTAGE)
    once = join(formatter, SuiteFile(freed(old, [POSTAGE.name])), ZONES[0], isolation=setting("A"))
    twice = join(formatter, once, ZONES[1], isolation=setting("A"))
    assert "autouse" not in twice.text
    assert twice.text.count('@pytest.mark.usefixtures("isolated")') == 2


def test_removal_takes_only_what_nothing_else_needs(formatter):
    weak = draft("weigh", 1, 2, is_clean=False)
    file = edited(
        written(formatter, POSTAGE, *ZONES, weak), "import sys\n", "import json\nimport sys\n"
    )
    rest = file.recorded(without(file, [weak.name, "test_zone[returns_zhs]"]))
    assert "from app import postage, zone\n" in rest.text
    assert "import json\n" in rest.text
    assert UNCLEAN_COMMENT not in rest.text
    assert len(rest.ours) == len(rest.entries) == 3
    assert rest.text == formatter.layout(rest.text)


@pytest.mark.parametrize("seed", range(5))
def test_whatever_is_added_and_removed_the_rest_keeps_its_bytes(formatter, seed):
    chance = random.Random(seed)
    drafts = [
        draft(chance.choice("abc"), f"é{i}", i, is_clean=chance.random() < 0.7) for i in range(12)
    ]
    old = written(formatter, *drafts[:7])
    new = join(formatter, old, *drafts[7:])
    assert all(old.source(test) in new.text for test in old.tests)
    back = new.recorded(without(new, new.units.keys() - old.units.keys()))
    assert back.text == old.text


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("150", ["def test_postage_returns_150()", "result == 150"]),
        ("None", ["def test_postage_returns_none()", "result is None"]),
    ],
)
def test_accepting_a_result_keeps_the_name_true(formatter, value, expected):
    file = written(formatter, POSTAGE)
    line = file.lines.index("    assert result == 120") + 1
    failure = Failure("check", line, "AssertionError: ", shown=value, spelled=value)
    (change,) = changes_in(file, {POSTAGE.name: [failure]}, "def postage(): ...")
    assert (change.call, change.before, change.now) == ("postage(1)", "120", value)
    assert all(part in applied(file.text, change.edits) for part in expected)


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("ends", [(b"\n", b"\n"), (b"\r\n", b"\r\n"), (b"\r\n", b"\n")])
def test_a_file_is_saved_as_it_was_saved(start, ends):
    content = start + b"a = '\xc3\xa9'" + ends[0] + b"b = 1" + ends[0] + b"c = 2" + ends[1]
    text = parsed(content).text
    assert encoded(text, content) == content
    assert encoded(text.replace("b = 1", "b = 3"), content) == content.replace(b"1", b"3")


@pytest.mark.parametrize("content", [b"<<<<<<< HEAD\n", b"x = 1\ny = 2\nz = '\xe9'\n"])
def test_a_file_that_is_not_python_is_refused(content):
    with pytest.raises(Unusable, match="not valid Python"):
        parsed(content)


def test_an_update_changes_no_line_of_the_record_until_most_are_outdated(formatter):
    file, sizes = written(formatter, POSTAGE), []
    for value in range(120, 150):
        file = file.recorded(file.text.replace(f"== {value}", f"== {value + 1}"))
        assert (list(file.ours), file.taken_over) == ([POSTAGE.name], set())
        sizes.append(len(file.entries))
    assert sizes[:3] == [2, 3, 4]
    assert max(sizes) == record.MAX_STALE + 1
    assert not file.recorded(without(file, [POSTAGE.name])).entries


MINE = "\n\ndef test_mine():\n    assert zone('N1')\n"


@pytest.mark.parametrize(
    ("edit", "in_git", "ours"),
    [
        (lambda text: text + MINE, False, 4),
        (lambda text: text.replace('"', "'") + MINE + MINE.replace("mine", "more"), False, 4),
        (lambda text: text.replace("\n\n@pytest", MINE + "\n\n@pytest"), False, 4),
        (lambda text: text.replace("== 120", "> 0"), False, 0),
        (lambda text: text.replace("== 120", "> 0"), True, 3),
    ],
)
def test_an_edited_file_of_the_first_release_is_traced_by_its_hash(formatter, edit, in_git, ours):
    text = output.stamped(formatter.format(render_file("app", [POSTAGE, *ZONES]).text)).decode()
    file = with_origin(SuiteFile(edit(text)), [edit(text), text] * in_git)
    assert len(file.ours) == len(join(formatter, file, draft("weigh", 1, 2)).ours) - 1 == ours


def test_a_comment_at_a_tests_end_stays_with_it(formatter):
    old = edited(written(formatter, POSTAGE), "== 120\n", "== 120\n    # in pence\n")
    assert old.is_commented(old.units[POSTAGE.name])
    assert "== 120\n    # in pence\n" in join(formatter, old, draft("postage", 900, 340)).text
