"""shuffled.py SEED PYTEST-ARGUMENTS...: run pytest with its tests in a random order."""

import random
import sys

import pytest


class Shuffle:
    def __init__(self, seed: str) -> None:
        self.seed = seed

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        random.Random(self.seed).shuffle(items)


if __name__ == "__main__":
    del sys.path[0]
    sys.exit(pytest.main(sys.argv[2:], plugins=[Shuffle(sys.argv[1])]))
