"""The type that a parameter with no annotation was meant to have."""

import importlib
import sys
import textwrap

import pytest

from covsearch.subject import hints
from covsearch.subject.parameter_types import Meanings
from covsearch.subject.signatures import read_signature


def spelled(hint):
    if hint is None:
        return "?"
    if hint.kind == hints.UNION:
        return " | ".join(map(spelled, hint.args))
    if hint.kind == hints.COLLECTION and hint.args[0]:
        return f"{hint.cls.__name__}[{spelled(hint.args[0])}]"
    return hint.cls.__name__ if hint.cls else hint.kind


@pytest.fixture
def meant(tmp_path, monkeypatch):
    def of_first_parameter(source, stub=None):
        (tmp_path / "untyped.py").write_text(textwrap.dedent(source))
        if stub:
            (tmp_path / "untyped.pyi").write_text(stub)
        monkeypatch.syspath_prepend(tmp_path)
        signature = read_signature(importlib.import_module("untyped").f, Meanings())
        return spelled(signature.positional[0].meant)

    yield of_first_parameter
    sys.modules.pop("untyped", None)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def f(v): return v", "?"),
        ("def f(v=3): return v", "int"),
        ("def f(line): return line", "str"),
        ("def f(line, column): return line", "int"),
        ("def f(line, column): return line.strip()", "str"),
        ("def f(v=object()): return v", "?"),
        ("def f(v): return ' ' * v", "int"),
        ("def f(v): return v.upper()", "str"),
        ("def f(v): return v.decode() if isinstance(v, bytes) else v", "str | bytes"),
        ("def f(v): return v.decode()", "bytes"),
        ("def f(v): return v.isoformat()", "datetime"),
        ("def f(v): return v['id']", "dict"),
        ("def f(v): return v(1)", "function"),
        ("def f(v): return [e.strip() for e in v]", "list[str]"),
        ("def f(text): return [c for c in text]", "str"),
        ("def f(v): return 1 if v else 2", "bool"),
        ("def f(v=None): return 1 if v else 2", "bool | NoneType"),
        ("def f(v=None):\n if v: return v", "?"),
        ("class f:\n def __init__(self, v): self.v = v\n def g(self): return self.v.g()", "?"),
        ("def f(v=None): return v or 8", "int | NoneType"),
        ("def f(port): return port", "int"),
        ("def f(on_save): return on_save\nclass Save: ...", "function"),
        ("def f(on_sale=False): return on_sale", "bool"),
        ("def f(content_type): return content_type\nclass BadType: ...", "str"),
        ("def f(size): return size.lower()", "str"),
        ("def f(v):\n v = v.split()\n v.append(1)", "str"),
        ("def f(v): return v if isinstance(v, int) else v.strip()", "str | int"),
        ("def f(v): return g(v)\ndef g(w): return range(w)", "int"),
        ("def f(v): return f(v)", "?"),
        ("def f(v): return v\ndef g(): return f(b'x')", "bytes"),
        ("def f(v): return v.area()\nclass Shape:\n def area(self): ...", "Shape"),
        ("def f(shape): return shape\nclass Shape: ...", "Shape"),
        ("class f:\n def __init__(self, v): self.w = v\n def g(self): return -self.w", "int"),
    ],
)
def test_the_source_tells(meant, source, expected):
    assert meant(source) == expected


@pytest.mark.parametrize(
    ("docstring", "expected"),
    [
        (":param int v: how many", "int"),
        (":type v: :class:`bytes` or string", "bytes | str"),
        ("Args:\n    v (list of str, optional): the names", "list[str]"),
        ("v : Optional[float]\n    A share.", "float | NoneType"),
        ("v : {'up', 'down'}", "choice"),
        ("v (see above): anything", "?"),
    ],
)
def test_a_docstring_tells(meant, docstring, expected):
    assert meant(f"def f(v):\n {docstring!r}\n return v") == expected


def test_a_stub_file_outweighs_the_name(meant):
    assert meant("def f(port): return port", "def f(port: str) -> str: ...") == "str"
