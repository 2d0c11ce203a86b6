"""Projects that need setting up, and that have a database which must stay as it is."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

SETTINGS = """
    from pathlib import Path
    SECRET_KEY = "test"
    INSTALLED_APPS = ["library"]
    DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
    NAME = Path(__file__).parent / "data.db"
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": NAME}}
"""
MODELS = """
    from django.db import models

    class Book(models.Model):
        title = models.CharField(max_length=80)
        copies = models.IntegerField(default=0)

        def lend(self):
            if self.copies < 1:
                raise ValueError("none left")
            self.copies -= 1
            self.save()
            return self.copies
"""
VIEWS = """
    from django.http import HttpResponseNotAllowed, JsonResponse
    from .models import Book

    def count(request):
        if request.method != "GET":
            return HttpResponseNotAllowed(["GET"])
        return JsonResponse({"books": Book.objects.count()})

    def purge(request):
        Book.objects.all().delete()
        return JsonResponse({"purged": True})
"""
API = """
    from fastapi import Depends, FastAPI, HTTPException
    from pydantic import BaseModel
    from sqlalchemy import create_engine
    from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

    engine = create_engine("sqlite:///data.db")

    class Base(DeclarativeBase):
        pass

    class Book(Base):
        __tablename__ = "library_book"
        id: Mapped[int] = mapped_column(primary_key=True)
        title: Mapped[str]
        copies: Mapped[int]

        def label(self) -> str:
            return self.title if self.copies else "out"

    class NewBook(BaseModel):
        title: str

    Base.metadata.create_all(engine)
    app = FastAPI()

    def database():
        with Session(engine) as session:
            yield session

    @app.get("/books/{number}")
    def read(number: int, session: Session = Depends(database)):
        book = session.get(Book, number)
        if book is None:
            raise HTTPException(404, "no such book")
        return {"title": book.title}

    @app.post("/books")
    def create(new: NewBook):
        with Session(engine) as session:
            session.add(Book(title=new.title, copies=1))
            session.commit()
        return {"created": new.title}
"""
PATIENT = ("--max-executions", "6000", "--no-mutation")


def database(project):
    with closing(sqlite3.connect(path := project.root / "data.db")) as connection, connection:
        connection.execute("create table library_book (id integer primary key, title, copies)")
        connection.execute("insert into library_book values (1, 'Emma', 2)")
    return path, path.read_bytes()


def passes(project):
    command = [sys.executable, "-B", "-m", "pytest", "tests/generated"]
    return subprocess.run(command, cwd=project.root, capture_output=True).returncode == 0


def test_variables_and_set_up_come_before_the_import_and_secrets_stay_out(project):
    project.write("boot.py", "READY = []\ndef start():\n    READY.append(1)\n")
    source = """
        import os, boot
        assert boot.READY
        MODE, KEY = os.environ["MODE"], os.environ["API_KEY"]
        def describe():
            return MODE + KEY
    """
    project.write("app.py", source)
    assert "--env and --setup can prepare it" in project.run("app").stderr
    options = ("--env", 'MODE=a"b', "--env", "API_KEY", "--setup", "boot:start")
    outcome = project.generate("app", *options, API_KEY="hunter2")
    assert outcome.module["coverage"] == 100
    assert "hunter2" not in outcome.suite + outcome.stderr
    assert passes(project)
    for check in (["check"], ["format", "--check"]):
        ruff = [sys.executable, "-m", "ruff", *check, "--no-cache", outcome.module["file"]]
        assert subprocess.run(ruff, cwd=project.root).returncode == 0


def test_django_is_set_up_and_its_database_is_untouched(project):
    project.write("manage.py", "import os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'conf')")
    project.write("pytest.ini", "[pytest]\npythonpath = .\naddopts = --ds=conf\n")
    project.write("conf.py", SETTINGS)
    project.write("library/__init__.py", "")
    project.write("library/models.py", MODELS)
    project.write("library/views.py", VIEWS)
    path, before = database(project)
    outcome = project.generate("library", *PATIENT)
    assert [module["coverage"] for module in outcome.report["modules"]] == [100, 100]
    assert passes(project)
    assert path.read_bytes() == before


def test_fastapi_with_sqlalchemy_leaves_its_database_untouched(project):
    project.write("api.py", API)
    path, before = database(project)
    outcome = project.generate("api", *PATIENT)
    assert outcome.module["coverage"] == 100
    assert "TestClient" in outcome.suite
    assert "engine_in_memory" in outcome.suite
    assert passes(project)
    assert path.read_bytes() == before


def test_a_models_imports_come_after_django_is_set_up(project):
    project.write("manage.py", "import os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'conf')")
    project.write("conf.py", SETTINGS)
    project.write("library/__init__.py", "")
    project.write("library/models.py", MODELS)
    reply = (
        "from library.models import Book\n\n"
        "def test_title_is_kept():\n    assert Book(title='Emma').title == 'Emma'\n"
    )
    project.write("replies.jsonl", json.dumps({"module": "library.models", "reply": reply}))
    options = "--replay", "replies.jsonl", "--max-executions", "50", "--no-mutation"
    suite = project.generate("library.models", *options).suite
    assert "def test_title_is_kept" in suite
    assert suite.index("django.setup()") < suite.index("from library.models import")
    assert passes(project)
