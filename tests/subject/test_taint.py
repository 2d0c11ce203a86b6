import textwrap

import pytest

from covsearch.subject.taint import Taint


def tainted(tmp_path, *sources):
    """Lines that end in a comment looked at the world. Returns the last module's names."""
    taint = Taint()
    for number, source in enumerate(sources):
        file = tmp_path / f"m{number}.py"
        file.write_text(text := textwrap.dedent(source))
        lines = [n for n, line in enumerate(text.split("\n"), 1) if line.endswith("#")]
        taint.follow(str(file), str(file), lines, ())
    return taint.names.get(str(file), set())


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("A = env()  #\nB = A + 1\nC = 2", {"A", "B"}),
        ("class K:\n A = env()  #\n B = 5", {"A"}),
        ("if env():  #\n A = 1\nelse:\n B = 2\nC = 3", {"A", "B"}),
        ("if True:\n A = env()  #\n B = 2", {"A"}),
        ("try:\n A = run()  #\nexcept OSError:\n B = 0", {"A", "B"}),
        ("T = {}\nT['a'] = env()  #\nU = []\nU.append(T)", {"T", "U"}),
        ("def start():\n global G\n G = env()\nstart()  #", {"G"}),
        ("A = env()  #\ndef url(): return A\nU = url()", {"A", "U"}),
        ("A = env()  #\ndef f(a=A): pass\ndef g(): return A", {"A", "f"}),
    ],
)
def test_names_that_depend_on_the_world(tmp_path, source, names):
    assert tainted(tmp_path, source) == names


def test_dependence_crosses_imports(tmp_path):
    user = "import m0\nfrom m0 import A as B, SAFE\nC = m0.A\nD = m0.SAFE"
    assert tainted(tmp_path, "A = env()  #\nSAFE = 1", user) == {"B", "C"}
