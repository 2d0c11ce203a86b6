"""Django's requests."""

from __future__ import annotations

from random import Random

from ...testcase import nodes
from ...testcase.nodes import Node, call, const, ref
from .adapter import Adapter


def _request(rng: Random) -> Node:
    method = nodes.attr(call(ref("django.test", "RequestFactory")), rng.choice(("get", "post")))
    return call(method, const("/"), Node(nodes.DICT))


ADAPTER = Adapter(
    recipes={"django.HttpRequest": _request},
    parameters={"request": "django.HttpRequest"},
)
