"""What a test asserts."""

import pytest
from snippet import expect

SPEAKER = """
    def announce(options) -> None:
        if options.loud:
            str(options.loud)
"""


@pytest.mark.parametrize(
    ("body", "check"),
    [
        ("return [1, 'a']", 'assert result == [1, "a"]'),
        ("return 1 / 3", "assert result == pytest.approx(0.3333333333333333)"),
        ("return float('nan')", "assert math.isnan(result)"),
        ("return 1 < 2", "assert result is True"),
        ("print('hello')", 'assert capsys.readouterr().out == "hello\\n"'),
        ("import warnings; warnings.warn('old')", 'recwarn.pop(UserWarning).message) == "old"'),
        ("with open('out.txt', 'w') as file: file.write('hi')", '"out.txt").read_text() == "hi"'),
        ("raise KeyError", "pytest.raises(KeyError)"),
        ("import numpy; return numpy.arange(2)", "assert result.tolist() == [0, 1]"),
    ],
)
def test_what_a_call_did_is_checked(body, check):
    expect(f"def f():\n    {body}", start="def test():\n    f()", has=[check])


def test_a_changed_argument_is_checked():
    source = "def f(items: list):\n    items.append('end')"
    expect(source, start="def test():\n    f([])", has=['assert items == ["end"]'], lacks=["None"])


def test_a_call_of_a_stub_is_checked():
    source = "def f(mailer):\n    mailer.deliver('hi', urgent=True)"
    expect(source, has=['mailer.deliver.assert_called_once_with("hi", urgent=True)'])


def test_only_the_telling_fields_of_a_librarys_response_are_checked():
    source = """
        import argparse

        def view():
            return argparse.Namespace(status_code=201, body="made", charset="ascii")
    """
    checks = ["assert result.status_code == 201", 'assert result.body == "made"']
    expect(source, start="def test():\n    view()", has=checks, lacks=["charset"])


def test_no_check_repeats_what_the_test_has_set():
    expect(SPEAKER, has=["loud="], lacks=["assert options.loud"], mutate=True)


def test_a_long_value_is_spelled_out_once():
    body = "options.update(width=2, char='-', wrap=0, compact=False)\n    return options"
    source = f"def complete(options: dict):\n    {body}"
    written = expect(source, has=["assert options == result"], mutate=True)
    assert written.text.count('"compact"') == 1


def test_a_boundary_gets_a_test_on_each_side():
    source = "def is_adult(age: int) -> bool:\n    return age >= 18"
    score = expect(source, has=["17", "18"], mutate=True).score
    assert (score.percent, score.survivors) == (100, [])
