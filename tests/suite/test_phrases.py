import pytest

from covsearch.instrument.goals import OPERAND, Goal
from covsearch.suite.naming.phrases import condition, words


@pytest.mark.parametrize(
    ("text", "outcome", "said"),
    [
        ("self", False, "when empty"),
        ("self", True, "when not empty"),
        ("score < 90", False, "when score at least 90"),
        ("0 < count", True, "when count above 0"),
        ("1 <= month <= 12", False, "when month out of range"),
        ("owner is not None", True, "with owner"),
        ("self.is_open", False, "when not open"),
        ("path.startswith('/')", False, "when path does not start with slash"),
        ("isinstance(value, dict)", True, "when value is dict"),
        ("len(items) == 0", True, "when items length is 0"),
        ("self == other", True, "when self equals other"),
        ("self.size != other.size", True, "with different size"),
        ("mode in ('r', 'w', 'a')", False, "when mode is unknown"),
        ("isinstance(key, (str, bytes))", False, "when key is neither str nor bytes"),
        ("parts[-1] == 'gz'", True, "when last of parts is gz"),
        ("'/' in path", False, "when path lacks slash"),
        ("other.minor >= self.minor", False, "when other minor below own minor"),
        ("a + b > 3", True, ""),
    ],
)
def test_a_condition_is_said_truly_or_not_at_all(text, outcome, said):
    assert " ".join(condition(Goal(OPERAND, 1, 1, "f", outcome, text))) == said


def test_words_are_fit_for_a_name():
    assert words("Can't parseHTTP2 `x`; größe\n") == ["cannot", "parse", "http2", "x", "größe"]
