"""Each framework is entered as its users enter it, and checked by its public values."""

from importlib.metadata import version

from snippet import expect


def test_a_flask_route_gets_the_json_that_it_reads():
    expect(
        """
        from flask import Flask, abort, request

        app = Flask(__name__)

        @app.post("/orders/<int:number>")
        def order(number):
            if request.headers.get("X-Role") != "clerk":
                abort(403)
            body = request.get_json()
            if body["quantity"] > 8:
                return {"error": "too many"}, 422
            return {"number": number}, 201
        """,
        covered=True,
        within=200,
        has=("def test_order", 'client.post("/orders/1"', "status_code == 403", "TESTING=True"),
        lacks=(".format(",),
    )


def test_a_flask_factory_and_a_blueprint_get_an_app():
    factory = """
        from flask import Flask

        def create_app():
            app = Flask(__name__)

            @app.route("/ping", methods=["PUT"])
            def ping():
                return "pong"

            return app
    """
    expect(factory, covered=True, within=60, has=('client.put("/ping")', '.text == "pong"'))
    blueprint = """
        from flask import Blueprint

        app = Blueprint("shop", __name__, url_prefix="/shop")

        @app.get("/ping")
        def ping():
            return "pong"
    """
    expect(
        blueprint,
        covered=True,
        within=60,
        has=("the_app.register_blueprint(app)", "/shop/ping"),
    )


def test_a_click_command_is_invoked_with_its_options():
    expect(
        """
        import click

        @click.group()
        def cli():
            pass

        @cli.command()
        @click.argument("miles", type=int)
        @click.option("--by", type=click.Choice(["car", "bike"]), default="car")
        def claim(miles, by):
            if by == "bike":
                raise click.UsageError("cycling is free")
            click.echo(miles * 2)
        """,
        covered=True,
        within=200,
        has=("runner.invoke(cli", '"--by=bike"', '"cycling is free" in ', "exit_code == 0"),
    )


def test_a_session_is_on_a_database_in_memory_whose_rows_are_checked():
    expect(
        """
        from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

        class Base(DeclarativeBase):
            pass

        class Book(Base):
            __tablename__ = "books"
            id: Mapped[int] = mapped_column(primary_key=True)
            copies: Mapped[int]

        def lend(db, book_id: int):
            book = db.get(Book, book_id)
            if book is None:
                raise LookupError("no such book")
            book.copies -= 1
        """,
        covered=True,
        within=150,
        has=("sqlite://", "session.add(Book(", "query(Book.copies).all() =="),
        lacks=("_sa_instance_state", "set_clock"),
    )


def test_a_validator_is_reached_by_making_a_model_that_is_otherwise_valid():
    expect(
        r"""
        from pydantic import BaseModel, Field, model_validator

        class Ticket(BaseModel):
            code: str = Field(pattern=r"^[A-Z]{2}-\d{4}$")
            seats: int = Field(ge=400, le=500)

            @model_validator(mode="after")
            def check(self):
                if self.seats > 440:
                    raise ValueError("the hall is full")
                return self
        """,
        covered=True,
        within=300,
        has=("from pydantic import ValidationError", 'match="the hall is full"'),
        lacks=(".check(",),
    )


def test_a_frame_has_the_columns_that_the_code_reads():
    expect(
        """
        import pandas as pd

        def revenue(orders):
            orders = orders.dropna()
            orders["total"] = orders["units"] * orders["price"]
            return orders.groupby("region", as_index=False)["total"].sum()
        """,
        covered=True,
        within=60,
        has=('"units": [', '.to_dict("list") == {"region": ['),
        lacks=("._",),
    )


def test_requests_gets_its_reply_at_the_transport():
    expect(
        """
        import requests

        def rate(url="http://127.0.0.1:9/rate"):
            response = requests.get(url, timeout=5)
            if response.status_code == 410:
                return None
            return float(response.json()["data"]["mid"])
        """,
        covered=True,
        mocks="boundary",
        has=("HTTPAdapter.send", "reply(410", '{"data": {"mid": '),
    )


def test_overloads_are_called_by_the_name_that_dispatches():
    expect(
        """
        from functools import singledispatch, singledispatchmethod

        @singledispatch
        def size(thing):
            return "unknown"

        @size.register(bytes)
        def _(thing):
            return len(thing)

        class Gate:
            @singledispatchmethod
            def handle(self, event):
                return "ignored"

            @handle.register
            def _(self, event: float):
                return "paid"
        """,
        covered=True,
        within=300,
        has=('size(b"', '"paid"'),
        lacks=("._(", " _("),
    )


def test_unpacked_keywords_are_passed():
    expect(
        """
        from typing_extensions import NotRequired, TypedDict, Unpack

        class Vitals(TypedDict):
            pulse: int
            bleeding: NotRequired[bool]

        def assess(**vitals: Unpack[Vitals]):
            if vitals.get("bleeding"):
                return 0
            return vitals["pulse"] + 1
        """,
        covered=True,
        within=200,
        has=("bleeding=True", "pulse="),
    )


def test_a_subclass_hook_is_used_by_a_class_statement():
    expect(
        """
        class Plugin:
            registry = {}

            def __init_subclass__(cls, *, name: str):
                if name == "core":
                    raise ValueError("that name is taken")
                Plugin.registry[name] = cls
        """,
        covered=True,
        within=300,
        has=('class Example(Plugin, name="core")', "] is Example"),
        lacks=("__init_subclass__(",),
    )


def test_a_descriptor_is_used_through_its_owner():
    expect(
        """
        class Positive:
            def __set_name__(self, owner, name):
                self.name = "_" + name

            def __get__(self, record, owner=None):
                return getattr(record, self.name)

            def __set__(self, record, value: int):
                if value < 0:
                    raise ValueError("it is negative")
                setattr(record, self.name, value)

        class Account:
            balance = Positive()
        """,
        covered=True,
        within=400,
        has=(".balance = -1",),
        lacks=("__get__(", "__set__("),
    )


def test_a_decorator_decorates_a_function():
    expect(
        """
        def fallback(default: int):
            def decorate(function):
                def wrapper(*args):
                    try:
                        return function(*args)
                    except KeyError:
                        return default
                return wrapper
            return decorate
        """,
        covered=True,
        within=300,
        has=("@fallback(", "def test_fallback", "= double("),
    )


def test_a_context_manager_sees_its_block_fail():
    expect(
        """
        from contextlib import contextmanager

        @contextmanager
        def transaction(log: list[str]):
            try:
                yield
            except ValueError:
                raise RuntimeError("rolled back")
            log.append("committed")
        """,
        covered=True,
        within=300,
        has=('raise ValueError("failed")', 'match="rolled back"'),
    )


def test_a_difference_of_decimals_is_met_exactly():
    expect(
        """
        from decimal import Decimal

        def settle(due: Decimal, paid: Decimal):
            if due - paid == Decimal("12.37"):
                return "discounted"
            return "other"
        """,
        covered=True,
        within=400,
    )


def test_code_that_needs_an_application_gets_the_factorys():
    factory = """
        from flask import Flask

        def create_app(name):
            app = Flask(__name__)
            app.config.update({"testing": {"TESTING": True, "VAT": 20}}[name])
            return app
    """
    expect(
        """
        from flask import current_app

        def gross(net: int) -> int:
            return net + net * current_app.config["VAT"] // 100
        """,
        module="subject.prices",
        files={"subject/__init__.py": factory},
        covered=True,
        within=100,
        has=("app = create_app('testing')", "app.test_request_context()"),
        lacks=("RuntimeError",),
    )


def test_missing_set_up_is_named_and_never_expected():
    written = expect(
        """
        import sqlite3

        def stock(code: str) -> int:
            return sqlite3.connect(":memory:").execute("select n from parts").fetchone()[0]
        """,
        mocks="never",
        within=100,
        lacks=("OperationalError",),
    )
    last = written.hindrances[-1]
    assert (last.error, last.is_set_up) == ("OperationalError: no such table: parts", True)


def test_a_route_behind_a_login_gets_the_cookie_that_the_code_reads():
    expect(
        """
        from flask import Flask, session

        app = Flask(__name__)

        @app.get("/mine")
        def mine():
            if session.get("user_id") is None:
                return "log in", 401
            return "yours"
        """,
        covered=True,
        within=100,
        has=('remember(client, {"user_id": ', '.text == "yours"'),
    )


def test_a_fastapi_route_has_its_lifespan_and_its_redirect_is_not_followed():
    expect(
        """
        from contextlib import asynccontextmanager
        from fastapi import FastAPI, Request
        from fastapi.responses import RedirectResponse

        @asynccontextmanager
        async def lifespan(app):
            yield {"home": "/elsewhere"}

        app = FastAPI(lifespan=lifespan)

        @app.get("/old", operation_id="named_otherwise")
        async def old(request: Request):
            return RedirectResponse(request.state.home)
        """,
        within=30,
        has=('client.get("/old")', "status_code == 307", "as started"),
    )


def test_an_adapter_that_fails_is_named_with_its_librarys_release(monkeypatch):
    monkeypatch.setattr("covsearch.search.adapters.commands._value", lambda _, each: each.gone)
    written = expect(
        """
        import click

        @click.command()
        @click.argument("name")
        def greet(name):
            click.echo(name)
        """,
        within=60,
    )
    (drift,) = (each.text for each in written.hindrances if hasattr(each, "text"))
    assert f"click {version('click')}" in drift and "AttributeError" in drift
