import io
import json
import random

import pytest
from rich.console import Console

from covsearch.commands.aim.tracebacks import Frame, Traceback, tracebacks_in

PLAIN = """Traceback (most recent call last):
  File "/srv/app/shop/cart.py", line 12, in total
    return price(item)
           ^^^^^^^^^^^
  File "/srv/app/shop/prices.py", line 3, in price
    return TABLE[item]
KeyError: 'kiwi'
"""
FRAMES = [
    Frame("/srv/app/shop/cart.py", 12, "total", "return price(item)"),
    Frame("/srv/app/shop/prices.py", 3, "price", "return TABLE[item]"),
]
PYTEST_LONG = """
    def total(item):
>       return price(item)

/srv/app/shop/cart.py:12:
_ _ _ _ _ _ _ _ _ _ _ _

item = 'kiwi'

    def price(item):
>       return TABLE[item]
E       KeyError: 'kiwi'

/srv/app/shop/prices.py:3: KeyError
"""
PYTEST_SHORT = """
/srv/app/shop/cart.py:12: in total
    return price(item)
/srv/app/shop/prices.py:3: in price
    return TABLE[item]
E   KeyError: 'kiwi'
"""
IPYTHON = """
File /srv/app/shop/cart.py:12, in total(item)
     11 def total(item):
---> 12     return price(item)

File /srv/app/shop/prices.py:3, in price(item)
      2 def price(item):
----> 3     return TABLE[item]

KeyError: 'kiwi'
"""


def each_line(prefix):
    return "".join(f"{prefix(n)}{line}\n" for n, line in enumerate(PLAIN.splitlines()))


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n"),
        f"It broke:\n\n```python\n{PLAIN}```\nPlease Help",
        each_line(lambda n: "> "),
        each_line(lambda n: f"2026-01-05 10:00:{n * 7},123 ERROR [web-{n}] "),
        each_line(lambda n: "web_1  | \x1b[31m"),
        "\n".join(map(str.strip, PLAIN.splitlines())),
        json.dumps({"level": "error", "exc_info": PLAIN.strip(), "host": "a"}),
        PYTEST_SHORT,
        IPYTHON,
    ],
)
def test_a_traceback_is_read_however_it_was_pasted(text):
    assert tracebacks_in(text) == [Traceback(FRAMES, "KeyError", "'kiwi'")]


def test_pytests_long_form_has_no_function_names():
    frames = [frame._replace(function="") for frame in FRAMES]
    assert tracebacks_in(PYTEST_LONG) == [Traceback(frames, "KeyError", "'kiwi'")]


def test_windows_paths():
    (found,) = tracebacks_in(PLAIN.replace("/srv", "C:").replace("/", "\\"))
    assert found.frames[0].path == "C:/app/shop/cart.py"


def test_a_chain_ends_with_the_exception_that_was_seen():
    second = PLAIN.replace("KeyError: 'kiwi'", "shop.errors.OutOfStock")
    text = (
        f"{PLAIN}\nDuring handling of the above exception, another exception occurred:\n\n{second}"
    )
    assert [each.exception for each in tracebacks_in(text)] == ["KeyError", "OutOfStock"]


def test_shuffled_fragments_give_only_whole_tracebacks():
    rng = random.Random(0)
    lines = (PLAIN + PYTEST_LONG + PYTEST_SHORT + IPYTHON).splitlines()
    for _ in range(500):
        text = "\n".join(line[rng.randrange(4) :] for line in rng.choices(lines, k=12))
        assert all(each.frames and each.exception for each in tracebacks_in(text))


# As Python 3.13 shows a statement of several lines.
STATEMENT = """Traceback (most recent call last):
  File "/srv/app/shop/cart.py", line 12, in total
    return price(
           ~~~~~^
        item,
        ^^^^^
        LIMIT
        ^^^^^
    )
    ^
  File "/srv/app/shop/prices.py", line 3, in price
    raise OutOfStock(
    ...<2 lines>...
        Reason.SOLD
    )
shop.OutOfStock
"""


@pytest.mark.parametrize("pasted", [str, str.strip, "web_1  | {}".format])
def test_no_line_of_a_statement_is_taken_for_the_exception(pasted):
    (found,) = tracebacks_in("\n".join(map(pasted, STATEMENT.splitlines())))
    assert [frame.code for frame in found.frames] == ["return price(", "raise OutOfStock("]
    assert found.exception == "OutOfStock"


@pytest.mark.parametrize("ending", ["OutOfStock", "ValueError: 1) is missing"])
def test_older_pythons_leave_the_statement_open(ending):
    (found,) = tracebacks_in(f'File "a.py", line 3, in price\nreturn look_up(\n{ending}\nThanks')
    assert found.exception == ending.partition(":")[0]


@pytest.mark.parametrize("width", [50, 100])
@pytest.mark.parametrize("show_locals", [False, True])
def test_richs_boxes(tmp_path, width, show_locals):
    path = tmp_path / "prices.py"
    source = "def total(item):\n    return price(item)\n\ndef price(item):\n    return {}[item]\n"
    path.write_text(source)
    exec(compile(source, str(path), "exec"), names := {})
    console = Console(file=io.StringIO(), width=width)
    try:
        names["total"]("kiwi")
    except KeyError:
        console.print_exception(show_locals=show_locals)
    (found,) = tracebacks_in(console.file.getvalue())
    assert (found.exception, found.message) == ("KeyError", "'kiwi'")
    assert found.frames[1:] == [
        Frame(str(path), 2, "total", "return price(item)"),
        Frame(str(path), 5, "price", "return {}[item]"),
    ]
