"""Code that a careless probe would change. `observe()` must give the same with and without."""

# ruff: noqa: RUF021

from __future__ import annotations

import asyncio
import enum
import threading

events = []


class Loud:
    """Tells of everything that is done to it."""

    def __init__(self, name, truth=True):
        self.name, self.truth = name, truth

    def __bool__(self):
        events.append(f"bool {self.name}")
        return self.truth

    def __lt__(self, other):
        events.append(f"lt {self.name}")
        return Loud(f"{self.name}<", self.truth)

    def __eq__(self, other):
        events.append(f"eq {self.name}")
        return Loud(f"{self.name}=", self.truth)

    def __hash__(self):
        events.append(f"hash {self.name}")
        return 1

    def __len__(self):
        events.append(f"len {self.name}")
        return 0

    def __contains__(self, item):
        events.append(f"contains {self.name}")
        return self.truth

    def __getitem__(self, key):
        events.append(f"item {key!r}")
        return self


def made(name, truth=True):
    events.append(f"made {name}")
    return Loud(name, truth)


def order():
    for truth in (True, False):
        if made("a", truth) < made("b") < made("c") or not made("d", truth):
            events.append("then")
        middle = made("m", truth)
        events.append((made("e", truth) < middle < made("f")).name)
        events.append((made("g", truth) < made("h") is not made("i") in made("j")) is True)
        events.append((made("k", truth) and made("l") or made("n")).name)
        events.append(made("o") in made("p", truth))
        events.append((made("q", truth) == 1).name if made("r", truth) else None)
        events.append([made("s", truth)] == [1] or 1 in {made("t", False): 0})
        made("u")[made("v").name, 1:2]
        match made("w", truth):
            case 1 if made("guard", False):
                events.append("one")
            case [_] | {"k": _}:
                events.append("container")


def scopes():
    class Base:
        def get(self):
            return "base"

    class Child(Base):
        __hidden = 1
        squares = tuple(i * i for i in range(3) if i > 0)

        def get(self):
            if super().get() and self.__hidden == 1:
                return super().get()

    class Asking(dict):
        def __missing__(self, key):
            events.append(f"asked for {key}")
            raise KeyError(key)

    class Meta(type):
        @classmethod
        def __prepare__(cls, name, bases):
            return Asking()

    class Watched(metaclass=Meta):
        if len("a") == 1:
            a = 1

    class Colour(enum.Enum):
        RED = 1

    return Child().get(), Child.squares, Child.__qualname__, sorted(vars(Watched)), len(Colour)


def names(value: list[int] = (1, 2)) -> dict[str, int]:
    """Kept."""
    next = isinstance = lambda *args: args
    if (size := len(value)) > 1 and [last := item for item in value if item]:
        first, *rest = value
    match value:
        case (-1 | 1, other):
            pass
    return sorted(locals()), next(1), isinstance(1, 2), f"{size > 1 = } {value[0]:>{size}}"


def suspended():
    def echo():
        while (yield 1) != "stop" and 0 < (yield 2) < 9:
            pass

    async def numbers():
        for i in range(3):
            yield i

    async def main():
        return [i async for i in numbers() if await asyncio.sleep(0, i) > 0]

    talker, results = echo(), []
    threads = [threading.Thread(target=lambda: results.append(1 in [1])) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return next(talker), talker.send("go"), talker.send(3), asyncio.run(main()), results


def failures():
    found = []
    for attempt in (lambda: 1 < "a", lambda: {}["k"], lambda: int("x"), lambda: None[0]):
        try:
            attempt()
        except Exception as error:
            found.append((repr(error), error.__traceback__.tb_next.tb_lineno))
    return found


def observe():
    events.clear()
    order()
    results = scopes(), names(), suspended(), failures()
    return repr((results, events, __doc__, names.__doc__, names.__annotations__, sorted(globals())))
