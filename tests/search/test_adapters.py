import sys
from random import Random

from covsearch.search.adapters.table import ADAPTERS
from covsearch.search.inputs import recipes


def test_an_adapter_has_a_recipe_for_each_type_that_it_names():
    for adapter in ADAPTERS:
        assert {*adapter.telltales, *adapter.parameters.values()} <= set(adapter.recipes)


def test_a_frameworks_parameter_is_guessed_only_once_it_is_loaded(monkeypatch):
    def guesses(name):
        return repr([recipes.for_parameter(name, Random(seed)) for seed in range(10)])

    monkeypatch.delitem(sys.modules, "django", raising=False)
    assert "django" not in guesses("request")
    monkeypatch.setitem(sys.modules, "django", None)
    assert "django.test:RequestFactory" in guesses("request")
    assert "django" not in guesses("order")
