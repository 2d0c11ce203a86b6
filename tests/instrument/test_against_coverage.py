"""Counted goals, and which of them a run hits, are coverage.py's: construct by construct."""

import sys

import pytest

from instrument.snippets import Snippet, counted_by_coverage

CONSTRUCTS = {
    "if": """
        def f(x):
            if x > 1:
                x = 1
            elif x < 0 and x != -5:
                return 2
            else:
                x = 3
            if x:
                x = 4
        f(2), f(0)
    """,
    "one-liners": """
        def f(x):
            if x == 1: return 1
            if x == 2: x = 3; x = 4
            for i in range(x): x += 1
            while x > 5: x -= 1
            if x == 9: raise ValueError
        f(1), f(2)
    """,
    "loops": """
        def f(items):
            for item in items:
                if item == 1:
                    continue
                if item == 2:
                    break
            else:
                item = 0
            while item:
                item -= 1
            else:
                item = 5
        f([1, 2]), f([])
    """,
    "constant tests and dead code": """
        def f(x):
            while True:
                x += 1
                if x > 2:
                    break
            if 0:
                x = 1
            if not False:
                x = 2
            return x
            x = 3
        f(0)
    """,
    "try": """
        def f(x):
            try:
                if x:
                    1 / (x - 1)
            except KeyError:
                x = 1
            except ZeroDivisionError as error:
                if x:
                    x = 2
            except:
                raise
            else:
                x = 3
            finally:
                if x == 7:
                    x = 4
        f(0), f(1)
    """,
    "leaving through finally": """
        def f(items):
            for item in items:
                try:
                    if item:
                        break
                    if item is None:
                        return
                finally:
                    item = 1
        f([0, 1]), f([None])
    """,
    "with": """
        from contextlib import suppress
        def f(x):
            with suppress(KeyError):
                if x:
                    raise KeyError
            with suppress(), suppress():
                if x == 5:
                    x = 2
        f(0), f(1)
    """,
    "match": """
        def f(x):
            match x:
                case 1 | 2:
                    x = 0
                case [a, *_] if a:
                    return a
                case {"k": v}:
                    pass
            match x:
                case str():
                    return 1
                case _:
                    return 2
        f(1), f([0]), f([3])
    """,
    "definitions": '''
        """Module."""
        from __future__ import annotations
        import functools
        @functools.cache
        @functools.wraps(
            len
        )
        def f(x: int):
            """Function."""
            global y
            z: int
            def inner():
                nonlocal x
                if x:
                    x = 1
            inner()
            if x:
                pass
        class C:
            """Class."""
            a: int
            if f:
                b = 1
            def unused(self):
                """Nothing else."""
        f(0)
    ''',
    "several lines": """
        def f(
            x,
        ):
            if (
                x
                and x > 1
            ):
                return [
                    x,
                ]
            y = x + \\
                1
        f(2)
    """,
    "expressions do not branch": """
        def f(x):
            g = lambda: 1 if x else 2
            assert x or not x
            return [i for i in range(3) if i], {i: i for i in ()}, sum(i for i in [1])
        f(1)
    """,
    "generators and async": """
        import asyncio
        def numbers():
            for i in range(3):
                yield i
        async def stream():
            for i in numbers():
                yield i
        async def main():
            async for i in stream():
                if i == 7:
                    break
            async with asyncio.Lock():
                await asyncio.sleep(0)
        asyncio.run(main())
    """,
    "exclusions": """
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            import os
        def stub(): ...
        @staticmethod
        def longer_stub():
            ...
        def f(x):
            if x:  # pragma: no cover
                return 1
            if x is None:
                return 2  # pragma: no cover
            match x:
                case 0:
                    return 3
                case _:
                    return 4  # pragma: no cover
        f(0)
    """,
}
if sys.version_info >= (3, 11):
    CONSTRUCTS["except*"] = """
        def f():
            try:
                raise ExceptionGroup("", [KeyError()])
            except* OSError:
                x = 1
            except* KeyError:
                x = 2
        f()
    """


@pytest.mark.parametrize("name", CONSTRUCTS)
def test_same_as_coverage(name, tmp_path):
    snippet = Snippet(CONSTRUCTS[name])
    assert snippet.counted() == counted_by_coverage(snippet.source, tmp_path)
