"""Libraries that only `make newest` and `make oldest-libraries` install."""

import pytest
from snippet import expect

TYPER = """
    import typer

    app = typer.Typer()

    @app.command()
    def book(seats: int = typer.Option(1)):
        if seats > 4:
            raise typer.BadParameter("too many", param_hint="--seats")
        typer.echo(f"booked {seats}")

    @app.command()
    def cancel():
        raise typer.Exit(code=4)
"""
NOTES = """
    from flask import Flask, redirect, request
    from flask_login import LoginManager, UserMixin, current_user, login_required
    from flask_sqlalchemy import SQLAlchemy

    app = Flask(__name__)
    app.config.update(SQLALCHEMY_DATABASE_URI="sqlite://", SECRET_KEY="test")
    db, logins = SQLAlchemy(app), LoginManager(app)

    class User(db.Model, UserMixin):
        id = db.Column(db.Integer, primary_key=True)

    class Note(db.Model):
        id = db.Column(db.Integer, primary_key=True)
        title = db.Column(db.String, nullable=False)
        user_id = db.Column(db.ForeignKey("user.id"))

    logins.user_loader(lambda number: db.session.get(User, int(number)))

    @app.post("/notes")
    @login_required
    def add():
        db.session.add(Note(title=request.form["title"], user_id=current_user.id))
        db.session.commit()
        return redirect("/")
"""


def test_typers_commands_are_run_and_their_errors_hold_in_colour(project):
    pytest.importorskip("typer")
    project.write("desk.py", TYPER)
    outcome = project.generate("desk", "--max-executions", "300", "--no-mutation")
    assert outcome.module["coverage"] == 100
    assert "CliRunner" in outcome.suite
    assert "--seats" in outcome.suite
    assert project.pytest("tests/generated", GITHUB_ACTIONS="true").returncode == 0


def test_flask_sqlalchemy_gets_a_user_a_login_and_a_check_of_its_rows():
    pytest.importorskip("flask_sqlalchemy")
    has = ['"_user_id": "1"', "Note.title", "without_login", "== 401"]
    expect(NOTES, covered=True, has=has, within=100)


def test_an_aiohttp_handler_is_checked_by_status_and_body():
    pytest.importorskip("aiohttp")
    source = """
        from aiohttp import web

        async def price(request: web.Request) -> web.Response:
            if request.match_info["name"] != "tea":
                return web.json_response({"error": "unknown"}, status=422)
            return web.json_response({"price": 3})
    """
    expect(
        source, covered=True, has=["make_mocked_request", "== 422", "price"], lacks=["dict(result"]
    )


def test_a_protobuf_message_is_real_and_checked_by_field():
    pytest.importorskip("google.protobuf")
    source = """
        from google.protobuf.duration_pb2 import Duration

        def doubled(wait: Duration) -> Duration:
            return Duration(seconds=2 * wait.seconds if wait.seconds else 1)
    """
    expect(source, covered=True, has=["doubled(Duration(", "result.seconds =="], lacks=["Mock"])


def test_httpx2_gets_its_reply_at_the_transport():
    pytest.importorskip("httpx2")
    source = """
        import httpx2

        def price(name: str):
            reply = httpx2.get(f"https://example.com/{name}")
            return reply.json()["price"] if reply.status_code == 200 else None
    """
    expect(source, covered=True, has=["handle_request", '"price":'], within=400)


def test_a_table_with_an_array_is_on_sqlite_too():
    source = """
        from sqlalchemy import ARRAY, Column, Integer, String, select
        from sqlalchemy.orm import Session, declarative_base

        Base = declarative_base()

        class Post(Base):
            __tablename__ = "post"
            id = Column(Integer, primary_key=True)
            tags = Column(ARRAY(String), nullable=False)

        def first_tag(session: Session):
            if post := session.scalar(select(Post)):
                return post.tags[0]
            return "none"
    """
    expect(source, covered=True, has=["tags=["], lacks=["Mock"], within=300)
