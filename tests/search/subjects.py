"""Small modules, each of which only one ability of the search can cover."""

USAGE = """
    def shipping(order):
        total = 0
        for line in order["lines"]:
            sku, quantity = line
            total += quantity * 2
        if order["customer"].address.country.code:
            return total + 1
        return total
"""
COMPARISONS = """
    PREFIX = "".join(reversed("-redro"))
    LIMITS = {"".join(reversed("ssenisub")): 7919 * 13}

    def route(line: str) -> str:
        name, _, rest = line.strip().partition(":")
        if not name.lower().startswith(PREFIX):
            return "other"
        parts = rest.split(",")
        if len(parts) != 2 or parts[0] not in LIMITS:
            return "unknown"
        if parts[1].isdigit() and int(parts[1]) == LIMITS[parts[0]]:
            return "at the limit"
        return "fine"
"""
REGEX = r"""
    import re

    def seat(code: str) -> str:
        found = re.fullmatch(r"(?P<deck>upper|lower)/(\d{2})([A-F])(!vip)?", code)
        if not found:
            return "invalid"
        if found[4]:
            return "vip"
        if found["deck"][0] == "u":
            return "stairs"
        return "plain"
"""
DATES = """
    from datetime import datetime

    def season(text: str) -> str:
        if datetime.strptime(text, "%d|%b|%Y").month > 6:
            return "late"
        return "early"
"""
JSON = """
    import json

    def owner(text: str) -> str:
        document = json.loads(text)
        if document["account"]["roles"][0] == "admin":
            return "admin"
        return "user"
"""
CSV = """
    import csv

    def restock(path):
        low = []
        with open(path, newline="") as file:
            for row in csv.DictReader(file):
                if int(row["stock"]) < 5:
                    low.append(row["sku"])
        return low
"""
INI = """
    import configparser

    def port(text: str) -> str:
        parser = configparser.ConfigParser()
        parser.read_string(text)
        if parser.getint("server", "port") == 443:
            return "secure"
        return "plain"
"""
URL = """
    from urllib.parse import urlsplit

    def login(link: str) -> str:
        if urlsplit(link).password:
            return "embedded"
        return "none"
"""
ARGPARSE = """
    import argparse

    def main(argv):
        parser = argparse.ArgumentParser()
        parser.add_argument("action", choices=["start", "stop"])
        parser.add_argument("--retries", type=int, required=True)
        parser.add_argument("--dry-run", action="store_true")
        args = parser.parse_args(argv)
        if args.dry_run:
            return "nothing"
        if args.action == "stop":
            return "stopped"
        return args.retries
"""
SYNTAX = """
    import ast

    class Imports(ast.NodeVisitor):
        def visit_ImportFrom(self, node):
            if node.level:
                return "relative"
            return node.module
"""
NUMPY = """
    import numpy as np

    def describe(grid: np.ndarray) -> str:
        if grid.ndim != 2:
            return "not a grid"
        if grid.size and grid.min() < 0:
            return "signed"
        return "plain"
"""
PANDAS = """
    import pandas as pd

    def revenue(sales: pd.DataFrame) -> int:
        if "price" not in sales.columns:
            return 0
        return int(sales["price"].sum())
"""
PYDANTIC = """
    from pydantic import BaseModel

    class Order(BaseModel):
        quantity: int
        country: str

    def duty(order: Order) -> int:
        if order.country == "NO" and order.quantity > 40:
            return 25
        return 0
"""
ATTRS = """
    import attrs

    @attrs.define
    class Parcel:
        weight: int
        _zone: str

    def rate(parcel: Parcel) -> int:
        if parcel.weight > 30:
            return 9
        return 4
"""
HARVEST = """
    import zlib

    def voucher(code):
        '''
        >>> voucher("SPRING-2291")
        15
        '''
        if zlib.crc32(code.encode()) == {crc}:
            return 15
        return 0
"""
ENVIRONMENT = """
    import os
    import sys

    def greeting():
        if os.environ.get("SHOP_LANGUAGE") != "fr":
            return "hello"
        if sys.stdin.readline().strip() == "oui":
            return "bonjour"
        return "salut"
"""
FILES = """
    def motto():
        try:
            with open("conf/motto.txt") as file:
                first = file.readline()
        except FileNotFoundError:
            return None
        if first.startswith("#!"):
            return "script"
        return first
"""
PATCHES = """
    import subprocess

    def version():
        try:
            done = subprocess.run(["tool", "--version"], capture_output=True, text=True)
        except FileNotFoundError:
            return None
        if done.returncode == 3:
            return "broken"
        return done.stdout.strip()
"""
ABSTRACT = """
    import abc

    class Report(abc.ABC):
        @abc.abstractmethod
        def rows(self):
            "The lines of the report."

        def summary(self):
            if len(self.rows()) > 1:
                return "many"
            return "few"
"""
SEQUENCE = """
    class Gate:
        def __init__(self):
            self.__history = []

        def push(self, word: str) -> None:
            self.__history.append(word)

        def state(self) -> str:
            if self.__history[-2:] == ["coin", "turn"]:
                return "open"
            return "shut"
"""
CURVE = """
    def solve(x: int) -> bool:
        if x * x * x - 5 * x == 1879080904 - 6170:
            return True
        return False
"""
COMMAND_LINE = """
    import sys

    def main():
        if len(sys.argv) < 2:
            return "usage"
        if sys.argv[1] == "--list":
            return "listing"
        return "unknown"
"""
LOOP = """
    SAFE = frozenset(range(224, 256, 8))

    def is_mask(text: str) -> bool:
        parts = text.split(".")
        if len(parts) != 4:
            return False
        for part in parts:
            if int(part) not in SAFE:
                return False
        return True
"""
STOPPING = """
    def read(console, path):
        if path.endswith(".bak"):
            console.fail("a backup")
        else:
            name = path.upper()
        return name
"""
COUNTER = """
    _seen = []

    def ticket(name: str) -> int:
        _seen.append(name)
        if len(_seen) > 1:
            return -len(_seen)
        return 1
"""

# Every call does more work than a first tank of fuel allows, and most inputs then crash.
PREAMBLE = """
    def lookup(queries: list[list[int]]) -> int:
        total = 0
        for number in range(4000):
            total += number
        (first, second, third), *_ = queries
        if first == second + third + 7:
            return total
        return 0
"""
FORWARDED = """
    class Stream:
        def __init__(self, kind: str, message: str, headers: bool = True):
            self.kind, self.message = kind, message

    class Chunked(Stream):
        def __init__(self, size: int = 2, **kwargs):
            super().__init__("chunked", **kwargs)
            self.size = size

    class Pretty(Chunked):
        def __init__(self, indent: int, **kwargs):
            Chunked.__init__(self, size=4, **kwargs)
            self.first = " " * indent + self.message[: self.size]
"""
TYPE_GUARDS = """
    def is_text(value) -> bool:
        return isinstance(value, str)

    def reverse(text: str) -> str:
        if not is_text(text):
            raise ValueError("not text")
        if not text:
            return "empty"
        return text[::-1]

    def double(count: int) -> int:
        if count is None:
            return 0
        return 2 * count
"""
