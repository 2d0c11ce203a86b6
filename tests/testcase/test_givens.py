"""The table of givens is the only place that knows their kinds. test_round_trip.py prints them."""

import pytest

from covsearch.testcase import givens
from covsearch.testcase import nodes as n
from covsearch.testcase.write.printer import case_source

QUOTE = n.let(None, n.call(n.ref("shop", "quote")))
ZONE = n.Node("zone", None, (n.const("UTC"),))


def test_every_given_has_a_record():
    assert givens.KINDS.keys() == n.GIVENS


def test_a_given_with_no_record_is_an_error(monkeypatch):
    monkeypatch.setattr(n, "GIVENS", n.GIVENS | {"zone"})
    with pytest.raises(ValueError, match="a zone is not a given"):
        case_source(n.case([ZONE, QUOTE]))


def test_one_record_prints_a_new_given(monkeypatch):
    def write(test, given):
        test.monkeypatch(f"setenv('TZ', {test.source(given.children[0])})")

    monkeypatch.setattr(n, "GIVENS", n.GIVENS | {"zone"})
    monkeypatch.setitem(givens.KINDS, "zone", givens.KINDS[n.ENV]._replace(write=write))
    assert 'monkeypatch.setenv("TZ", "UTC")\n    quote()' in case_source(n.case([ZONE, QUOTE]))
