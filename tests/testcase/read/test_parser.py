from textwrap import dedent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covsearch.testcase import nodes as n
from covsearch.testcase.read.parser import parse_tests
from covsearch.testcase.write.printer import case_source

MODULE = "shop.pricing"
NAMES = ("quote", "Cart", "requests", "RATES")


def parse(text, header=""):
    return parse_tests(text, MODULE, NAMES, header=header)


def bodies(text):
    """Each case, printed as one line."""
    sources = [case_source(case).partition("def test_case")[2] for case in parse(text).cases]
    return ["; ".join(filter(None, map(str.strip, s.splitlines()[1:]))) for s in sources]


READINGS = {
    "prose and thinking": (
        "<think>quote(0)?</think>Here's one:\n```python\nquote(1)\n```\nRun:\n```sh\npytest\n```",
        ["quote(1)"],
    ),
    "no header": ("```python\n    assert quote(1) == 2\n```", ["quote(1)"]),
    "cut off in a string": ('    quote(1)\n    quote(["a", "b', ['quote(1); quote(["a", "b"])']),
    "cut off in a keyword": ("    quote(1, zone=", ["quote(1)"]),
    "cut off in a try": ("    try:\n        quote(1)\n    exc", ["quote(1)"]),
    "bad statements": ("quote(1)\nx = = 2\nmissing()\nquote(3)", ["quote(1); quote(3)"]),
    "unknown argument": ("quote(Missing())", ["quote(mock.MagicMock())"]),
    "missing import": ("quote(Decimal('1'))", ['quote(Decimal("1"))']),
    "made-up module": ("from your_module import quote as q\nq(1)", ["quote(1)"]),
    "pasted source": ("def quote(x): return x\ndef test_a(): quote(1)", ["quote(1)"]),
    "doctest": (
        ">>> quote(1)\n2\n>>> quote(\n... -1)\nTraceback (most recent call last):\nValueError",
        ["quote(1)", "quote(1); quote(-1)"],
    ),
    "raises": (
        "cart = Cart()\nwith pytest.raises(KeyError):\n    cart.pop()\ncart.add(1)",
        ["cart = Cart(); cart.pop()", "cart = Cart(); cart.add(1)"],
    ),
    "parametrize": (
        "@pytest.mark.parametrize('x, y', [(1, 2), pytest.param(3, 4)])\n"
        "def test_a(x, y): assert quote(x) == y",
        ["x = 1; quote(x)", "x = 3; quote(x)"],
    ),
    "fixture": (
        "@pytest.fixture\ndef cart():\n    cart = Cart()\n    yield cart\n    cart.close()\n"
        "def test_a(cart): cart.add(1)",
        ["cart = Cart(); cart.add(1)"],
    ),
    "unittest": (
        "class TestCart(unittest.TestCase):\n"
        "    def setUp(self): self.cart = Cart()\n"
        "    def test_a(self): self.assertEqual(self.cart.total(), 0)\n"
        "    def test_b(self): self.assertRaises(KeyError, self.cart.pop, 1)",
        ["cart = Cart(); cart.total()", "cart = Cart(); cart.pop(1)"],
    ),
    "async": ("async def test_a(): assert await quote(1)", ["asyncio.run(quote(1))"]),
    "files": (
        "def test_a(tmp_path):\n    p = tmp_path / 'a'\n    p.write_text('x')\n    quote(p)",
        [
            'monkeypatch.chdir(tmp_path); (tmp_path / "a").write_text("x"); '
            'p = Path.cwd() / "a"; quote(p)'
        ],
    ),
    "loop": ("for x in [1, 2]:\n    assert quote(x)", ["x = 1; quote(x); x = 2; quote(x)"]),
    "lambda": ("quote(lambda x: x + 1)", ["def function(x):; return x + 1; quote(function)"]),
}


@pytest.mark.parametrize(("text", "expected"), READINGS.values(), ids=READINGS)
def test_reading(text, expected):
    assert bodies(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "with patch('shop.pricing.requests.get', return_value=3): quote()",
        "with mock.patch('shop.pricing.requests.get') as m:\n m.return_value = 3\n quote()",
        "with patch.object(requests, 'get', Mock(return_value=3)): quote()",
        "@patch('shop.pricing.requests.get')\ndef test_a(m):\n m.return_value = 3\n quote()",
        "def test_a(mocker):\n mocker.patch('shop.pricing.requests.get', return_value=3)\n quote()",
        "monkeypatch.setattr('shop.pricing.requests.get', lambda url: 3)\nquote()",
        "m = Mock(return_value=3)\nmonkeypatch.setattr(requests, 'get', m)\nquote()",
        "p = patch('shop.pricing.requests.get', return_value=3)\np.start()\nquote()\np.stop()",
        "with patch.multiple(requests, get=Mock(return_value=3)): quote()",
        "requests.get = Mock(return_value=3)\nquote()",
    ],
)
def test_every_form_of_patch_becomes_a_given(text):
    patch = n.Node(n.PATCH, "shop.pricing:requests.get", (n.stub(n.const(3)),))
    assert parse(text).cases == [n.case([patch, n.let(None, n.call(n.ref(MODULE, "quote")))])]


def test_patch_inside_a_loop_is_not_hidden():
    (case,) = parse("for i in range(3):\n with patch('os.getcwd'):\n  assert quote(i)").cases
    assert [part[:2] for part in case.children] == [
        (n.PATCH, "os:getcwd"),
        (n.VERBATIM, "for i in range(_hole0_):\n    _hole1_(i)"),
    ]


def test_patching_again_starts_another_case():
    text = "\n".join(f"with patch('os.getcwd', return_value={i}): quote({i})" for i in (1, 2))
    assert bodies(text) == [
        f'with mock.patch("os.getcwd", return_value={i}):; quote({i})' for i in (1, 2)
    ]


def test_local_function_still_changes_the_tests_variable():
    text = """
        calls = 0
        def count():
            nonlocal calls
            calls += 1
        quote(count)
    """
    (case,) = parse(text).cases
    assert "global calls" in case.children[1].value
    assert "nonlocal calls" in case_source(case)


def test_expected_values_are_kept_while_they_hold():
    text = """
        cart = Cart()
        assert cart.size == 0
        assert cart.add(1) == [1]
        cart.clear()
        assert cart.size == 7
    """
    assert parse(dedent(text)).expectations == [
        (0, n.var("result"), n.listing([n.const(1)])),
        (0, n.attr(n.var("cart"), "size"), n.const(7)),
    ]


def test_hopeless_text_gives_literals_and_a_reason():
    parsed = parse('I would try the zone "north" with 42 items.')
    assert not parsed.cases
    assert parsed.literals == [n.const("north"), n.const(42)]
    assert parsed.error.startswith("no Python was found")


def test_text_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    parse(f"open({str(marker)!r}, 'w')\nclass A:\n    open({str(marker)!r}, 'w')")
    assert not marker.exists()


PIECES = [
    *(line for text, _ in READINGS.values() for line in text.splitlines(keepends=True)),
    *("\n", "    ", "(", ")", "[", '"""', "'", "\\", "\0", "\ud800", "else:\n", "@", ":", "*"),
    *("with patch(", "patch.dict(", "monkeypatch.setattr(", "del ", "await ", "lambda: ", "yield"),
]


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join))
def test_any_text_gives_printable_cases_or_a_reason(text):
    parsed = parse(text, header="def test_a():")
    assert bool(parsed.cases) != bool(parsed.error)
    assert "could not be read" not in parsed.error
    for case in parsed.cases:
        compile(case_source(case), "<case>", "exec")


@pytest.mark.parametrize(
    "text",
    ["(" * 20_000, "1" + "+1" * 20_000, "quote" + ".a" * 5_000, '"' * 50_001, "<think>" * 20_000],
    ids=["brackets", "sum", "attributes", "quotes", "thoughts"],
)
def test_degenerate_text_is_survived(text):
    parsed = parse(text)
    assert parsed.cases or parsed.error


def test_reading_stops_at_its_deadline_with_the_first_test():
    text = "from shop import f\n" + "".join(f"def test_{n}():\n    f({n})\n" for n in range(5))
    assert len(parse_tests(text, "shop", {"f"}).cases) == 5
    assert len(parse_tests(text, "shop", {"f"}, deadline=0).cases) == 1
