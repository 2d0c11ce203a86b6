"""The search starts from how the project is really used, and enters by its front door."""

import re
import zlib

import pytest
from snippet import expect

from covsearch.subject.documents import blocks_in

PRICE = """
    def total(cents: int, count: int) -> int:
        return cents * count
"""
VOUCHER = f"""
    import zlib

    def voucher(text):
        if zlib.crc32(text.encode()) == {zlib.crc32(b"code,SPRING-2291" + bytes([10]))}:
            return "a csv row"
        return None
"""
BLOCKS = r"""
    import re

    _RULES = {"rule": r"^-{3,}$", "heading": r"^(#+) (\w+)$"}

    class _Parser:
        def _rule(self, found):
            return "<hr>"

        def _heading(self, found):
            if len(found[1]) > 1:
                return f"<h2>{found[2]}</h2>"
            return f"<h1>{found[2]}</h1>"

        def _line(self, line):
            for name, pattern in _RULES.items():
                if found := re.match(pattern, line):
                    return getattr(self, f"_{name}")(found)
            return line
"""
MARKUP = """
    from .blocks import _Parser

    class Markup:
        def __init__(self):
            self.parser = _Parser()

        def __call__(self, text):
            return "".join(map(self.parser._line, text.splitlines()))

    html = Markup()
"""


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("README.md", "```python\nfrom subject import total\nprint(total(1999, 12))\n```"),
        ("README.md", "\ufeff```py\r\nimport subject\r\nsubject.total(1999, 12)\r\n```\r\n"),
        ("docs/use.rst", "Use it::\n\n    import subject\n    subject.total(1999, 12)\n"),
        ("docs/use.rst", "The subject:\n\n>>> total(1999, 12)\n23988\n"),
        ("till.py", "import subject\ndef ring():\n    n = 12\n    return subject.total(1999, n)"),
        (
            "tests/test_it.py",
            "import pytest\nfrom subject import total\n"
            "@pytest.mark.parametrize('cents', [1999])\n"
            "def test_it(cents):\n    assert total(cents, 12) == 23988\n",
        ),
    ],
)
def test_an_example_stays_though_a_smaller_test_covers_as_much(path, text):
    expect(PRICE, files={path: text}, has=["total(1999, 12)", "23988"], within=100, mutate=True)


def test_the_projects_tests_are_read_and_never_run(tmp_path):
    files = {
        "helpers.py": f"open({str(tmp_path / 'ran')!r}, 'w')\ndef cents(): return 777",
        "test_it.py": """
            import os, sys
            from helpers import cents
            from subject import total

            def test_it():
                sys.modules["was_run"] = os
                assert total(cents(), 2)
                assert total(os.getpid(), 3)
                assert total(1999, 12)
        """,
    }
    expect(PRICE, files=files, has=["1999, 12"], lacks=["helpers", "getpid", "was_run"], within=100)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("path", "is_read"),
    [
        ("samples/vouchers.csv", True),
        ("samples/secret_vouchers.csv", False),
        ("samples/.vouchers.csv", False),
        ("exports/vouchers.csv", False),
    ],
)
def test_only_data_that_is_meant_as_a_sample_is_read(path, is_read):
    expect(VOUCHER, files={path: "code,SPRING-2291\n"}, covered=is_read, within=100)


def test_a_function_with_no_example_gets_input_that_it_changes():
    source = r"""
        import re

        def slug(title: str) -> str:
            return re.sub(r"[\s_.]+", "-", title.strip()).lower()
    """
    text = expect(source, within=100).text
    assert re.search(r'slug\(" [A-Z]\w+ \w.* "\)', text), text


def test_an_inner_function_gets_what_it_really_gets():
    source = '''
        def area(size):
            """
            >>> area("210x297")
            62370
            """
            width, height = size.split("x")
            return product(width, height)

        def product(first, second):
            return int(first) * int(second)
    '''
    expect(source, has=['product("210", "297")'], within=300)


def test_private_code_is_reached_through_a_callable_object_of_the_package():
    files = {"marks/__init__.py": MARKUP}
    options = {"module": "marks.blocks", "files": files, "covered": True}
    expect(BLOCKS, has=["html(", '"---"'], lacks=["_Parser", "re.match"], **options)


def test_an_object_is_taken_from_what_an_entrance_returns():
    source = """
        class Statement:
            def __init__(self, source):
                self._words = source.take()

            def verb(self):
                return self._words[0].upper()
    """
    package = """
        from . import tree

        class _Source:
            def __init__(self, text):
                self.take = text.split

        def parse(text):
            return [tree.Statement(_Source(part)) for part in text.split(";")]
    """
    files = {"sql/__init__.py": package, "README.md": ">>> sql.parse('select 1')"}
    options = {"module": "sql.tree", "files": files, "covered": True, "mocks": "never"}
    expect(source, has=["parse(", ")[0]", ".verb()"], lacks=["_Source"], **options)


def test_an_object_is_built_by_its_factory():
    source = """
        _KEY = object()

        class Ticket:
            def __init__(self, key):
                if key is not _KEY:
                    raise TypeError("use issue()")
                self._uses = 0

            def punch(self):
                self._uses += 1
                return self._uses

        def issue():
            return Ticket(_KEY)
    """
    expect(source, covered=True, has=["ticket = issue()"], lacks=["_KEY"])


def test_a_private_class_is_reached_through_its_public_subclass():
    source = """
        class _Shape:
            def describe(self, unit: str):
                return f"{self.sides} {unit}"

        class Square(_Shape):
            sides = 4
    """
    expect(source, covered=True, has=["Square()"], lacks=["_Shape"], within=200)


def test_blocks_are_found_in_markdown_and_restructured_text():
    page = "```sql\nselect 1\n```\n\n.. code-block:: toml\n   :linenos:\n\n   a = 1\n\nThe end.\n"
    assert blocks_in(page) == [("sql", "select 1"), ("toml", "a = 1")]


def test_a_special_value_that_the_project_passes_does_not_rule_out_plain_ones():
    source = """
        class _Endless:
            def __gt__(self, other):
                return True

        class Span:
            def __init__(self, *parts):
                self.parts = list(parts)

            @staticmethod
            def between(lower, upper):
                made = Span()
                made.parts = [lower, upper]
                return made

            def count(self):
                return len(self.parts)

        def closed(lower, upper):
            return Span.between(lower, upper)

        def everything():
            return Span.between(_Endless(), _Endless())
    """
    written = expect(source, covered=True, has=["def test_closed("])
    assert "Span()" not in written.text.partition("def test_span_count(")[2].partition("def ")[0]


def test_an_example_that_the_sandbox_refuses_does_not_cost_its_class_its_tests():
    source = """
        class Journal:
            '''
            >>> Journal("/var/lib/journal.txt").first_line()
            '''

            def __init__(self, path):
                with open(path, "w") as file:
                    file.write("start")
                self.path = path

            def first_line(self):
                with open(self.path) as file:
                    return file.readline()
    """
    expect(source, covered=True, has=['== "start"'], mocks="never")


def test_what_an_example_stores_does_not_rule_out_other_plain_values():
    source = """
        class Shelf:
            '''
            >>> Shelf().put(7)
            '''

            def __init__(self):
                self.things = []

            def put(self, thing):
                self.things.append(thing)

            def put_label(self, text: str):
                self.put(text)
    """
    expect(source, covered=True, has=["put_label("])
